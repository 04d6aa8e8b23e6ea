// One BLAS operation on random operands, for timing a device.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/backend/backend.h"

namespace nnsim {

class KernelCase {
 public:
  // `specification` is "axpy", "dot" or "gemv" with ":ELEMENTS", or a dense layer's GEMM:
  // "forward", "backward", "update" or "bf16" with ":ROWS:INPUTS:UNITS". "update" includes an SGD
  // step.
  KernelCase(Backend& backend, const std::string& specification);

  // Makes each later run also upload its operands and download its result.
  void enable_copies();
  // Warms up, then returns the seconds per run of at least three samples, taken over about
  // `budget_seconds`. A sample of a short kernel averages several runs.
  std::vector<double> time_runs(double budget_seconds);
  // Arrays 0 and 1 are the operands. The result is array 2, or array 1 for axpy.
  const Array<float>& get_array(size_t index) const { return arrays_.at(index); }

 private:
  MatrixView add_matrix(int64_t rows, int64_t columns);

  Backend& backend_;
  std::vector<Array<float>> arrays_;
  size_t result_index_ = 2;
  std::function<void()> run_;
};

}  // namespace nnsim
