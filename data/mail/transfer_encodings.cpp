#include "data/mail/transfer_encodings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <span>
#include <vector>

#include "data/mail/charsets.h"
#include "data/strings.h"

namespace nnsim {
namespace {

bool is_base64_line(std::string_view line) {
  return std::ranges::all_of(trim_whitespace(line), [](uint8_t byte) {
    return std::isalnum(byte) != 0 || byte == '+' || byte == '/' || byte == '=';
  });
}

// Some programs encode each line separately, so padding ends the data only if other text follows
// it, such as a mailing list's footer. GMime before 3.2.14 stops at the first padding.
std::string decode_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3 + 3, '\0');
  size_t size = 0;
  const char* validated_end = text.data();
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find('='));
    int state = 0;
    guint32 saved_bits = 0;
    for (const std::string_view input : {piece, std::string_view("==")}) {
      size += get_gmime().g_mime_encoding_base64_decode_step(
          reinterpret_cast<const uint8_t*>(input.data()), input.size(),
          reinterpret_cast<uint8_t*>(&bytes[size]), &state, &saved_bits);
    }
    text.remove_prefix(std::min(text.find_first_not_of("= \t\r\n", piece.size()), text.size()));
    if (text.data() < validated_end) continue;
    const std::string_view line = get_first_line(text);
    if (!is_base64_line(line)) break;
    validated_end = line.data() + line.size();
  }
  bytes.resize(size);
  return bytes;
}

struct EncodedWord {
  std::string_view charset;
  bool is_base64;
  std::string_view payload;
  size_t size_bytes;
};

// Parses "=?CHARSET[*LANGUAGE]?B?PAYLOAD?=", or the same with Q, at the start of `text`.
std::optional<EncodedWord> parse_encoded_word(std::string_view text) {
  if (!text.starts_with("=?")) return {};
  const size_t charset_end = text.find('?', 2);
  if (charset_end == std::string_view::npos || charset_end + 2 >= text.size() ||
      text[charset_end + 2] != '?' || !std::string_view("BbQq").contains(text[charset_end + 1]))
    return {};
  const size_t end = text.find("?=", charset_end + 3);
  if (end == std::string_view::npos) return {};
  const std::string_view charset = text.substr(2, charset_end - 2);
  return EncodedWord{charset.substr(0, charset.find('*')), (text[charset_end + 1] | ' ') == 'b',
                     text.substr(charset_end + 3, end - charset_end - 3), end + 2};
}

// The words are decoded together, because some programs end a word inside a character or inside a
// base64 quantum. If the quanta do not add up, the words have lost their padding instead.
std::string decode_word_run(std::span<const EncodedWord> words) {
  size_t payload_bytes = 0;
  for (const EncodedWord& word : words) payload_bytes += word.payload.size();
  std::string payload;
  for (const EncodedWord& word : words) {
    payload += word.payload;
    if (word.is_base64 && payload_bytes % 4 != 0) payload += '=';
  }
  if (!words[0].is_base64) std::ranges::replace(payload, '_', ' ');
  return convert_to_utf8(decode_transfer_encoding(
                             payload, words[0].is_base64 ? GMIME_CONTENT_ENCODING_BASE64
                                                         : GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE),
                         words[0].charset);
}

// Removes from the start of `text` the adjacent words that have one charset and encoding.
std::vector<EncodedWord> take_word_run(std::string_view& text) {
  std::vector<EncodedWord> words;
  for (std::string_view rest = text; const auto word = parse_encoded_word(rest);) {
    if (!words.empty() && (word->is_base64 != words[0].is_base64 ||
                           to_lowercase(word->charset) != to_lowercase(words[0].charset)))
      break;
    words.push_back(*word);
    text = rest.substr(word->size_bytes);
    rest = text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  }
  return words;
}

}  // namespace

std::string decode_transfer_encoding(std::string_view bytes, GMimeContentEncoding encoding) {
  if (encoding == GMIME_CONTENT_ENCODING_BASE64) return decode_base64(bytes);
  if (!is_transfer_encoded(encoding)) return std::string(bytes);
  return apply_filter(adopt_object(get_gmime().g_mime_filter_basic_new(encoding, FALSE)).get(),
                      bytes);
}

std::string normalise_encoded_words(std::string_view value) {
  std::string result;
  for (size_t offset = 0; (offset = value.find("=?")) != std::string_view::npos;) {
    result += value.substr(0, offset);
    value.remove_prefix(offset);
    const std::vector<EncodedWord> words = take_word_run(value);
    if (words.empty()) {
      result += value[0];
      value.remove_prefix(1);
      continue;
    }
    result += "=?utf-8?Q?";
    // A NUL would end GMime's result.
    for (const uint8_t byte : decode_word_run(words))
      fmt::format_to(std::back_inserter(result), "={:02X}", byte == 0 ? uint8_t{' '} : byte);
    result += "?=";
  }
  return result.append(value);
}

}  // namespace nnsim
