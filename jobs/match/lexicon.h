// Loads the lexicon of a job.
#pragma once

#include "common/match/pattern_table.h"
#include "data/lexicon_file.h"
#include "jobs/diagnostics.h"

namespace nnsim {

struct OpenedLexicon {
  PatternTable table;
  bool rebuilt = false;  // true if the file was compiled with other MatchOptions
};

// Rebuilds `table` if it has other options. `name` is for errors.
OpenedLexicon apply_match_options(PatternTable table, MatchOptions options,
                                  const std::string& name);

// A compiled lexicon keeps its own turkish_i, and so its matches. Unless is_mapped, it is copied,
// and its file may then change.
OpenedLexicon open_lexicon(const LexiconFile& file, MatchOptions options, bool is_mapped = false);

// Warns if the file looks like a CSV table. Such entries are valid, so this is not an error.
std::vector<Diagnostic> get_lexicon_diagnostics(const PatternTable& table);

}  // namespace nnsim
