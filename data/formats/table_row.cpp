#include "data/formats/table_row.h"

#include <algorithm>

#include "data/strings.h"

namespace nnsim {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
// This many lines that are each a valid row are taken not to be one quoted cell.
constexpr int64_t kConclusiveRowCount = 100;

char get_escape(Quoting quoting) { return quoting == Quoting::kBackslash ? '\\' : '"'; }

size_t find_closing_quote(std::string_view bytes, size_t from, char escape) {
  const auto next = [&](size_t start) {
    return escape == '"' ? bytes.find('"', start) : bytes.find_first_of("\"\\", start);
  };
  size_t offset = next(from);
  while (offset != kNotFound && bytes[offset] == escape &&
         (escape != '"' || bytes.substr(offset).starts_with("\"\""))) {
    offset = next(offset + 2);
  }
  return offset;
}

size_t skip_repeats(std::string_view bytes, size_t offset, char byte) {
  while (offset < bytes.size() && bytes[offset] == byte) ++offset;
  return offset;
}

size_t find_line_end(std::string_view bytes, size_t from) {
  return std::min(bytes.find('\n', from), bytes.size());
}

// Scans the quoted cell that starts at `open`, and advances `offset` past it.
TableRow::Status scan_quoted(Lines lines, Dialect dialect, size_t open, size_t& offset,
                             Cell& cell) {
  const std::string_view bytes = lines.bytes;
  const char escape = get_escape(dialect.quoting);
  const size_t close = find_closing_quote(bytes, open + 1, escape);
  if (close == kNotFound) return lines.is_last ? TableRow::kUnclosedQuote : TableRow::kIncomplete;
  const size_t next = skip_repeats(
      bytes, skip_repeats(bytes, close + 1, dialect.separator == ' ' ? '\r' : ' '), '\r');
  if (next < bytes.size() && bytes[next] != dialect.separator && bytes[next] != '\n') {
    return TableRow::kTextAfterQuote;
  }
  cell = {bytes.substr(open + 1, close - open - 1), escape};
  offset = next;
  return TableRow::kValid;
}

void scan_with_quoting(Lines lines, Dialect dialect, TableRow& row) {
  const std::string_view bytes = lines.bytes;
  const bool skips_spaces = dialect.separator != '\t' && dialect.separator != ' ';
  row.cells.clear();
  row.status = TableRow::kValid;
  size_t offset = bytes.size() - strip_bom(bytes).size();
  for (size_t end = find_line_end(bytes, offset);; ++offset) {
    Cell& cell = row.cells.emplace_back();
    const size_t open = skips_spaces ? skip_repeats(bytes, offset, ' ') : offset;
    if (open < end && bytes[open] == '"' && dialect.quoting != Quoting::kNone) {
      row.status = scan_quoted(lines, dialect, open, offset, cell);
      if (row.status != TableRow::kValid) {
        row.raw = get_first_line(bytes);
        return;
      }
      if (offset > end) end = find_line_end(bytes, offset);
    } else {
      const std::string_view rest = strip_line_end(bytes.substr(offset, end - offset));
      cell.raw = rest.substr(0, rest.find(dialect.separator));
      offset = cell.raw.size() == rest.size() ? end : offset + cell.raw.size();
    }
    if (offset == end) break;
  }
  row.raw = bytes.substr(0, offset + 1);
}

// Counts the leading lines that are valid rows under Quoting::kNone, up to kConclusiveRowCount.
// Returns -1 if it meets a line that is neither a valid row nor blank.
int64_t count_unquoted_rows(std::string_view bytes, Dialect dialect) {
  int64_t row_count = 0;
  while (!bytes.empty() && row_count < kConclusiveRowCount) {
    const std::string_view line = get_first_line(bytes);
    bytes.remove_prefix(line.size());
    if (strip_line_end(line).empty()) continue;
    if (std::ranges::count(line, dialect.separator) + 1 !=
        static_cast<ptrdiff_t>(dialect.column_count))
      return -1;
    ++row_count;
  }
  return row_count;
}

bool starts_like_formula(std::string_view value) {
  const size_t first = value.find_first_not_of(" \"");
  if (first == kNotFound || std::string_view("=+-@\t\r").find(value[first]) == kNotFound)
    return false;
  const bool is_signed = value[first] == '+' || value[first] == '-';
  const std::string_view digits = value.substr(first + 1);
  // A number may have a decimal comma.
  return !is_signed || digits.find_first_not_of("0123456789.,eE+-") != kNotFound ||
         digits.find_first_of("+-") < digits.find_first_of("eE") || digits.find_first_of("eE") == 0;
}

}  // namespace

std::string_view Cell::unescape_value(Arena& arena) const {
  if (escape == 0 || raw.find(escape) == kNotFound) return raw;
  char* const start = arena.allocate(raw.size());
  char* end = start;
  std::string_view rest = raw;
  for (size_t offset = 0; (offset = rest.find(escape)) != kNotFound;
       rest.remove_prefix(offset + 2)) {
    end += rest.copy(end, offset);
    if (rest[offset + 1] != '"' && rest[offset + 1] != escape) *end++ = escape;
    *end++ = rest[offset + 1];
  }
  return {start, end + rest.copy(end, rest.size())};
}

bool is_blank(std::span<const Cell> cells) {
  return std::ranges::all_of(cells,
                             [](const Cell& cell) { return trim_whitespace(cell.raw).empty(); });
}

void scan_row(Lines lines, Dialect dialect, TableRow& row) {
  scan_with_quoting(lines, dialect, row);
  if (dialect.quoting != Quoting::kEither) return;
  if (row.status == TableRow::kIncomplete) {
    if (count_unquoted_rows(lines.bytes, dialect) < kConclusiveRowCount) return;
  } else if (row.status == TableRow::kValid &&
             (dialect.column_count == 0 || row.cells.size() == dialect.column_count)) {
    const int64_t row_count = get_first_line(row.raw).size() == row.raw.size()
                                  ? 0
                                  : count_unquoted_rows(row.raw, dialect);
    if (row_count <= 1) return;
    if (row_count < kConclusiveRowCount) {
      row.status = TableRow::kAmbiguous;
      return;
    }
  }
  dialect.quoting = Quoting::kNone;
  scan_with_quoting(lines, dialect, row);
}

size_t guess_row_start(std::string_view bytes, Dialect dialect) {
  const auto is_delimiter = [&](char byte) {
    return byte == dialect.separator || byte == '\n' || byte == '\r';
  };
  for (size_t begin = skip_repeats(bytes, 1, '"'), end = 0;
       dialect.quoting != Quoting::kNone && (begin = bytes.find('"', begin)) != kNotFound;
       begin = end) {
    end = skip_repeats(bytes, begin, '"');
    // An odd run of quotes with a delimiter on one side only is the start or the end of a cell.
    const bool opens = is_delimiter(bytes[begin - 1]);
    if (end == bytes.size() || (end - begin) % 2 == 0 || bytes[begin - 1] == '\\' ||
        opens == is_delimiter(bytes[end]))
      continue;
    TableRow row;
    scan_with_quoting({bytes.substr(opens ? begin : end), false}, dialect, row);
    if (row.status != TableRow::kValid || !row.raw.ends_with('\n')) break;
    return row.raw.end() - bytes.begin();
  }
  return get_first_line(bytes).size();
}

bool append_cell(const Cell& cell, Dialect dialect, std::string& out) {
  const bool is_escaped = dialect.escapes_formulas && starts_like_formula(cell.raw);
  if (cell.escape != 0) out += '"';
  if (is_escaped) out += '\'';
  out += cell.raw;
  if (cell.escape != 0) out += '"';
  return is_escaped;
}

bool append_value(std::string_view value, Dialect dialect, std::string& out) {
  const char escape = get_escape(dialect.quoting);
  std::string raw;
  bool is_quoted = false;
  for (const char byte : value) {
    const bool is_delimiter = byte == dialect.separator || byte == '\n' || byte == '\r';
    if (dialect.quoting == Quoting::kNone) {
      raw += is_delimiter ? ' ' : byte;
      continue;
    }
    const bool is_escaped = byte == '"' || byte == escape;
    // Quote any common separator, because a spreadsheet may assume another one than the dialect's.
    is_quoted |= is_delimiter || is_escaped ||
                 (dialect.separator != '\t' && (byte == ',' || byte == ';' || byte == '\t'));
    if (is_escaped) raw += escape;
    raw += byte;
  }
  return append_cell({raw, is_quoted ? escape : '\0'}, dialect, out);
}

}  // namespace nnsim
