#include "data/numbers/cell_number.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "data/numbers/decimal.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// True if `integer` has the form of 7.500 or -1.234.567.
bool has_thousands_points(std::string_view integer) {
  if (integer.starts_with('-') || integer.starts_with('+')) integer.remove_prefix(1);
  if (integer.size() < 5 || integer.size() % 4 == 0 || integer[0] == '0') return false;
  for (size_t i = 0; i < integer.size(); ++i) {
    if ((integer.size() - i) % 4 == 0 ? integer[i] != '.' : !is_digit(integer[i])) return false;
  }
  return true;
}

// True for a number such as 7.500, which is valid with either decimal mark.
bool is_ambiguous_number(std::string_view cell) {
  return std::ranges::count(cell, '.') == 1 && has_thousands_points(cell);
}

}  // namespace

std::optional<float> parse_cell_number(std::string_view cell, DecimalMark mark) {
  constexpr std::string_view kMissing[] = {"", "na", "n/a", "#n/a", "nan", "null", "?"};
  constexpr size_t kMaxWordBytes = 5;
  cell = trim_whitespace(cell);
  if (mark == DecimalMark::kUnknown && is_ambiguous_number(cell)) return {};
  std::string with_point;
  if (mark != DecimalMark::kPoint) {
    with_point = cell;
    if (has_thousands_points(cell.substr(0, cell.find(',')))) std::erase(with_point, '.');
    std::ranges::replace(with_point, ',', '.');
    cell = with_point;
  }
  if (float value = 0; !cell.empty() && read_decimal(cell.begin(), cell.end(), value) == cell.end())
    return value;
  if (cell.size() > kMaxWordBytes) return {};
  const std::string word = to_lowercase(cell);
  if (std::ranges::contains(kMissing, word)) return std::numeric_limits<float>::quiet_NaN();
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return {};
}

ParseError make_number_error(std::string_view cell, DecimalMark mark, std::string_view column) {
  const std::optional<float> value = parse_cell_number(cell, mark);
  const std::string subject =
      fmt::format("{} in column {}", quote_excerpt(cell), quote_excerpt(column));
  if (!value && is_ambiguous_number(trim_whitespace(cell))) {
    return {subject + " could have a decimal point or a thousands separator",
            "Choose with --decimal point or --decimal comma."};
  }
  return {fmt::format("{} is not a {}number", subject, value ? "finite 32-bit " : ""),
          !value && parse_cell_number(cell, DecimalMark::kComma)
              ? "Write a decimal point and no thousands separator, or pass --decimal comma."
              : "Correct or empty the cell, or train without the column by --skip-column."};
}

DecimalMark detect_decimal_mark(char separator,
                                std::span<const std::span<const std::string_view>> columns,
                                const ReadOptions& options) {
  if (options.decimal_mark || separator != ';')
    return options.decimal_mark.value_or(DecimalMark::kPoint);
  bool has_point = false;
  bool has_comma = false;
  for (const std::string_view cell : columns | std::views::join) {
    if (cell.find_first_of(".,") == cell.npos || !parse_cell_number(cell, DecimalMark::kUnknown))
      continue;
    (parse_cell_number(cell, DecimalMark::kPoint) ? has_point : has_comma) = true;
  }
  if (has_point == has_comma) return DecimalMark::kUnknown;
  return has_comma ? DecimalMark::kComma : DecimalMark::kPoint;
}

}  // namespace nnsim
