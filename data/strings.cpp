#include "data/strings.h"

#include <simdjson.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "common/ops/tokenise.h"

namespace nnsim {
namespace {

// Returns invalid UTF-8 unchanged, and long text too: utf8proc is quadratic in a run of accents.
std::string map_unicode(std::string_view text, int options) {
  constexpr size_t kMaxBytes = 1000;
  if (text.size() > kMaxBytes) return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(bytes), size);
}

}  // namespace

std::string_view trim_whitespace(std::string_view text) {
  constexpr std::string_view kWideSpaces[] = {"\u00A0", "\u200B", "\u202F", "\u3000",
                                              kByteOrderMark};
  for (size_t previous_size = 0; previous_size != text.size();) {
    while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
    previous_size = text.size();
    if (text.empty() || static_cast<uint8_t>(text.front() | text.back()) < 0x80) break;
    for (const std::string_view space : kWideSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string normalise_nfc(std::string_view text) { return map_unicode(text, 0); }

std::string fold_case(std::string_view text) {
  if (is_ascii(text)) return to_lowercase(text);
  return to_lowercase(map_unicode(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
}

bool is_ascii(std::string_view text) {
  char combined_bits = 0;
  for (const char byte : text) combined_bits |= byte;
  return (combined_bits & 0x80) == 0;
}

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

std::string to_lowercase(std::string_view text) {
  std::string result(text);
  for (char& byte : result) {
    if (byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
  }
  return result;
}

std::string make_printable(std::string_view text) {
  if (is_plain_ascii(text)) return std::string(text);
  const bool is_valid = is_utf8(text);
  std::string result;
  for (const char byte : text) {
    const auto code = static_cast<uint8_t>(byte);
    if (byte == '\t') {
      result += "\\t";
    } else if (result.ends_with('\xC2') && code < 0xA0) {
      result.back() = '?';
    } else {
      result += code < ' ' || code == 0x7F || (code >= 0x80 && !is_valid) ? '?' : byte;
    }
  }
  return result;
}

std::string quote_excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  size_t size = std::min(text.size(), kMaxBytes);
  while (size > 0 && size < text.size() && is_utf8_continuation(text[size])) --size;
  return '\'' + make_printable(text.substr(0, size)) + (size < text.size() ? "...'" : "'");
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

std::vector<std::string> split_string(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size(); start += parts.back().size() + 1)
    parts.emplace_back(text.substr(start, text.find_first_of(separators, start) - start));
  return parts;
}

size_t find_substring(std::string_view text, std::string_view pattern, size_t offset) {
  const void* match =
      memmem(text.data() + offset, text.size() - offset, pattern.data(), pattern.size());
  return match == nullptr ? std::string_view::npos : static_cast<const char*>(match) - text.data();
}

}  // namespace nnsim
