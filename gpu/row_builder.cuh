// Text to sparse rows, without a sort. A Tokeniser turns tokens into ids; see SegmentTokeniser.
// Mapping: a warp owns a segment, which is a document or kSegmentBytes of a longer one. A lane owns
// a
//   token, and later an id. A short document goes through every phase in one launch, and the
//   segments of long ones meet between launches.
// Bound:   the latency of the vocabulary and of the documents' hash tables in the L2 cache.
// Order:   a row's entries are in order of first occurrence, whatever the order of the atomics.
#pragma once

#include "gpu/stream.cuh"

namespace nnsim::gpu {

constexpr int kSegmentBytes = 1024;
constexpr int kTokenQueueSize = 2 * kWarpThreads;

// Both count from the values before the call.
struct RowCounters {
  uint32_t entry_count;
  uint32_t key_count;  // for a Tokeniser that extends the vocabulary
};

// One lane's token, among 32 consecutive ones.
struct LaneToken {
  const uint8_t* bytes;  // null past the last token
  const uint8_t* document_end;
  uint32_t* ids;  // has space for ids_per_byte for each byte; null if the token is only context
};

// The base of a Tokeniser. Each lane has a copy for one segment. A Tokeniser adds:
//   static constexpr bool kCountsRepeats: whether equal ids become one entry with a count.
//   static bool is_token_start(const uint8_t* byte)
//   uint32_t write_ids(LaneToken token): called by the whole warp; returns the lane's id count.
struct SegmentTokeniser {
  int ids_per_byte;
  int context_token_count = 0;  // how many earlier tokens a token's ids may depend on
  uint32_t mean_count = 0;      // the lane's share of the row's divisor, if it is a mean
  bool has_ended = false;       // the document's later tokens are ignored
  RowCounters* counters = nullptr;
};

struct LongSegment {
  uint32_t document;
  uint32_t index;  // within the document
};

struct SegmentState {
  uint32_t first_id;  // an index into RowBuilderArguments::ids
  uint32_t id_count;
  uint32_t first_entry;  // within the row
  uint32_t entry_count;
  uint32_t mean_count;
  bool has_ended;
};

enum class RowPhase { kFindIds, kInsertIds, kCountRepeats, kAllocateRow, kWriteEntries };

struct RowBuilderArguments {
  TextView text;
  const LongSegment* long_segments;  // the first warps own these, and the others a document each
  int64_t long_segment_count;
  SegmentState* states;  // one for each warp
  uint32_t* ids;         // a segment's ids start at ids_per_byte times its first token's offset
  uint32_t* counts;      // for each id: its occurrences if it is the first of them, or else 0
  uint32_t* slots;       // each document's hash table of ~position; zero between calls
  RowsView rows;
  int64_t first_entry;
};

NN_HD inline int64_t size(int64_t id_count) { return id_count + (id_count + 1) / 2; }

// The phases of one warp's segment.
template <class Tokeniser>
class SegmentBuilder {
 public:
  __device__ SegmentBuilder(const RowBuilderArguments& arguments, const Tokeniser& tokeniser,
                            LongSegment segment)
      : arguments_(arguments),
        tokeniser_(tokeniser),
        segment_(segment),
        document_begin_(static_cast<uint32_t>(arguments.text.starts[segment.document])),
        document_end_(static_cast<uint32_t>(arguments.text.starts[segment.document + 1])),
        state_(arguments.states[get_warp_index()]) {}

  __device__ uint32_t get_segment_count() const {
    return (document_end_ - document_begin_ - 1) / kSegmentBytes + 1;
  }

  __device__ void run(RowPhase phase) {
    if (phase == RowPhase::kFindIds) find_ids();
    if (phase == RowPhase::kInsertIds && Tokeniser::kCountsRepeats) insert_ids();
    if (phase == RowPhase::kCountRepeats && Tokeniser::kCountsRepeats) count_repeats();
    if (phase == RowPhase::kAllocateRow && segment_.index == 0) allocate_row();
    if (phase == RowPhase::kWriteEntries) write_entries();
    __syncwarp();  // the next phase reads what other lanes wrote
  }

 private:
  struct HashTable {
    uint32_t* slots;
    uint32_t size;

    __device__ uint32_t get_home_slot(uint32_t id) const {
      return uint64_t{id * kGolden32} * size >> 32;
    }
    __device__ uint32_t get_next_slot(uint32_t slot) const {
      return slot + 1 == size ? 0 : slot + 1;
    }
  };

  // A bit for each of the 32 bytes from `offset` on that starts a token before `end`.
  __device__ unsigned find_token_starts(uint32_t offset, uint32_t end) const {
    offset += get_lane();
    return __ballot_sync(kFullMask,
                         offset < end && Tokeniser::is_token_start(arguments_.text.bytes + offset));
  }

  __device__ uint32_t find_first_token(uint32_t offset, uint32_t end) const {
    for (; offset < end; offset += kWarpThreads) {
      if (const unsigned starts = find_token_starts(offset, end); starts != 0)
        return offset + __ffs(static_cast<int>(starts)) - 1;
    }
    return end;
  }

  __device__ uint32_t find_context_begin(uint32_t offset) const {
    for (int count = 0; count < tokeniser_.context_token_count && offset > document_begin_;) {
      const uint32_t end = offset;
      offset -= min<uint32_t>(kWarpThreads, offset - document_begin_);
      count += __popc(find_token_starts(offset, end));
    }
    return offset;
  }

  // Calls visit(offset) with the next token for each lane, or with `end` past the last.
  template <class Visit>
  __device__ void for_each_token(uint32_t offset, uint32_t end, const Visit& visit) const {
    uint32_t* queue =
        reinterpret_cast<uint32_t*>(shared_memory) + get_local_warp() * kTokenQueueSize;
    for (int size = 0; (offset < end || size > 0) && !tokeniser_.has_ended;
         size = max(size - kWarpThreads, 0)) {
      for (; size < kWarpThreads && offset < end; offset += kWarpThreads) {
        const unsigned starts = find_token_starts(offset, end);
        if ((starts >> get_lane() & 1) != 0)
          queue[size + count_lower_lanes(starts)] = offset + get_lane();
        size += __popc(starts);
      }
      __syncwarp();  // the queue is written
      const uint32_t token = get_lane() < size ? queue[get_lane()] : end;
      if (kWarpThreads + get_lane() < size) queue[get_lane()] = queue[kWarpThreads + get_lane()];
      __syncwarp();  // and shifted, before it is written again
      visit(token);
    }
  }

  // A lane stages its token's ids in `counts`, until their position is known.
  __device__ void find_ids() {
    const uint8_t* bytes = arguments_.text.bytes;
    const uint32_t segment_begin = document_begin_ + segment_.index * kSegmentBytes;
    const uint32_t end = min<uint32_t>(segment_begin + kSegmentBytes, document_end_);
    const uint32_t begin = find_first_token(segment_begin, end);
    const uint32_t first_id = begin * tokeniser_.ids_per_byte;
    uint32_t id_count = 0;
    for_each_token(begin < end ? find_context_begin(begin) : end, end, [&](uint32_t offset) {
      uint32_t* staged = offset >= begin && offset < end
                             ? arguments_.counts + offset * tokeniser_.ids_per_byte
                             : nullptr;
      const uint32_t count = tokeniser_.write_ids(
          {offset < end ? bytes + offset : nullptr, bytes + document_end_, staged});
      uint32_t* ids = arguments_.ids + first_id + warp_allocate(count, id_count);
      for (uint32_t i = 0; i < count; ++i) ids[i] = staged[i];
    });
    const uint32_t mean_count = warp_sum(tokeniser_.mean_count);
    if (get_lane() == 0)
      state_ = {first_id, id_count, 0, id_count, mean_count, tokeniser_.has_ended};
  }

  __device__ SegmentState* get_document_states() const { return &state_ - segment_.index; }

  __device__ HashTable get_hash_table() const {
    uint32_t id_count = 0;
    for (uint32_t i = get_lane(); i < get_segment_count(); i += kWarpThreads)
      id_count += get_document_states()[i].id_count;
    return {arguments_.slots + document_begin_ * size(tokeniser_.ids_per_byte),
            static_cast<uint32_t>(size(warp_sum(id_count)))};
  }

  // Leaves the first position of each distinct id in a slot.
  __device__ void insert_ids() {
    const HashTable table = get_hash_table();
    const uint32_t end = state_.first_id + state_.id_count;
    for (uint32_t position = state_.first_id + get_lane(); position < end;
         position += kWarpThreads) {
      const uint32_t id = arguments_.ids[position];
      arguments_.counts[position] = 1;
      for (uint32_t slot = table.get_home_slot(id);; slot = table.get_next_slot(slot)) {
        const uint32_t entry = atomicCAS(table.slots + slot, 0U, ~position);
        if (entry != 0 && arguments_.ids[~entry] != id) continue;
        if (entry != 0 && position < ~entry) atomicMax(table.slots + slot, ~position);
        break;
      }
    }
  }

  __device__ void count_repeats() {
    const HashTable table = get_hash_table();
    const uint32_t end = state_.first_id + state_.id_count;
    uint32_t entry_count = 0;
    for (uint32_t position = state_.first_id + get_lane(); position < end;
         position += kWarpThreads) {
      const uint32_t id = arguments_.ids[position];
      uint32_t slot = table.get_home_slot(id);
      uint32_t first = ~__ldcg(table.slots + slot);
      while (first != position && arguments_.ids[first] != id)
        first = ~__ldcg(table.slots + (slot = table.get_next_slot(slot)));
      if (first == position) {
        ++entry_count;
      } else {
        arguments_.counts[position] = 0;
        atomicAdd(arguments_.counts + first, 1U);
      }
    }
    entry_count = warp_sum(entry_count);
    if (get_lane() == 0) state_.entry_count = entry_count;
  }

  __device__ void allocate_row() {
    uint32_t entry_count = 0;
    uint64_t mean_count = 0;
    bool has_ended = false;
    for (uint32_t base = 0; base < get_segment_count(); base += kWarpThreads) {
      SegmentState* state = base + get_lane() < get_segment_count()
                                ? get_document_states() + base + get_lane()
                                : nullptr;
      const unsigned ends = __ballot_sync(kFullMask, state != nullptr && state->has_ended);
      const bool is_used = state != nullptr && !has_ended && count_lower_lanes(ends) == 0;
      const uint32_t first_entry = warp_allocate(is_used ? state->entry_count : 0, entry_count);
      if (state != nullptr) state->first_entry = first_entry;
      if (state != nullptr && !is_used) state->id_count = 0;
      mean_count += is_used ? state->mean_count : 0;
      has_ended |= ends != 0;
    }
    mean_count = warp_sum(mean_count);
    if (get_lane() != 0) return;
    arguments_.rows.spans[segment_.document] = {
        arguments_.first_entry + atomicAdd(&tokeniser_.counters->entry_count, entry_count),
        static_cast<int32_t>(entry_count), FastTextTokeniser::get_mean_scale(mean_count)};
  }

  __device__ void write_entries() {
    const RowsView rows = arguments_.rows;
    const int64_t row_start = rows.spans[segment_.document].start;
    const uint32_t end = state_.first_id + state_.id_count;
    uint32_t next_entry = state_.first_entry;
    for (uint32_t base = state_.first_id; base < end; base += kWarpThreads) {
      const uint32_t position = base + get_lane();
      const uint32_t count = position >= end             ? 0
                             : Tokeniser::kCountsRepeats ? __ldcg(arguments_.counts + position)
                                                         : 1;
      const unsigned firsts = __ballot_sync(kFullMask, count != 0);
      const int64_t entry = row_start + next_entry + count_lower_lanes(firsts);
      next_entry += __popc(firsts);
      if (count == 0) continue;
      rows.ids[entry] = arguments_.ids[position];
      if (Tokeniser::kCountsRepeats)
        rows.values[entry] = static_cast<uint16_t>(min(count, +kMaxTermFrequency));
    }
    if (!Tokeniser::kCountsRepeats) return;
    const HashTable table = get_hash_table();
    for (uint32_t slot = segment_.index * kWarpThreads + get_lane(); slot < table.size;
         slot += get_segment_count() * kWarpThreads)
      table.slots[slot] = 0;
  }

  const RowBuilderArguments& arguments_;
  Tokeniser tokeniser_;
  LongSegment segment_;
  uint32_t document_begin_;
  uint32_t document_end_;
  SegmentState& state_;
};

template <class Tokeniser>
__global__ void __launch_bounds__(kBlockThreads, 3)
    build_rows_kernel(const __grid_constant__ RowBuilderArguments arguments,
                      const Tokeniser tokeniser, RowPhase phase, int64_t warp_count) {
  wait_for_grid_dependency();
  if (get_warp_index() >= warp_count) return;
  const int64_t document = get_warp_index() - arguments.long_segment_count;
  SegmentBuilder<Tokeniser> builder(arguments, tokeniser,
                                    document < 0 ? arguments.long_segments[get_warp_index()]
                                                 : LongSegment{static_cast<uint32_t>(document), 0});
  if (document >= 0 && builder.get_segment_count() > 1) return;
  const RowPhase last = document < 0 ? phase : RowPhase::kWriteEntries;
  for (int next = static_cast<int>(phase); next <= static_cast<int>(last); ++next)
    builder.run(static_cast<RowPhase>(next));
}

// Owns the buffers, so that a call allocates nothing once they have grown.
class RowBuilder {
 public:
  RowBuilder(Stream& stream, Memory& pinned_memory) : stream_(&stream), staging_(pinned_memory) {}

  // Appends a row for each document, and waits for the stream.
  template <class Tokeniser>
  RowCounters append_rows(TextView host_text, Tokeniser tokeniser, Rows& rows) {
    const RowBuilderArguments arguments =
        prepare(host_text, tokeniser, Tokeniser::kCountsRepeats, rows);
    for (const RowPhase phase : {RowPhase::kFindIds, RowPhase::kInsertIds, RowPhase::kCountRepeats,
                                 RowPhase::kAllocateRow, RowPhase::kWriteEntries}) {
      if (!Tokeniser::kCountsRepeats &&
          (phase == RowPhase::kInsertIds || phase == RowPhase::kCountRepeats))
        continue;
      const int64_t warp_count = arguments.long_segment_count +
                                 (phase == RowPhase::kFindIds ? arguments.text.document_count : 0);
      stream_->launch(build_rows_kernel<Tokeniser>, ceil_div(warp_count, kBlockWarps),
                      kBlockWarps * kTokenQueueSize, arguments, tokeniser, phase, warp_count);
    }
    const RowCounters counters = stream_->fetch(tokeniser.counters);
    rows.ids.resize(arguments.first_entry + counters.entry_count);
    if (Tokeniser::kCountsRepeats) rows.values.resize(rows.ids.size());
    return counters;
  }

 private:
  // Sizes the buffers and the rows, starts the uploads, and sets tokeniser.counters.
  RowBuilderArguments prepare(TextView host_text, SegmentTokeniser& tokeniser, bool counts_repeats,
                              Rows& rows);

  Stream* stream_;
  // The counters, the documents' offsets and the long segments, which one copy uploads.
  Array<int64_t> staging_;
  Array<int64_t> index_{*stream_};
  Array<uint8_t> bytes_{*stream_};
  Array<SegmentState> states_{*stream_};
  Array<uint32_t> ids_{*stream_};
  Array<uint32_t> counts_{*stream_};
  Array<uint32_t> slots_{*stream_};
};

}  // namespace nnsim::gpu
