#include "data/escapes.h"

#include <fmt/format.h>

namespace nnsim {

void append_tsv_field(std::string_view text, std::string& out) {
  for (const char byte : text) {
    switch (byte) {
      case '\t': out += "\\t"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\\': out += "\\\\"; break;
      default: out += byte;
    }
  }
}

void append_json_string(std::string_view text, std::string& out) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t\b\f";
  constexpr std::string_view kLetters = "\"\\nrtbf";
  out += '"';
  size_t copied_bytes = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto code = static_cast<uint8_t>(text[i]);
    const bool is_c1 =
        code == 0xC2 && i + 1 < text.size() && static_cast<uint8_t>(text[i + 1]) < 0xA0;
    if (!is_c1 && code >= ' ' && code != 0x7F && code != '"' && code != '\\') continue;
    out += text.substr(copied_bytes, i - copied_bytes);
    if (is_c1) ++i;
    copied_bytes = i + 1;
    if (const size_t index = kEscaped.find(text[i]); index != std::string_view::npos) {
      (out += '\\') += kLetters[index];
    } else {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<uint8_t>(text[i]));
    }
  }
  out.append(text.substr(copied_bytes)) += '"';
}

void append_json_id(const Record& record, std::string& out) {
  if (record.is_bad && record.id.empty()) {
    out += "null";
  } else if (record.id_is_number) {
    out += record.id;
  } else {
    append_json_string(record.id, out);
  }
}

}  // namespace nnsim
