#pragma once

#include "jobs/job.h"
#include "jobs/match/lexicon.h"
#include "jobs/match/output.h"

namespace nnsim {

struct MatchJob : Job {
  LexiconFile lexicon;
  MatchOptions options;
  bool overlapping = false;
  std::string output = "-";
  std::optional<MatchFormat> format;  // by default, inferred from the output's extension
  // At most one of these three is set. Each selects another output than the list of matches.
  bool per_entry = false;
  bool documents = false;
  bool unknown_words = false;
  bool count = false;            // print only the number of results
  bool escapes_formulas = true;  // in the table cells of `documents`
};

struct MatchReport : JobReport {
  int64_t entry_count = 0;
  int64_t results = 0;
  bool rebuilt = false;                 // true if the lexicon was compiled with other MatchOptions
  std::vector<Diagnostic> diagnostics;  // warnings about the lexicon
  int64_t size_bytes = 0;
};

MatchReport run_match(MatchJob job);
// Compiles the lexicon with job.options, and writes it to job.output.
MatchReport run_compile(const MatchJob& job);

}  // namespace nnsim
