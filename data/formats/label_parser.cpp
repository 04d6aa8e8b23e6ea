#include "data/formats/label_parser.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "data/parse_error.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Returns nothing unless `item` is 0 or 1, as JSON, Python or NumPy writes it.
std::optional<bool> parse_indicator(std::string_view item) {
  if (item == "1" || item == "1.0" || item == "1." || item == "true" || item == "True") return true;
  if (item == "0" || item == "0.0" || item == "0." || item == "false" || item == "False")
    return false;
  return {};
}

bool is_indicator_list(std::span<const std::string_view> items) {
  return std::ranges::all_of(items, [](auto item) { return parse_indicator(item).has_value(); });
}

// Returns the size of the number or boolean at the start of `rest`.
size_t get_bare_item_size(std::string_view rest) {
  const std::string_view word = rest.substr(0, rest.find_first_of(", \r\n"));
  return parse_indicator(word) ? word.size() : rest.find_first_not_of("-.0123456789");
}

// Appends the labels of a list such as ["a", "b"] or ['a', 'b'], as JSON and pandas write it.
// Returns false if `cell` is not a list.
bool parse_label_list(std::string_view cell, Arena& arena, std::vector<std::string_view>& labels) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return false;
  if (cell.contains('\\')) {
    const auto list = nlohmann::json::parse(cell, nullptr, false);
    if (list.is_array() && std::ranges::all_of(list, &nlohmann::json::is_string)) {
      for (const std::string label : list) {
        if (!trim_whitespace(label).empty())
          labels.push_back(arena.copy_string(trim_whitespace(label)));
      }
      return true;
    }
  }
  const size_t previous_count = labels.size();
  for (std::string_view rest = trim_whitespace(cell.substr(1, cell.size() - 2)); !rest.empty();) {
    const bool is_quoted = rest[0] == '"' || rest[0] == '\'';
    const size_t end = is_quoted ? rest.find(rest[0], 1) : get_bare_item_size(rest);
    if (end == 0 || (is_quoted && end == std::string_view::npos)) {
      labels.resize(previous_count);
      return false;
    }
    const std::string_view label =
        trim_whitespace(is_quoted ? rest.substr(1, end - 1) : rest.substr(0, end));
    if (!label.empty()) labels.push_back(label);
    rest = trim_whitespace(rest.substr(std::min(rest.size(), end) + (is_quoted ? 1 : 0)));
    if (rest.starts_with(',')) rest = trim_whitespace(rest.substr(1));
  }
  return true;
}

}  // namespace

LabelParser::LabelParser(const ReadOptions& options,
                         std::span<const std::string_view> sampled_cells)
    : options_(&options) {
  Arena arena;
  std::map<size_t, int> list_counts;  // by length
  int labelled_count = 0;
  for (const std::string_view cell : sampled_cells) {
    Labels items;
    parse_cell(cell, arena, items);
    labelled_count += items.empty() ? 0 : 1;
    if (items.size() > 1 && is_indicator_list(items)) ++list_counts[items.size()];
  }
  // A list of two can also be the label ids 0 and 1, beside shorter lists.
  for (const auto [length, count] : list_counts) {
    if (length == 2 ? count == labelled_count : 2 * count > labelled_count)
      indicator_count_ = length;
  }
}

void LabelParser::parse_cell(std::string_view cell, Arena& arena, Labels& labels) const {
  cell = trim_whitespace(cell);
  if (!parse_label_list(cell, arena, labels)) split_value(cell, labels);
  decode_indicators(arena, labels);
}

void LabelParser::split_value(std::string_view value, Labels& labels) const {
  // Tables that were exported for fastText keep its label prefix.
  const std::string& separator = value.starts_with(options_->label_prefix)
                                     ? options_->label_prefix
                                     : options_->label_separator;
  while (!value.empty()) {
    const std::string_view part =
        separator.empty() ? value : value.substr(0, value.find(separator));
    if (const std::string_view label = trim_whitespace(part); !label.empty())
      labels.push_back(label);
    value.remove_prefix(std::min(value.size(), part.size() + separator.size()));
  }
}

void LabelParser::decode_indicators(Arena& arena, Labels& labels) const {
  if (indicator_count_ == 0 || labels.empty()) return;
  if (labels.size() != indicator_count_ || !is_indicator_list(labels)) {
    throw ParseError{fmt::format("the label is not a list of {} zeros and ones, as the others are",
                                 indicator_count_),
                     "Correct the record."};
  }
  size_t label_count = 0;
  for (size_t position = 0; position < indicator_count_; ++position) {
    if (parse_indicator(labels[position]) == true)
      labels[label_count++] = arena.copy_string(std::to_string(position));
  }
  labels.resize(label_count);
}

}  // namespace nnsim
