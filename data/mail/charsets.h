// Converts text in a declared charset to UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace nnsim {

// Returns iconv's name for the encoding that the WHATWG Encoding Standard gives the charset
// `label`. A label that iconv reads as the standard does, or that the standard lacks, is only
// lower-cased.
std::string get_iconv_name(std::string_view label);

// A byte order mark overrides `charset`. Bytes that are invalid in the charset are dropped. If it
// is UTF-8, empty or unknown, `bytes` are returned unchanged, and so may be invalid.
std::string convert_to_utf8(std::string bytes, std::string_view charset);

// Replaces each invalid byte with U+FFFD.
std::string repair_utf8(std::string text);

}  // namespace nnsim
