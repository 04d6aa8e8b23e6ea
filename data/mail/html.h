// Extracts the visible text of an HTML part.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace nnsim {

// Appends the text that a mail client displays for `html`, which is UTF-8. `markup_count` is the
// number of tags, attributes and entities that have been read of the message, which is limited.
void append_visible_text(std::string_view html, int64_t& markup_count, std::string& out);

// Returns the charset that a meta element declares.
std::optional<std::string> find_meta_charset(std::string_view html);

}  // namespace nnsim
