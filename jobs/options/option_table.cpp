#include "jobs/options/option_table.h"

#include <algorithm>

namespace nnsim {
namespace {

std::string format_flag(std::string_view name) {
  return fmt::format("{}{}", name.size() == 1 ? "-" : "--", name);
}

}  // namespace

void throw_invalid_value(std::string_view name, const std::string& value, const std::string& hint) {
  throw UsageError(fmt::format("{}: '{}' is not a valid value", format_flag(name), value), hint);
}

void OptionTable::add_value(std::string_view names, const char* value_name, const char* help,
                            std::function<void(const std::string&)> parse_value) {
  const std::string_view name = names.substr(0, names.find(','));
  const std::string_view short_name = name == names ? "" : names.substr(name.size() + 1);
  options_.push_back({group_, name, short_name, value_name, help, std::move(parse_value)});
}

void OptionTable::add_flag(std::string_view names, bool& target, const char* help) {
  add_value(names, nullptr, help, [&target](const std::string&) { target = true; });
}

void OptionTable::add_string_list(std::string_view names, const char* value_name,
                                  std::vector<std::string>& target, const char* help) {
  add_value(names, value_name, help, [&](const std::string& value) { target.push_back(value); });
  options_.back().is_repeatable = true;
}

bool OptionTable::set_option(std::string_view name, const std::optional<std::string>& value) {
  const auto option = std::ranges::find_if(options_, [&](const Option& candidate) {
    return !name.empty() && (name == candidate.name || name == candidate.short_name);
  });
  if (option == options_.end()) return false;
  const std::string flag = format_flag(option->name);
  if (std::exchange(option->is_set, true) && !option->is_repeatable)
    throw UsageError(flag + " is given more than once", "Give it one value.");
  if (option->value_name == nullptr) {
    if (value) throw_invalid_value(option->name, *value, "This flag takes no value.");
  } else if (!value || (value->empty() && !option->is_repeatable)) {
    // An unset shell variable must not select the default. A list may name a column with no header.
    throw UsageError(flag + " is empty", "Give it a value, or omit it.");
  }
  option->parse_value(value.value_or(""));
  return true;
}

size_t OptionTable::find_choice(std::string_view name, std::span<const std::string_view> choices,
                                const std::string& value) {
  const auto choice = std::ranges::find(choices, value);
  if (choice != choices.end()) return choice - choices.begin();
  throw_invalid_value(name, value, fmt::format("Give one of: {}.", fmt::join(choices, ", ")));
}

}  // namespace nnsim
