// Apple Mail's message files: a line with a byte count, the message, and a property list.
#pragma once

#include <optional>
#include <string_view>

namespace nnsim {

struct Emlx {
  // Returns nothing if `bytes` are not an .emlx file. Throws ParseError if it is truncated.
  static std::optional<Emlx> parse(std::string_view bytes);

  std::string_view message;
  bool is_deleted;
};

// Returns `bytes` without a first line that has only a byte count.
std::string_view skip_emlx_byte_count(std::string_view bytes);

}  // namespace nnsim
