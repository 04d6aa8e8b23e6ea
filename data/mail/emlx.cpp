#include "data/mail/emlx.h"

#include "data/parse_error.h"
#include "data/strings.h"

namespace nnsim {
namespace {

std::optional<size_t> parse_byte_count(std::string_view bytes) {
  return parse_integer<size_t>(trim_whitespace(get_first_line(bytes)));
}

uint64_t parse_emlx_flags(std::string_view property_list) {
  for (const std::string_view marker : {"<key>flags</key>", "<integer>"}) {
    const size_t offset = property_list.find(marker);
    if (offset == std::string_view::npos) return 0;
    property_list.remove_prefix(offset + marker.size());
  }
  return parse_integer<uint64_t>(property_list.substr(0, property_list.find('<'))).value_or(0);
}

}  // namespace

std::optional<Emlx> Emlx::parse(std::string_view bytes) {
  constexpr uint64_t kDeletedFlag = 2;
  const std::optional<size_t> size = parse_byte_count(bytes);
  if (!size) return {};
  const bool is_complete = bytes.size() <= kMaxRecordBytes;
  bytes.remove_prefix(get_first_line(bytes).size());
  if (*size > bytes.size() && is_complete) throw make_truncation_error();
  // A conversion of the line ends leaves the byte count too low.
  const size_t end = std::min(bytes.find("<?xml", *size), bytes.size());
  return Emlx{bytes.substr(0, end), (parse_emlx_flags(bytes.substr(end)) & kDeletedFlag) != 0};
}

std::string_view skip_emlx_byte_count(std::string_view bytes) {
  return bytes.substr(parse_byte_count(bytes) ? get_first_line(bytes).size() : 0);
}

}  // namespace nnsim
