#pragma once

#include <optional>
#include <string>

#include "jobs/execution_context.h"

namespace nnsim {

struct FilterJob {
  std::string model;
  std::optional<double> threshold;
  DeviceOptions device_options;
};

struct FilterResult {
  std::string field;          // from format_result_field
  std::string limit_message;  // set if the message is above a limit, and so stays
};

// `message` may be only the first kMaxRecordBytes.
FilterResult run_filter(const FilterJob& job, std::string_view message);

}  // namespace nnsim
