// The scores of a range of a LabelSample's slots. Most are below their document's threshold and are
// never written to global memory. Bitmaps mark the others, so that later kernels find them in a
// fixed order, and those kernels clear the bits.
#pragma once

#include "gpu/warp.cuh"

namespace nnsim::gpu {

struct ScoreTile {
  static constexpr int kWordBits = 32;

  LabelSample sample;
  int64_t first;
  const float* bias;
  const float* thresholds;  // if null, every score is stored and none is marked
  MatrixView scores;        // a row for each document
  uint32_t* document_marks;
  uint32_t* slot_marks;  // may be null

  NN_HD int get_slot_count() const { return scores.columns; }
  NN_HD int get_slot_words() const {
    return static_cast<int>(ceil_div(get_slot_count(), kWordBits));
  }
  NN_HD int get_document_words() const {
    return static_cast<int>(ceil_div(scores.rows, kWordBits));
  }
  __device__ int32_t get_label(int slot) const {
    return slot < get_slot_count() ? sample.get_label(first + slot) : kNoLabel;
  }
  __device__ uint32_t* get_document_marks(int64_t document) const {
    return document_marks + document * get_slot_words();
  }
  __device__ uint32_t* get_slot_marks(int64_t slot) const {
    return slot_marks + slot * get_document_words();
  }

  __device__ void mark(int64_t document, int slot) const {
    atomicOr(get_document_marks(document) + slot / kWordBits, 1U << slot % kWordBits);
    if (slot_marks != nullptr)
      atomicOr(get_slot_marks(slot) + document / kWordBits, 1U << document % kWordBits);
  }

  // Also stores a score that is already marked, or is NaN.
  __device__ void store_score(int document, int slot, float sum) const {
    const int32_t label = get_label(slot);
    if (label == kNoLabel) return;
    const float score = sum + bias[label];
    if (thresholds != nullptr) {
      if (!(score < thresholds[document])) {
        mark(document, slot);
      } else if ((get_document_marks(document)[slot / kWordBits] >> slot % kWordBits & 1) == 0) {
        return;
      }
    }
    scores.row(document)[slot] = score;
  }
};

// Calls visit(index of a set bit, or -1) in all lanes together, until each set bit of the words
// from `begin` to `end` has been visited once.
template <class Visit>
__device__ inline void warp_visit_marks(const uint32_t* words, int begin, int end,
                                        const Visit& visit) {
  for (int word = begin + get_lane(); word - get_lane() < end; word += kWarpThreads) {
    for (uint32_t remaining = word < end ? words[word] : 0;
         __ballot_sync(kFullMask, remaining != 0) != 0; remaining &= remaining - 1) {
      visit(remaining != 0 ? word * ScoreTile::kWordBits + __ffs(static_cast<int>(remaining)) - 1
                           : -1);
    }
  }
}

// Each lane clears the words that it read.
__device__ inline void warp_clear_marks(uint32_t* words, int begin, int end) {
  for (int word = begin + get_lane(); word < end; word += kWarpThreads) words[word] = 0;
}

// The arrays behind a ScoreTile, and the sums that go from one tile to the next.
struct ScoreTileScratch {
  explicit ScoreTileScratch(Memory& memory)
      : thresholds(memory),
        scores(memory),
        partial(memory),
        document_marks(memory),
        slot_marks(memory) {}

  Array<float> thresholds, scores, partial;
  Array<uint32_t> document_marks, slot_marks;
};

// The slots in a tile: their weights should fit in the L2 cache, and their scores in max_scores.
inline int64_t get_tile_slot_count(int64_t document_count, int64_t max_scores) {
  constexpr int64_t kMaxSlots = 1 << 16;
  return min(kMaxSlots, ceil_div(max_scores, document_count * kRowAlignment) * kRowAlignment);
}

// All marks are zero between tiles, so their arrays can be reused for any shape.
inline ScoreTile make_tile(ScoreTileScratch& scratch, MatrixView x, LabelSample sample,
                           int64_t first, int64_t max_slots, const float* bias) {
  ScoreTile tile{sample, first, bias, scratch.thresholds.resize(x.rows)};
  tile.scores = {nullptr, x.rows, static_cast<int>(min(max_slots, sample.slot_count - first))};
  tile.scores.data = scratch.scores.resize(x.rows * tile.scores.stride());
  tile.document_marks = scratch.document_marks.resize(x.rows * tile.get_slot_words());
  return tile;
}

}  // namespace nnsim::gpu
