// String helpers that all input formats share.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nnsim {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// True for a space and for any control character below it.
inline bool is_space(char byte) { return static_cast<uint8_t>(byte) <= ' '; }
inline bool is_digit(char byte) { return static_cast<unsigned>(byte - '0') < 10; }

// Removes ASCII white space, no-break spaces, zero-width spaces and BOMs from both ends.
std::string_view trim_whitespace(std::string_view text);
// Composes accents, which macOS and some editors store apart from their letters.
std::string normalise_nfc(std::string_view text);
// Returns `text` in NFKC with its case folded, for comparisons.
std::string fold_case(std::string_view text);
bool is_ascii(std::string_view text);
// True if `text` has only printable ASCII characters.
bool is_plain_ascii(std::string_view text);
// Converts only ASCII letters.
std::string to_lowercase(std::string_view text);
// Replaces control characters, which would break a line or be interpreted by a terminal.
std::string make_printable(std::string_view text);
// Returns the start of `text`, printable and in quotes, for use in a message.
std::string quote_excerpt(std::string_view text);
bool is_utf8(std::string_view text);
// Splits `text` at each of the `separators`, and keeps empty parts.
std::vector<std::string> split_string(std::string_view text, std::string_view separators);
// Like text.find(pattern, offset), but faster where the pattern's first byte is common.
size_t find_substring(std::string_view text, std::string_view pattern, size_t offset = 0);

// Returns nothing unless the whole of `text` is a number that fits the type.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Any line can start with a BOM, because each of several concatenated files may have one.
inline std::string_view strip_bom(std::string_view line) {
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

// Removes a trailing LF or CRLF.
inline std::string_view strip_line_end(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// The result includes the line end, if there is one.
inline std::string_view get_first_line(std::string_view text) {
  const size_t end = text.find('\n');
  return end == std::string_view::npos ? text : text.substr(0, end + 1);
}

}  // namespace nnsim
