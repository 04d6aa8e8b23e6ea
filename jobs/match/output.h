// Formats the output of `match`.
#pragma once

#include "common/match/matcher.h"
#include "data/results.h"

namespace nnsim {

enum class MatchFormat { kTsv, kJsonLines };

// The values of --format, in the order of MatchFormat.
constexpr std::string_view kMatchFormatNames[] = {"tsv", "jsonl"};

// Each method adds the number of lines that it appends to out.result_count.
class MatchWriter {
 public:
  MatchWriter(MatchFormat format, const PatternTable& table)
      : is_json_(format == MatchFormat::kJsonLines), table_(table) {}

  // Appends a line for each entry of each match, or for each unknown word.
  void append(const RecordBatch& batch, std::span<const Match> matches, ResultText& out) const;
  // Appends a line for each entry that was found, by descending count.
  void append_counts(std::span<const int64_t> pattern_counts, ResultText& out) const;

 private:
  void append_line_prefix(const RecordBatch& batch, int64_t document, ResultText& out) const;
  void append_entry(uint32_t line_start, std::string& out) const;

  bool is_json_;
  const PatternTable& table_;
};

// Writes records as `simulate --keep` does, and the ids of messages and of whole files.
class DocumentWriter {
 public:
  DocumentWriter(const std::string& output_name, bool escapes_formulas);

  void append(const RecordBatch& batch, std::span<const uint8_t> matched, ResultText& out);

 private:
  std::vector<std::string> labels_;
  ResultWriter records_;
};

}  // namespace nnsim
