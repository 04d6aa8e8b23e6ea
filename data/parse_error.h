#pragma once

#include <string>

#include "common/base/error.h"
#include "common/base/file_type.h"

namespace nnsim {

// Invalid input, without a location. The caller that knows the file and line adds them.
struct ParseError {
  std::string cause;
  std::string hint;
  bool is_position_known = true;  // false if the bytes before the error may be corrupt too

  InputError locate(const Location& location) const { return {location, cause, hint}; }
};

constexpr int64_t kMaxRecordBytes = int64_t{64} << 20;

inline ParseError make_record_size_error() {
  return {
      "the record is larger than the limit of " + std::to_string(kMaxRecordBytes >> 20) + " MiB",
      "Split it, or look for a missing line break or closing quote."};
}

inline ParseError make_encoding_error() {
  return {"the text is not UTF-8", "Specify its encoding, as in --encoding CP1252, UTF-16 or GBK."};
}

// Throws if `start` begins a file of a type that nnsim does not read. With accepts_text, a text
// format such as XML passes.
inline void validate_file_type(std::string_view start, bool accepts_text) {
  const std::optional<ForeignFileType> type = identify_foreign_file(start);
  if (type && !(accepts_text && type->is_text))
    throw ParseError{std::string("this is ") + type->description, type->hint};
}

inline ParseError make_truncation_error() {
  return {"the file is truncated", "Copy it again from its source."};
}

inline ParseError make_modification_error() {
  return {"the file changed while it was being read",
          "Run the job again when nothing is writing to it, or read it through a pipe.", false};
}

}  // namespace nnsim
