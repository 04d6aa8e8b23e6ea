// A PatternTable as a file; docs/match.md has the layout.
#pragma once

#include <string>

#include "common/base/byte_sink.h"
#include "common/match/pattern_table.h"
#include "common/model/tensor_file.h"

namespace nnsim {

void write_compiled_lexicon(PatternTable& table, const ByteSink& sink);
// Maps the file, and checks its checksum and every index in it.
PatternTable load_compiled_lexicon(FileBytes bytes);

}  // namespace nnsim
