#include "data/mail/partial_copy.h"

#include <algorithm>

#include "data/strings.h"

namespace nnsim {
namespace {

// Tests the markers of mbsync's MaxSize, of Thunderbird, of Claws Mail and of Apple Mail, in that
// order.
bool marks_partial_copy(const HeaderField& field) {
  constexpr uint64_t kMozillaPartialFlag = 0x0400;
  return (field.has_name("subject") && field.get_value().starts_with("[placeholder]")) ||
         (field.has_name("x-mozilla-status") &&
          (field.parse_number(16).value_or(0) & kMozillaPartialFlag)) ||
         field.has_name("sc-partially-retrieved") || field.has_name("x-apple-content-length");
}

bool declares_body(const HeaderField& field) {
  return (field.has_name("content-length") && field.parse_number(10) > 0U) ||
         (field.has_name("content-type") &&
          to_lowercase(field.get_value()).starts_with("multipart/"));
}

}  // namespace

bool is_marked_deleted(const RawMessage& raw) {
  constexpr uint64_t kMozillaExpungedFlag = 0x0008;
  const HeaderField* mozilla_status = raw.find("x-mozilla-status");
  const HeaderField* status = raw.find("x-status");
  return (status != nullptr && status->get_value().contains('D')) ||
         (mozilla_status != nullptr &&
          (mozilla_status->parse_number(16).value_or(0) & kMozillaExpungedFlag) != 0);
}

bool is_partial_copy(const RawMessage& message) {
  if (std::ranges::any_of(message.fields, marks_partial_copy)) return true;
  const std::string_view body = trim_whitespace(message.rest);
  if (body.empty()) return std::ranges::any_of(message.fields, declares_body);
  // mbsync writes this body in a placeholder. Apple Mail and Thunderbird put these fields in the
  // header of each MIME part that they omit.
  return (body.starts_with("Having a size of ") &&
          get_first_line(body).contains("MaxSize limit")) ||
         body.contains("\nX-Apple-Content-Length:") || body.contains("\nX-Mozilla-IMAP-Part:");
}

}  // namespace nnsim
