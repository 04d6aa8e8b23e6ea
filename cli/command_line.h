// Parses a command's arguments into its OptionTable, and prints its --help.
#pragma once

#include "jobs/options/job_options.h"

namespace nnsim::cli {

using Arguments = std::span<const std::string>;

struct Command {
  const char* name;
  const char* alias;  // empty if the command has none
  const char* operands;
  const char* summary;
  const char* example;
  void (*run)(class CommandLine& line);
};

class CommandLine : public OptionTable {
 public:
  // parse_arguments throws this after it has printed the help.
  struct HelpShown {};
  static constexpr size_t kUnlimited = SIZE_MAX;

  CommandLine(const Command& command, Arguments arguments)
      : command_(command), arguments_(arguments) {}

  // Sets the options' targets, and returns the operands.
  std::vector<std::string> parse_arguments(size_t min_operands, size_t max_operands);
  // Parses the arguments of a command with the operands `FIRST INPUT...`, and returns FIRST.
  std::string parse_job_arguments(Job& job, size_t min_inputs = 1);

 private:
  const Command& command_;
  Arguments arguments_;
};

void add_json_option(OptionTable& table, bool& json);
// Adds the --threshold of sort and filter.
void add_move_threshold_option(OptionTable& table, std::optional<double>& threshold);
// Throws a UsageError if the HTML report and --json would both write to standard output.
void validate_report_path(const std::optional<std::string>& report_path, bool json);

}  // namespace nnsim::cli
