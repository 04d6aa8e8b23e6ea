// Reads the text file of a lexicon.
#pragma once

#include <optional>
#include <string>

#include "common/base/memory.h"

namespace nnsim {

struct LexiconFile {
  std::string path;
  std::string encoding;  // empty for UTF-8
};

// Returns the trimmed lines in the form that build_pattern_table takes, with their line numbers
// preserved. Returns nothing if the file is a compiled lexicon.
std::optional<Array<char>> read_lexicon_lines(const LexiconFile& file);

}  // namespace nnsim
