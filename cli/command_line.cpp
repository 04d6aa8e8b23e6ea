#include "cli/command_line.h"

#include <algorithm>
#include <boost/program_options.hpp>
#include <ranges>
#include <sstream>

namespace nnsim::cli {
namespace {

namespace po = boost::program_options;

po::options_description describe_options(std::span<const Option> options) {
  constexpr unsigned kHelpColumns = 100;
  const auto same_group = [](const Option& a, const Option& b) { return a.group == b.group; };
  po::options_description description(kHelpColumns);
  for (const auto& members : options | std::views::chunk_by(same_group)) {
    po::options_description group(std::string(members.front().group), kHelpColumns);
    for (const Option& option : members) {
      // Boost's syntax is "long", "long,s" or ",s".
      std::string names = fmt::format("{}{}", option.name.size() == 1 ? "," : "", option.name);
      if (!option.short_name.empty()) names += fmt::format(",{}", option.short_name);
      if (option.value_name == nullptr) {
        group.add_options()(names.c_str(), option.help);
      } else {
        group.add_options()(names.c_str(), po::value<std::string>()->value_name(option.value_name),
                            option.help);
      }
    }
    description.add(group);
  }
  return description;
}

}  // namespace

std::vector<std::string> CommandLine::parse_arguments(size_t min_operands, size_t max_operands) {
  const std::string usage = fmt::format("nnsim {} [OPTIONS] {}", command_.name, command_.operands);
  const std::string hint = fmt::format("Usage: {}; see nnsim {} --help.", usage, command_.name);
  std::vector<Option> options(std::from_range, get_options());
  options.push_back({"Help", "help", "h", nullptr, "show this help"});
  const po::options_description description = describe_options(options);
  std::vector<po::option> parsed;
  try {
    // Abbreviations are disabled, because a new option could make one ambiguous.
    parsed =
        po::command_line_parser({arguments_.begin(), arguments_.end()})
            .options(description)
            .style(po::command_line_style::default_style & ~po::command_line_style::allow_guessing)
            .run()
            .options;
  } catch (const po::error& error) {
    throw UsageError(error.what(), hint);
  }
  if (std::ranges::contains(parsed, "help", &po::option::string_key)) {
    fmt::print("Usage: {}\n\n{}.\n{}\nExample:\n  {}\n", usage, command_.summary,
               (std::ostringstream() << description).str(), command_.example);
    throw HelpShown();
  }
  std::vector<std::string> operands;
  for (const po::option& option : parsed) {
    const std::string_view key = option.string_key;  // "-k" if the option has no long name
    if (key.empty()) {
      operands.push_back(option.value.at(0));
    } else {
      set_option(key.substr(key.find_first_not_of('-')),
                 option.value.empty() ? std::nullopt : std::optional(option.value[0]));
    }
  }
  if (operands.size() < min_operands) throw UsageError("an argument is missing", hint);
  if (operands.size() > max_operands)
    throw UsageError("unexpected argument '" + operands[max_operands] + "'", hint);
  return operands;
}

std::string CommandLine::parse_job_arguments(Job& job, size_t min_inputs) {
  const std::vector<std::string> operands = parse_arguments(1 + min_inputs, kUnlimited);
  job.inputs.assign(operands.begin() + 1, operands.end());
  return operands[0];
}

void add_json_option(OptionTable& table, bool& json) {
  table.add_flag("json", json, "print the result as one JSON object");
}

void add_move_threshold_option(OptionTable& table, std::optional<double>& threshold) {
  table.add_number("threshold", "P", 0.0, 1.0, threshold,
                   "minimum probability for a move (default: chosen on the validation set)");
}

void validate_report_path(const std::optional<std::string>& report_path, bool json) {
  if (report_path != "-" || !json) return;
  throw UsageError("--json and --report - would both write to standard output",
                   "Give the report a file, as in --report report.html.");
}

}  // namespace nnsim::cli
