// Numbers in the cells of a table.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "data/parse_error.h"
#include "data/read_options.h"

namespace nnsim {

// Returns NaN for a missing value, and nothing if `cell` is not a number. The result may be
// infinite. With a decimal comma, points may separate thousands.
std::optional<float> parse_cell_number(std::string_view cell, DecimalMark mark);
// For a cell that is neither missing nor a finite number.
ParseError make_number_error(std::string_view cell, DecimalMark mark, std::string_view column);

// Returns the mark of --decimal. Otherwise it is a point, except in a table that semicolons
// separate, where the numbers in `columns` decide.
DecimalMark detect_decimal_mark(char separator,
                                std::span<const std::span<const std::string_view>> columns,
                                const ReadOptions& options);

}  // namespace nnsim
