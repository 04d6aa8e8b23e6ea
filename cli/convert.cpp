#include "jobs/convert.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/printing.h"

namespace nnsim::cli {

void run_convert_command(CommandLine& line) {
  ConvertJob job;
  line.add_string("output,o", "MODEL", job.output,
                  "output file (default: <model stem>.nnsim in the model's directory)");
  add_device_options(line, job.device_options);
  job.model = line.parse_arguments(1, 1)[0];
  const ConvertReport report = run_convert(job);
  log_info(fmt::format("saved {} ({})", report.output, format_size(report.size_bytes)));
}

}  // namespace nnsim::cli
