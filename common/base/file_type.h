// Identifies the files that nnsim does not read, so that an error can give the true cause.
#pragma once

#include <optional>
#include <string_view>

namespace nnsim {

struct ForeignFileType {
  const char* description;  // completes "this is ..."
  const char* hint;
  bool is_text = false;  // true if the file is also valid as lines of text, or as one document
};

// `start` is the first kFileTypeBytes or more of a file, or all of a shorter one.
constexpr size_t kFileTypeBytes = 4096;
std::optional<ForeignFileType> identify_foreign_file(std::string_view start);

}  // namespace nnsim
