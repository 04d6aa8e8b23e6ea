#include "gpu/backend.cuh"

namespace nnsim::gpu {

// Inserts into a document's keys, which are in descending order. Every lane passes the same key.
__device__ inline void warp_insert(uint64_t* keys, int k, uint64_t key) {
  for (int rank = k - 1 - get_lane(); rank + get_lane() >= 0; rank -= kWarpThreads) {
    const bool moves = rank >= 0 && keys[rank] < key;
    const uint64_t inserted = moves && rank > 0 ? min(keys[rank - 1], key) : key;
    __syncwarp();  // all have read before any writes
    if (moves) keys[rank] = inserted;
    __syncwarp();  // and have written before the next reads
    if (__ballot_sync(kFullMask, moves) != kFullMask) return;
  }
}

// Requires a tile with every score. previous_best is the document's best key before the tile.
__device__ inline void warp_record_scores(const RankLabels& op, const ScoreTile& tile,
                                          int64_t document, uint64_t previous_best, float* totals) {
  const float* row = tile.scores.row(document);
  const float best = get_ranked_score(op.keys[document * op.k]);
  float total = 0;
  for (int slot = get_lane(); slot < tile.get_slot_count(); slot += kWarpThreads) {
    if (op.needs_normaliser()) total += op.calibration.compute_probability(row[slot], best, 1);
    if (op.bins != nullptr)
      atomicAdd(op.bins + document * RankLabels::kBinStride + get_score_bin(row[slot]), 1U);
    if (op.scores.data != nullptr) op.scores.row(document)[tile.first + slot] = row[slot];
  }
  total = warp_sum(total);
  if (get_lane() == 0 && previous_best != 0)
    total += totals[document] *
             op.calibration.compute_probability(get_ranked_score(previous_best), best, 1);
  if (get_lane() == 0) totals[document] = total;
  if (op.target_scores == nullptr) return;
  for (int64_t i = op.targets.starts[document] + get_lane(); i < op.targets.starts[document + 1];
       i += kWarpThreads) {
    const int64_t slot = op.targets.values[i] - tile.first;
    if (slot >= 0 && slot < tile.get_slot_count()) op.target_scores[i] = row[slot];
  }
}

// Merges a tile into each document's k best keys, and sets its threshold to the worst of them.
// Mapping: a warp owns a document. Order: a softmax's total adds tile by tile, lane by lane.
__global__ void merge_ranks_kernel(RankLabels op, ScoreTile tile, float* thresholds,
                                   float* totals) {
  wait_for_grid_dependency();
  const int64_t document = get_warp_index();
  if (document >= op.x.rows) return;
  uint64_t* keys = op.keys + document * op.k;
  const uint64_t previous_best = keys[0];
  const auto insert_candidate = [&](int slot) {
    const uint64_t key =
        slot < 0 ? 0 : make_rank_key(tile.scores.row(document)[slot], tile.get_label(slot));
    for (unsigned remaining = __ballot_sync(kFullMask, key > keys[op.k - 1]); remaining != 0;
         remaining &= remaining - 1) {
      warp_insert(keys, op.k, __shfl_sync(kFullMask, key, __ffs(static_cast<int>(remaining)) - 1));
    }
  };
  if (tile.thresholds == nullptr) {
    for (int slot = get_lane(); slot - get_lane() < tile.get_slot_count(); slot += kWarpThreads)
      insert_candidate(slot < tile.get_slot_count() ? slot : -1);
  } else {
    warp_visit_marks(tile.get_document_marks(document), 0, tile.get_slot_words(), insert_candidate);
    warp_clear_marks(tile.get_document_marks(document), 0, tile.get_slot_words());
  }
  if (get_lane() == 0) thresholds[document] = RankLabels::get_score_threshold(keys[op.k - 1]);
  if (op.needs_every_score()) warp_record_scores(op, tile, document, previous_best, totals);
}

// The label index would scatter the reads of the weights, so the GPU always scores all labels.
void GpuBackend::run(const RankLabels& op) {
  // The first tile has no thresholds to filter by, so it is small, and later tiles grow.
  constexpr int64_t kFirstSlots = 256;
  constexpr int64_t kGrowth = 8;
  const int64_t document_count = op.x.rows;
  if (document_count == 0) return;
  stream_.for_each(document_count * op.k, [=] __device__(int64_t index) { op.keys[index] = 0; });
  float* totals = tile_scratch_.partial.resize(document_count);
  const LabelSample sample{op.parameters.weights.rows};
  for (int64_t first = 0; first < sample.slot_count;) {
    const int64_t max_slots =
        min(get_tile_slot_count(document_count, shard_entries_), kFirstSlots + kGrowth * first);
    ScoreTile tile = make_tile(tile_scratch_, op.x, sample, first, max_slots, op.parameters.bias);
    if (first == 0 || op.needs_every_score()) tile.thresholds = nullptr;
    run_gemm(make_score_gemm(op.x, op.parameters.weights, tile));
    stream_.launch_warps(merge_ranks_kernel, document_count, op, tile,
                         tile_scratch_.thresholds.data(), totals);
    first += tile.get_slot_count();
  }
  if (op.predictions == nullptr) return;
  stream_.for_each(document_count * op.k, [=] __device__(int64_t index) {
    op.write_prediction(index / op.k, static_cast<int>(index % op.k), totals[index / op.k]);
  });
}

}  // namespace nnsim::gpu
