// The encodings that carry bytes through 7-bit mail, in a body and in a header.
#pragma once

#include <string>
#include <string_view>

#include "data/mail/libraries.h"

namespace nnsim {

inline bool is_transfer_encoded(GMimeContentEncoding encoding) {
  return encoding == GMIME_CONTENT_ENCODING_BASE64 ||
         encoding == GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE ||
         encoding == GMIME_CONTENT_ENCODING_UUENCODE;
}
std::string decode_transfer_encoding(std::string_view bytes, GMimeContentEncoding encoding);

// Rewrites each run of RFC 2047 encoded words in a field's value as one Q-encoded UTF-8 word. Every
// value passes through this before GMime decodes it, because GMime's charsets differ from those of
// get_iconv_name, and GMime before 3.2.14 drops the words that follow a padded base64 word.
std::string normalise_encoded_words(std::string_view value);

}  // namespace nnsim
