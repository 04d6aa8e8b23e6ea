// A lexicon that stays in memory, and can be used from any number of threads.
#pragma once

#include "jobs/context_cache.h"
#include "jobs/match/lexicon.h"
#include "jobs/match/match_session.h"

namespace nnsim {

class LoadedLexicon {
 public:
  LoadedLexicon(PatternTable table, bool overlapping, DeviceOptions device_options);

  const PatternTable& get_table() const { return table_; }
  // Returns the matches in input order, with offsets in characters.
  std::vector<Match> match(const InMemoryDocuments& documents, const ProgressCallback& progress);

 private:
  PatternTable table_;
  ContextCache<MatchSession> contexts_;
};

// Replaces each tab or line break within an entry or tag by a space.
PatternTable build_table_from_entries(std::span<const LexiconEntry> entries, MatchOptions options);

}  // namespace nnsim
