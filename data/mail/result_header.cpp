#include "data/mail/result_header.h"

#include <fmt/format.h>

#include <cctype>
#include <utility>

#include "common/ops/tokenise.h"
#include "data/mail/headers.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Returns RFC 2047 encoded words, unless `label` is plain ASCII. GMime's encoder would pass through
// a label that looks encoded, which a reader would then decode into something else.
std::string encode_field_text(std::string_view label) {
  constexpr size_t kMaxPlainBytes = 900;
  constexpr size_t kWordBytes = 25;  // with one more character, a line stays within 76 bytes
  if (is_plain_ascii(label) && label == trim_whitespace(label) && !label.contains("=?") &&
      label.size() <= kMaxPlainBytes) {
    return std::string(label);
  }
  std::string text;
  std::string word;
  for (const char byte : label) {
    if (word.size() >= kWordBytes && !is_utf8_continuation(byte))
      text += fmt::format("=?UTF-8?Q?{}?=\n ", std::exchange(word, {}));
    if (byte > 0 && std::isalnum(byte) != 0) {
      word += byte;
    } else {
      word += fmt::format("={:02X}", static_cast<uint8_t>(byte));
    }
  }
  return text + fmt::format("=?UTF-8?Q?{}?=", word);
}

bool starts_result_field(std::string_view line) {
  constexpr std::string_view kName = "x-nnsim";
  return line.size() > kName.size() && HeaderField{line.substr(0, kName.size())}.has_name(kName) &&
         (line[kName.size()] == ':' || is_space(line[kName.size()]));
}

}  // namespace

std::string format_result_field(std::string_view action, float probability,
                                std::string_view label) {
  return fmt::format("X-Nnsim: {} {:.6f} {}\n", action, probability, encode_field_text(label));
}

void ResultHeaderWriter::start_line(std::string_view line) {
  // A leading line that starts with a space is in the envelope, since it would continue field_.
  if (section_ == Section::kEnvelope) {
    if (get_field_name(line).empty()) return;
    section_ = Section::kHeader;
    uses_crlf_ = line.ends_with("\r\n");
    for (; !field_.empty(); field_.remove_prefix(get_first_line(field_).size())) {
      output_(strip_line_end(get_first_line(field_)));
      output_(uses_crlf_ ? "\r\n" : "\n");
    }
  }
  // In a message with LF line ends, procmail's header continues after a line with only a CR.
  if (line == "\n" || (uses_crlf_ && line == "\r\n")) section_ = Section::kBody;
  if (!line.starts_with(' ') && !line.starts_with('\t'))
    is_in_result_field_ = starts_result_field(line);
}

void ResultHeaderWriter::write(std::string_view bytes) {
  while (section_ != Section::kBody && !bytes.empty()) {
    const bool has_bom = std::exchange(is_at_start_, false) && bytes.starts_with(kByteOrderMark);
    const std::string_view line = has_bom ? kByteOrderMark : get_first_line(bytes);
    if (is_at_line_start_) start_line(line);
    if (!is_in_result_field_) output_(line);
    is_at_line_start_ = has_bom || line.ends_with('\n');
    bytes.remove_prefix(line.size());
  }
  output_(bytes);
}

}  // namespace nnsim
