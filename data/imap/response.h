// The syntax of an IMAP server's responses (RFC 3501).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nnsim {

// An atom, a string or a list.
struct ImapValue {
  // Returns an empty value beyond the last item.
  const ImapValue& operator[](size_t index) const;
  // In a list of alternating names and values, returns the value of the first name that starts with
  // `prefix`, or an empty value. Case is ignored.
  const ImapValue& find_attribute(std::string_view prefix) const;
  // These ignore case.
  bool equals(std::string_view atom) const;
  bool contains(std::string_view atom) const;
  // Returns 0 unless the text is a number.
  int64_t to_number() const;

  std::string text = {};  // empty for NIL
  std::vector<ImapValue> items = {};
};

// Returns a list of the response's values. In a status response such as "* OK [UIDNEXT 5] text",
// the third value is the list in brackets, and the fourth is the text. Throws ParseError.
ImapValue parse_imap_response(std::string_view response);

// Returns N if `line` ends with "{N}" and a line end, and so announces a literal of N bytes.
std::optional<size_t> parse_literal_size(std::string_view line);

// Returns `text` as a quoted string. Throws ParseError if it has a line break or a NUL.
std::string quote_imap_string(std::string_view text);

}  // namespace nnsim
