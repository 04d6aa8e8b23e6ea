#include "common/match/matcher.h"

#include <algorithm>
#include <atomic>

#include "common/base/error.h"

namespace nnsim {
namespace {

// A partition stays in its worker's cache from folding to output.
constexpr size_t kPartitionBytes = 16 << 10;

PatternTableView set_overlapping(PatternTableView patterns, bool overlapping) {
  patterns.overlapping = overlapping;
  return patterns;
}

// In a script without spaces, a maximal run of unmatched letters counts as one word.
void find_unknown_words(FoldedView text, std::span<const Hit> hits, std::vector<Hit>& words) {
  words.clear();
  auto hit = hits.begin();
  uint32_t covered_end = 0;
  uint32_t letters_end = 0;
  for (uint32_t offset = 1, end = 0; offset < text.size_bytes; offset = end) {
    const uint8_t* token = text.bytes + offset;
    end = offset + (*token > ' ' ? get_token_size(token, INT32_MAX - 1) : 1);
    for (; hit != hits.end() && hit->begin <= offset; ++hit)
      covered_end = std::max(covered_end, hit->end);
    if (offset < covered_end) continue;
    if (is_in_word(*token)) {
      words.push_back({offset, end, kNoPattern});
    } else if (is_unspaced_letter(token)) {
      if (letters_end != offset) words.push_back({offset, end, kNoPattern});
      words.back().end = letters_end = end;
    }
  }
}

}  // namespace

Matcher::Matcher(Backend& backend, ThreadPool& pool,
                 std::shared_ptr<const DevicePatternTable> table, bool overlapping)
    : pool_(pool),
      table_(std::move(table)),
      scanner_(backend.create_scanner(set_overlapping(table_->view, overlapping))),
      is_staged_(scanner_->get_pinned_memory() != nullptr),
      staging_(is_staged_ ? *scanner_->get_pinned_memory() : get_host_memory()),
      states_(pool.get_thread_count()) {}

int64_t Matcher::partition_texts(Texts texts) {
  partition_starts_.assign(1, 0);
  for (size_t document = 0; document < texts.size();) {
    for (size_t size = 0; document < texts.size() && size < kPartitionBytes; ++document)
      size += texts[document].size() + 1;
    partition_starts_.push_back(static_cast<int64_t>(document));
  }
  return std::ssize(partition_starts_) - 1;
}

void Matcher::fold_partition(Texts texts, int64_t partition, bool with_offsets,
                             PartitionState& state) const {
  state.folded.clear();
  state.offset_map.clear();
  state.ends.clear();
  for (int64_t i = partition_starts_[partition]; i < partition_starts_[partition + 1]; ++i) {
    state.folded.append(texts[i], table_->options, with_offsets ? &state.offset_map : nullptr);
    state.ends.push_back(state.folded.size());
  }
}

// Folds every partition, and concatenates them in the staging buffer.
FoldedView Matcher::stage_texts(Texts texts, bool with_offsets) {
  const int64_t partition_count = std::ssize(partition_starts_) - 1;
  if (partition_count > std::ssize(states_)) states_.resize(partition_count);
  pool_.run(partition_count, [&](int64_t partition, int) {
    fold_partition(texts, partition, with_offsets, states_[partition]);
  });
  int64_t size = 0;
  for (PartitionState& state : std::span(states_).first(partition_count))
    state.staging_offset = std::exchange(size, size + state.folded.size());
  if (size >= INT32_MAX)
    throw Error("a batch of text exceeds the GPU's limit of 2 GiB",
                "Run the job with --device cpu.");
  uint8_t* bytes = staging_.resize(size + kScanPaddingBytes);
  pool_.run(partition_count, [&](int64_t partition, int) {
    const FoldedView folded = states_[partition].folded.view();
    std::copy_n(folded.bytes, folded.size_bytes, bytes + states_[partition].staging_offset);
  });
  return {bytes, size};
}

void Matcher::copy_staged_hits(PartitionState& state) const {
  const auto offset = static_cast<uint32_t>(state.staging_offset);
  const auto find_first_hit = [&](int64_t begin) {
    return std::ranges::lower_bound(staged_hits_, offset + begin, {}, &Hit::begin);
  };
  state.hits.assign(find_first_hit(0), find_first_hit(state.folded.size()));
  for (Hit& hit : state.hits) hit = {hit.begin - offset, hit.end - offset, hit.pattern};
}

void Matcher::map_to_source(int64_t partition, std::span<const Hit> hits,
                            PartitionState& state) const {
  state.matches.clear();
  int64_t document = 0;
  size_t segment = 0;
  for (const Hit& hit : hits) {
    while (hit.begin >= state.ends[document]) ++document;
    state.matches.push_back({partition_starts_[partition] + document,
                             state.offset_map.get_source_range({hit.begin, hit.end}, segment),
                             hit.pattern});
  }
}

int64_t Matcher::count(Texts texts) {
  const int64_t partition_count = partition_texts(texts);
  if (is_staged_) return scanner_->count(stage_texts(texts, false), 0);
  std::atomic<int64_t> total = 0;
  pool_.run(partition_count, [&](int64_t partition, int worker) {
    fold_partition(texts, partition, false, states_[worker]);
    total += scanner_->count(states_[worker].folded.view(), worker);
  });
  return total;
}

std::span<const std::string> Matcher::find(Texts texts, MatchMode mode, const Visit& visit) {
  const int64_t partition_count = partition_texts(texts);
  if (partition_count > std::ssize(outputs_)) outputs_.resize(partition_count);
  if (is_staged_) scanner_->find(stage_texts(texts, true), 0, staged_hits_);
  pool_.run(partition_count, [&](int64_t partition, int worker) {
    PartitionState& state = states_[is_staged_ ? partition : worker];
    if (is_staged_) {
      copy_staged_hits(state);
    } else {
      fold_partition(texts, partition, true, state);
      scanner_->find(state.folded.view(), worker, state.hits);
    }
    if (mode == MatchMode::kUnknownWords)
      find_unknown_words(state.folded.view(), state.hits, state.unknown_words);
    map_to_source(partition, mode == MatchMode::kPatterns ? state.hits : state.unknown_words,
                  state);
    // A local string avoids false sharing between adjacent outputs.
    std::string out = std::move(outputs_[partition]);
    out.clear();
    visit(state.matches, out);
    outputs_[partition] = std::move(out);
  });
  return std::span(outputs_).first(partition_count);
}

}  // namespace nnsim
