// Saves a fastText model in our format, with the precomputation of a large job applied.
#pragma once

#include <string>

#include "jobs/execution_context.h"

namespace nnsim {

struct ConvertJob {
  std::string model;
  std::string output;  // by default beside the model
  DeviceOptions device_options;
};

struct ConvertReport {
  std::string output;
  int64_t size_bytes;
};

ConvertReport run_convert(const ConvertJob& job);

}  // namespace nnsim
