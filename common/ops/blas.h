// BLAS levels 1 and 2, for comparing devices. Level 3 is LinearForward. Each count is a multiple
// of kRowAlignment.
#pragma once

#include "common/base/matrix.h"

namespace nnsim {

// y += factor * x
struct Axpy {
  int64_t count;
  float factor;
  const float* x;
  float* y;
};

struct Dot {
  int64_t count;
  const float* x;
  const float* y;
  float* result;
};

// y = matrix * x
struct Gemv {
  MatrixView matrix;
  const float* x;
  float* y;
};

}  // namespace nnsim
