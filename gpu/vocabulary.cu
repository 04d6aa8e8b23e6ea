// Pruning and numbering the vocabulary.
#include "common/ops/tfidf.h"
#include "gpu/backend.cuh"
#include "gpu/primitives.cuh"
#include "gpu/vocabulary.cuh"

namespace nnsim::gpu {
namespace {

// Returns the retained ids by descending count and then ascending key, using two stable sorts.
Array<uint32_t> rank_features(Stream& stream, const Vocabulary& vocabulary, const uint32_t* counts,
                              bool keep_rare) {
  const uint64_t* keys = vocabulary.keys.data();
  Array<uint32_t> ranked = select_indices(stream, vocabulary.size(), [=] NN_HD(uint32_t id) {
    return passes_frequency_cutoff(keys[id], counts[id], keep_rare);
  });
  Array<uint64_t> order(stream, ranked.size());
  for (const bool by_count : {false, true}) {
    const uint32_t* ids = ranked.data();
    uint64_t* out = order.data();
    stream.for_each(ranked.size(), [=] __device__(int64_t i) {
      out[i] = by_count ? ~counts[ids[i]] : keys[ids[i]];
    });
    sort_pairs(stream, order, ranked, by_count ? 32 : 64);
  }
  return ranked;
}

}  // namespace

Array<uint32_t> GpuBackend::prune_vocabulary(Vocabulary& vocabulary, Rows& rows, int64_t limit,
                                             bool keep_rare) {
  vocabulary.slots = Array<uint32_t>(stream_);
  row_builder_ = RowBuilder(stream_, pinned_);  // training needs the memory
  Array<uint32_t> all_counts(stream_, vocabulary.size());
  uint32_t* old_counts = all_counts.data();
  const uint32_t* entries = rows.ids.data();
  stream_.for_each(rows.get_entry_count(),
                   [=] __device__(int64_t i) { atomicAdd(old_counts + entries[i], 1U); });
  const Array<uint32_t> ranked = rank_features(stream_, vocabulary, old_counts, keep_rare);

  const int64_t retained_count = min(ranked.size(), limit);
  Array<uint64_t> retained_keys(stream_, retained_count);
  Array<uint32_t> retained_counts(stream_, retained_count);
  Array<uint32_t> new_ids_plus_1(stream_, vocabulary.size());
  const uint32_t* old_ids = ranked.data();
  const uint64_t* old_keys = vocabulary.keys.data();
  uint64_t* keys = retained_keys.data();
  uint32_t* counts = retained_counts.data();
  uint32_t* new_ids = new_ids_plus_1.data();
  stream_.for_each(retained_count, [=] __device__(int64_t id) {
    keys[id] = old_keys[old_ids[id]];
    counts[id] = old_counts[old_ids[id]];
    new_ids[old_ids[id]] = static_cast<uint32_t>(id + 1);
  });
  renumber_rows(rows.view(), new_ids);
  vocabulary.keys = std::move(retained_keys);
  return retained_counts;
}

void GpuBackend::index_vocabulary(Vocabulary& vocabulary) {
  const VocabularyView view = vocabulary.view();
  stream_.for_each(vocabulary.size(), [=] __device__(int64_t id) {
    if (view.keys[id] == 0) return;
    view.insert(static_cast<uint32_t>(id),
                [](uint32_t* slot, uint32_t entry) { return atomicCAS(slot, 0U, entry) == 0; });
  });
}

void GpuBackend::renumber_rows(RowsView rows, const uint32_t* new_ids_plus_1) {
  stream_.launch_warps(renumber_rows_kernel, rows.count, rows, new_ids_plus_1);
}

void GpuBackend::discount_rows(RowsView rows, uint32_t* document_counts) {
  stream_.launch_warps(discount_rows_kernel, rows.count, rows, document_counts);
}

}  // namespace nnsim::gpu
