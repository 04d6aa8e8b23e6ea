// Parses decimal numbers.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "data/strings.h"

namespace nnsim {

// Accumulates up to max_digits digits into `number`, and returns the end of those digits.
inline const char* read_digits(const char* cursor, const char* end, int max_digits,
                               uint64_t& number) {
  for (; max_digits > 0 && cursor != end && is_digit(*cursor); --max_digits, ++cursor)
    number = 10 * number + (*cursor - '0');
  return cursor;
}

// Returns the end of the number, or null if there is none. Overflow gives an infinite `value`.
inline const char* read_decimal(const char* cursor, const char* end, float& value) {
  // Fast path: up to 15 digits and their power of ten are exact as doubles, so their quotient
  // equals the result of from_chars.
  constexpr int kExactDigits = 15;
  static constexpr double kPowers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const auto is_number_end = [end](const char* stop) {
    return stop == end || (!is_digit(*stop) && *stop != '.' && (*stop | ' ') != 'e');
  };
  const bool negative = cursor != end && *cursor == '-';
  const char* first = negative ? cursor + 1 : cursor;
  const float sign = negative ? -1 : 1;
  uint64_t digits = 0;
  const char* point = read_digits(first, end, kExactDigits, digits);
  if (point != first && is_number_end(point)) {
    value = sign * static_cast<float>(static_cast<int64_t>(digits));
    return point;
  }
  if (point != first && *point == '.') {
    const char* stop = read_digits(point + 1, end, kExactDigits - (point - first), digits);
    if (is_number_end(stop)) {
      value = sign * static_cast<float>(static_cast<double>(static_cast<int64_t>(digits)) /
                                        kPowers[stop - point - 1]);
      return stop;
    }
  }
  if (end - cursor > 1 && cursor[0] == '+' && cursor[1] != '-') ++cursor;
  double double_value = 0;
  const std::from_chars_result result = std::from_chars(cursor, end, double_value);
  if (result.ec == std::errc::invalid_argument) return nullptr;
  if (result.ec == std::errc::result_out_of_range) {
    const bool is_tiny =
        std::string_view(cursor, result.ptr).find('-', 1) != std::string_view::npos;
    double_value = is_tiny ? 0 : std::numeric_limits<double>::infinity();
  }
  value = static_cast<float>(double_value);
  return result.ptr;
}

}  // namespace nnsim
