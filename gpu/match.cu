// Mapping: a thread owns a byte, then a position that passes the filters, then a run of overlapping
//   matches. Bound: scattered reads of the filters and the table.
#include <array>

#include "common/backend/scanner.h"
#include "gpu/backend.cuh"
#include "gpu/pinned.cuh"
#include "gpu/primitives.cuh"

namespace nnsim::gpu {
namespace {

constexpr int64_t kTextChunkBytes = int64_t{16} << 20;
constexpr int64_t kChunksPerBatch = 4;

// A search of one text on the device.
struct Search {
  PatternTableView patterns;
  FoldedView text;

  // True if a pattern may start at this position.
  NN_HD bool operator()(uint32_t start) const {
    const uint8_t* cursor = text.bytes + start;
    if (*cursor == kDocumentEnd) return false;
    if (patterns.substrings) return patterns.shift_or_filter.get_size_mask(cursor) != 0;
    if (!starts_token(cursor)) return false;
    const int size = get_token_size(cursor, kChunkBytes);
    return (patterns.filter.get_flags(PatternTableView::compute_prefix_key(cursor, size)) &
            PatternTableView::get_prefix_flags(cursor, size)) != 0;
  }

  template <class Emit>
  NN_HD void for_each_hit(uint32_t start, const Emit& emit) const {
    const uint8_t* cursor = text.bytes + start;
    const auto emit_hit = [&](int size, uint32_t pattern) {
      emit(Hit{start, start + size, pattern});
    };
    if (patterns.substrings) {
      for_each_substring(patterns, cursor, text.size_bytes - start,
                         patterns.shift_or_filter.get_size_mask(cursor), emit_hit);
    } else {
      for_each_phrase(patterns, cursor, get_token_size(cursor), emit_hit);
    }
  }
};

// Sums value(0) to value(count - 1). The thread count is limited, to limit atomic contention.
template <class Value>
int64_t sum_values(Stream& stream, int64_t count, Value value) {
  const int64_t thread_count = min<int64_t>(count, 1 << 18);
  Array<unsigned long long> total_array(stream, 1);
  unsigned long long* total = total_array.data();
  stream.for_each(thread_count, [=] __device__(int64_t thread) {
    unsigned long long sum = 0;
    for (int64_t i = thread; i < count; i += thread_count) sum += value(i);
    if (sum != 0) atomicAdd(total, sum);
  });
  return static_cast<int64_t>(stream.fetch(total));
}

struct HitEntryCounter {
  PatternTableView patterns;
  const Hit* hits;

  NN_HD uint32_t operator()(int64_t i) const {
    return hits[i].pattern == kNoPattern ? 0 : patterns.get_entry_count(hits[i].pattern);
  }
};

struct StartEntryCounter {
  Search search;
  const uint32_t* starts;

  NN_HD int64_t operator()(int64_t i) const {
    int64_t entry_count = 0;
    search.for_each_hit(
        starts[i], [&](Hit hit) { entry_count += search.patterns.get_entry_count(hit.pattern); });
    return entry_count;
  }
};

// Returns a hit for each candidate position, with kNoPattern unless it is leftmost-longest.
Array<Hit> mark_leftmost_longest(Stream& stream, Search search) {
  const Array<uint32_t> start_array = select_indices(stream, search.text.size_bytes, search);
  const int64_t count = start_array.size();
  Array<Hit> hit_array(stream, count);
  Array<bool> run_start_array(stream, count);
  const uint32_t* starts = start_array.data();
  Hit* hits = hit_array.data();
  bool* is_run_start = run_start_array.data();
  stream.for_each(count, [=] __device__(int64_t i) {
    Hit longest{starts[i], starts[i], kNoPattern};
    search.for_each_hit(starts[i], [&](Hit hit) { longest = hit; });
    hits[i] = longest;
  });
  // A hit that no previous hit overlaps starts an independent run, which one thread then resolves.
  const auto max_size = static_cast<uint32_t>(search.patterns.max_pattern_bytes);
  stream.for_each(count, [=] __device__(int64_t i) {
    bool is_independent = true;
    for (int64_t previous = i - 1;
         is_independent && previous >= 0 && starts[previous] + max_size > starts[i]; --previous)
      is_independent = hits[previous].end <= starts[i];
    is_run_start[i] = is_independent;
  });
  stream.for_each(count, [=] __device__(int64_t first) {
    if (!is_run_start[first]) return;
    uint32_t min_begin = hits[first].end;
    for (int64_t i = first + 1; i < count && !is_run_start[i]; ++i) {
      if (hits[i].begin < min_begin) {
        hits[i].pattern = kNoPattern;
      } else {
        min_begin = hits[i].end;
      }
    }
  });
  return hit_array;
}

Array<Hit> find_leftmost_longest(Stream& stream, Search search) {
  const Array<Hit> all = mark_leftmost_longest(stream, search);
  const Hit* hits = all.data();
  const Array<uint32_t> index_array = select_indices(
      stream, all.size(), [=] NN_HD(uint32_t i) { return hits[i].pattern != kNoPattern; });
  Array<Hit> selected_array(stream, index_array.size());
  const uint32_t* indices = index_array.data();
  Hit* selected = selected_array.data();
  stream.for_each(index_array.size(),
                  [=] __device__(int64_t i) { selected[i] = hits[indices[i]]; });
  return selected_array;
}

Array<Hit> find_overlapping(Stream& stream, Search search) {
  const Array<uint32_t> start_array = select_indices(stream, search.text.size_bytes, search);
  const int64_t count = start_array.size();
  Array<uint32_t> count_array(stream, count + 1);
  const uint32_t* starts = start_array.data();
  uint32_t* counts = count_array.data();
  stream.for_each(count, [=] __device__(int64_t i) {
    search.for_each_hit(starts[i], [&](Hit) { ++counts[i]; });
  });
  const int64_t total = sum_values(stream, count, [=] NN_HD(int64_t i) { return counts[i]; });
  if (total > UINT32_MAX) {
    throw Error("a batch of text exceeds the GPU's limit of 2^32 matches",
                "Run the job with --device cpu, or with --count.");
  }
  const Array<uint32_t> offset_array = compute_exclusive_sum(stream, count_array);
  Array<Hit> hit_array(stream, total);
  const uint32_t* offsets = offset_array.data();
  Hit* hits = hit_array.data();
  stream.for_each(count, [=] __device__(int64_t i) {
    Hit* out = hits + offsets[i];
    search.for_each_hit(starts[i], [&](Hit hit) { *out++ = hit; });
  });
  return hit_array;
}

int64_t count_entries(Stream& stream, Search search) {
  if (search.patterns.overlapping) {
    const Array<uint32_t> starts = select_indices(stream, search.text.size_bytes, search);
    return sum_values(stream, starts.size(), StartEntryCounter{search, starts.data()});
  }
  const Array<Hit> hits = mark_leftmost_longest(stream, search);
  return sum_values(stream, hits.size(), HitEntryCounter{search.patterns, hits.data()});
}

class GpuScanner final : public Scanner {
 public:
  GpuScanner(Stream& stream, PinnedMemory& pinned, const PatternTableView& patterns,
             int64_t chunk_bytes)
      : stream_(stream),
        pinned_(pinned),
        patterns_(patterns),
        chunk_bytes_(chunk_bytes),
        chunks_{Array<uint8_t>(stream), Array<uint8_t>(stream)} {}

  int64_t get_batch_bytes() const override { return kChunksPerBatch * chunk_bytes_; }
  Memory* get_pinned_memory() override { return &pinned_; }

  void find(FoldedView text, int /*worker*/, std::vector<Hit>& hits) override {
    hits.clear();
    for_each_chunk(text, [&](FoldedView chunk, uint32_t offset) {
      const Array<Hit> found = patterns_.overlapping
                                   ? find_overlapping(stream_, {patterns_, chunk})
                                   : find_leftmost_longest(stream_, {patterns_, chunk});
      for (const Hit& hit : found.download())
        hits.push_back({hit.begin + offset, hit.end + offset, hit.pattern});
    });
  }

  int64_t count(FoldedView text, int /*worker*/) override {
    int64_t total = 0;
    for_each_chunk(text, [&](FoldedView chunk, uint32_t) { total += count_resident(chunk); });
    return total;
  }

  int64_t count_resident(FoldedView text) override {
    return count_entries(stream_, {patterns_, text});
  }

 private:
  // Starts an upload of whole documents, from the kDocumentEnd at `begin`. Returns the offset of
  // the last kDocumentEnd, at which the next chunk begins.
  int64_t start_copy(FoldedView text, int64_t begin, Array<uint8_t>& chunk) {
    int64_t last = min(begin + chunk_bytes_, text.size_bytes - 1);
    while (text.bytes[last] != kDocumentEnd) ++last;
    chunk.resize(last + 1 - begin);
    // The copy stream must wait for the chunk's allocation and for its previous readers.
    stream_.wait();
    copies_.upload_async(chunk.data(), text.bytes + begin, chunk.size());
    return last;
  }

  // Calls work(chunk, offset) on the device's copy of each chunk, while the next one is copied.
  template <class Work>
  void for_each_chunk(FoldedView text, const Work& work) {
    const int64_t last = text.size_bytes - 1;
    if (last <= 0) return;
    int64_t next = start_copy(text, 0, chunks_[0]);
    for (int64_t begin = 0, buffer = 0; begin < last; buffer = 1 - buffer) {
      copies_.wait();
      const int64_t offset = std::exchange(begin, next);
      if (begin < last) next = start_copy(text, begin, chunks_[1 - buffer]);
      work(FoldedView{chunks_[buffer].data(), chunks_[buffer].size()},
           static_cast<uint32_t>(offset));
    }
  }

  Stream& stream_;
  PinnedMemory& pinned_;
  PatternTableView patterns_;
  int64_t chunk_bytes_;
  std::array<Array<uint8_t>, 2> chunks_;
  Stream copies_{stream_.get_device()};  // last, so that it finishes before the chunks are freed
};

}  // namespace

std::unique_ptr<Scanner> GpuBackend::create_scanner(const PatternTableView& patterns) {
  return std::make_unique<GpuScanner>(stream_, pinned_, patterns,
                                      min(shard_entries_, kTextChunkBytes));
}

}  // namespace nnsim::gpu
