// Splits one row of a table into cells, and writes cells.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/formats/parser.h"

namespace nnsim {

struct Dialect {
  char separator;
  Quoting quoting;
  size_t column_count;           // the expected number of cells, or 0 if unknown
  bool escapes_formulas = true;  // applies to writing
};

struct Cell {
  std::string_view raw;  // the bytes in the file, without the enclosing quotes
  char escape = 0;       // the character that escapes a quote, or 0 for an unquoted cell

  std::string_view unescape_value(Arena& arena) const;
};

bool is_blank(std::span<const Cell> cells);

struct TableRow {
  enum Status { kValid, kIncomplete, kUnclosedQuote, kTextAfterQuote, kAmbiguous };

  Status status = kValid;
  std::string_view raw;  // includes the line end; only the first line of an invalid row
  std::vector<Cell> cells;
};

// With Quoting::kEither, the row is read with whichever quoting makes it valid. It is kAmbiguous if
// both do, and they disagree on where it ends.
void scan_row(Lines lines, Dialect dialect, TableRow& row);

// Returns the likeliest offset at which a row starts, after the first line end of `bytes`, which
// start anywhere in a table. The guess is from the first quote that can only open or close a cell.
size_t guess_row_start(std::string_view bytes, Dialect dialect);

// append_cell keeps the cell's quoting, and append_value quotes the value if it has to. They return
// true if they prefix an apostrophe, so that a spreadsheet does not run the text as a formula.
bool append_cell(const Cell& cell, Dialect dialect, std::string& out);
bool append_value(std::string_view value, Dialect dialect, std::string& out);

}  // namespace nnsim
