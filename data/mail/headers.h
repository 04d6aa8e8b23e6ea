// Splits a message's header into fields, without decoding them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/parse_error.h"

namespace nnsim {

struct HeaderField {
  std::string_view name;  // empty for a line that is not a field
  std::string_view raw;   // includes the continuation lines and the line end

  bool has_name(std::string_view lower_case_name) const;
  // Returns the value, still folded and encoded.
  std::string_view get_value() const;
  // Returns the number that the value starts with, if any.
  std::optional<uint64_t> parse_number(int base) const;
};

// Returns an empty view if `line` is not a field. RFC 5322 allows white space before the colon.
std::string_view get_field_name(std::string_view line);
// Removes the first field from `header`. Returns nothing at an empty line and at the end.
std::optional<HeaderField> take_header_field(std::string_view& header);

// GMime recurses on each group in a list of addresses, with no limit of its own.
constexpr size_t kMaxFieldBytes = 16 << 10;
// Returns the first kMaxFieldBytes of the value without line breaks, or nothing if `field` is null.
std::string unfold_field(const HeaderField* field);

// The header ends at the first empty line, as it does for delivery agents.
struct RawMessage {
  explicit RawMessage(std::string_view bytes);
  // A MIME part has no envelope, and its header may be empty.
  static RawMessage from_part(std::string_view bytes);

  // Returns the first field of that name, or null.
  const HeaderField* find(std::string_view lower_case_name) const;
  // True if the header has a field that is specific to mail.
  bool is_mail() const;
  // Returns a hash that is equal for all copies of one delivery, whatever line ends or fields a
  // mail store has changed. Journals store it, so it must not change.
  uint64_t compute_identity() const;

  std::string_view envelope;        // any leading BOM, empty lines and "From " line
  std::vector<HeaderField> fields;  // all that follow the first MiB are one field without a name
  std::string_view rest;            // the empty line and the body

 private:
  RawMessage() = default;
  void read_fields();
};

// True for CR line ends, as in the mailboxes of classic Mac programs, which are not supported.
bool has_return_line_ends(std::string_view bytes);
ParseError make_return_line_ends_error();

// True if `bytes` start with an mbox "From " line and a header, and not with prose.
bool starts_mbox_message(std::string_view bytes);
// True if `bytes` are the start of a message. This is stricter than is_mail, because it must reject
// lines of text that start with "Subject:".
bool looks_like_message(std::string_view bytes);

}  // namespace nnsim
