// The names, help texts and value parsers of a job's options. The command line and Python's keyword
// arguments fill the same table, so an option has one meaning and one check.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/error.h"

namespace nnsim {

struct Option {
  std::string_view group;  // heading in --help
  std::string_view name;
  std::string_view short_name;  // one letter, or empty
  const char* value_name;       // placeholder in --help; null for a flag, which takes no value
  const char* help;
  std::function<void(const std::string&)> parse_value;
  bool is_repeatable = false;
  bool is_set = false;
};

// Throws a UsageError that names the option and its invalid value.
[[noreturn]] void throw_invalid_value(std::string_view name, const std::string& value,
                                      const std::string& hint);

// An option's `names` are "name" or "name,letter". Its `target` must outlive the table.
class OptionTable {
 public:
  // Sets the heading under which --help lists the options that are added next.
  void begin_group(std::string_view heading) { group_ = heading; }
  void add_value(std::string_view names, const char* value_name, const char* help,
                 std::function<void(const std::string&)> parse_value);
  void add_flag(std::string_view names, bool& target, const char* help);
  void add_string_list(std::string_view names, const char* value_name,
                       std::vector<std::string>& target, const char* help);

  void add_string(std::string_view names, const char* value_name, auto& target, const char* help) {
    add_value(names, value_name, help, [&target](const std::string& value) { target = value; });
  }

  template <class Number>
  void add_number(std::string_view name, const char* value_name, Number min, Number max,
                  auto& target, const char* help) {
    add_value(name, value_name, help, [=, &target](const std::string& value) {
      Number number{};
      const char* end = value.data() + value.size();
      const auto [parsed_end, error] = std::from_chars(value.data(), end, number);
      if (parsed_end != end || error != std::errc() || !(number >= min && number <= max)) {
        const char* kind = std::is_integral_v<Number> ? "an integer" : "a number";
        throw_invalid_value(name, value, fmt::format("Give {} from {} to {}.", kind, min, max));
      }
      target = number;
    });
  }

  // choices[i] is the name of the enumerator with the value i.
  template <class Enum>
  void add_choice(std::string_view name, std::span<const std::string_view> choices, auto& target,
                  const char* help) {
    add_value(name, "NAME", help, [=, &target](const std::string& value) {
      target = static_cast<Enum>(find_choice(name, choices, value));
    });
  }

  // Parses one occurrence of an option into its target. A flag has no `value`. Returns false if no
  // option has this name, and throws a UsageError if the value is invalid.
  bool set_option(std::string_view name, const std::optional<std::string>& value);
  std::span<const Option> get_options() const { return options_; }

 private:
  static size_t find_choice(std::string_view name, std::span<const std::string_view> choices,
                            const std::string& value);

  std::string_view group_ = "Options";
  std::vector<Option> options_;
};

}  // namespace nnsim
