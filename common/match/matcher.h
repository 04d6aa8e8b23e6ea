// Finds a lexicon's patterns in batches of documents, with their offsets in the source text.
#pragma once

#include <functional>

#include "common/backend/backend.h"
#include "common/backend/scanner.h"
#include "common/base/thread_pool.h"
#include "common/match/fold.h"
#include "common/match/pattern_table.h"

namespace nnsim {

struct Match {
  int64_t document;  // an index into the batch
  ByteRange source_range;
  uint32_t pattern;  // kNoPattern for an unknown word
};

// An unknown word is one that no match covers.
enum class MatchMode { kPatterns, kUnknownWords };

// A PatternTable in the memory of a device, which the Matchers of that device can share.
struct DevicePatternTable {
  // `table` and `backend` must outlive this.
  DevicePatternTable(const PatternTable& table, Backend& backend)
      : options(table.options), view(table.get_device_view(backend.get_device_memory(), buffers)) {}

  MatchOptions options;
  std::deque<Buffer> buffers;
  PatternTableView view;
};

class Matcher {
 public:
  using Texts = std::span<const std::string_view>;
  // Receives all matches of some consecutive documents, in order, and an empty string for optional
  // output. Calls may run concurrently.
  using Visit = std::function<void(std::span<const Match> matches, std::string& out)>;

  // The table must outlive the matcher.
  Matcher(Backend& backend, ThreadPool& pool, const PatternTable& table, bool overlapping)
      : Matcher(backend, pool, std::make_shared<DevicePatternTable>(table, backend), overlapping) {}
  Matcher(Backend& backend, ThreadPool& pool, std::shared_ptr<const DevicePatternTable> table,
          bool overlapping);

  Scanner& get_scanner() { return *scanner_; }

  // Returns the total number of lexicon entries of all matches.
  int64_t count(Texts texts);
  // Returns the output strings of `visit` in document order. They are valid until the next call.
  std::span<const std::string> find(Texts texts, MatchMode mode, const Visit& visit);

 private:
  // The intermediate results of one partition of a batch.
  struct alignas(64) PartitionState {
    FoldedText folded;
    OffsetMap offset_map;
    std::vector<int64_t> ends;  // each document's end offset in `folded`
    std::vector<Hit> hits;
    std::vector<Hit> unknown_words;
    std::vector<Match> matches;
    int64_t staging_offset = 0;
  };

  int64_t partition_texts(Texts texts);
  void fold_partition(Texts texts, int64_t partition, bool with_offsets,
                      PartitionState& state) const;
  FoldedView stage_texts(Texts texts, bool with_offsets);
  void copy_staged_hits(PartitionState& state) const;
  void map_to_source(int64_t partition, std::span<const Hit> hits, PartitionState& state) const;

  ThreadPool& pool_;
  std::shared_ptr<const DevicePatternTable> table_;
  std::unique_ptr<Scanner> scanner_;
  bool is_staged_;
  Array<uint8_t> staging_;
  std::vector<Hit> staged_hits_;
  std::vector<int64_t> partition_starts_;  // document indices, with a final end
  std::vector<PartitionState> states_;     // one per worker, or per partition if is_staged_
  std::vector<std::string> outputs_;
};

}  // namespace nnsim
