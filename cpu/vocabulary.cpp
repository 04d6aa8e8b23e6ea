// Pruning, numbering and indexing the vocabulary. Bound: scattered reads and writes.
#include <hwy/cache_control.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "common/ops/tfidf.h"
#include "cpu/backend.h"

namespace nnsim::cpu {
namespace {

constexpr int64_t kIdsPerTask = 16 << 10;

// Each counter has one writer: several copies of the array each count a partition of the entries.
// There are no more copies than would take the memory of the entries themselves.
Array<uint32_t> count_documents(ThreadPool& pool, const Rows& rows, int64_t feature_count) {
  const int64_t copy_count =
      std::clamp<int64_t>(rows.get_entry_count() / feature_count, 1, pool.get_thread_count());
  std::vector<Array<uint32_t>> counts(copy_count);
  pool.run(copy_count, [&](int64_t copy, int) {
    uint32_t* count = counts[copy].resize(feature_count);
    const int64_t end = get_partition_start(rows.get_entry_count(), copy_count, copy + 1);
    for (int64_t i = get_partition_start(rows.get_entry_count(), copy_count, copy); i < end; ++i)
      ++count[rows.ids[i]];
  });
  pool.run_ranges(feature_count, kIdsPerTask, [&](int64_t begin, int64_t end, int) {
    uint32_t* total = counts[0].data();
    for (int64_t copy = 1; copy < copy_count; ++copy) {
      const uint32_t* part = counts[copy].data();
      for (int64_t id = begin; id < end; ++id) total[id] += part[id];
    }
  });
  return std::move(counts[0]);
}

struct Feature {
  uint64_t key;
  uint32_t count;
  uint32_t id;

  bool operator<(const Feature& other) const {
    return std::tie(other.count, key) < std::tie(count, other.key);
  }
};

// Returns the retained features in order, by a bucket sort whose buckets are sorted in parallel.
// Most features are rare, so each low count has many buckets.
Array<Feature> rank_features(ThreadPool& pool, const Vocabulary& vocabulary, const uint32_t* counts,
                             bool keep_rare) {
  constexpr uint32_t kMinFrequentCount = 16;
  constexpr int kKeyBits = 10;
  constexpr int64_t kDroppedBucket = kMinFrequentCount << kKeyBits;
  constexpr int64_t kBucketCount = kDroppedBucket + 1;
  const auto get_bucket = [&](int64_t id) -> int64_t {
    const uint64_t key = vocabulary.keys[id];
    const uint64_t rare_bucket =
        (kMinFrequentCount - counts[id]) << kKeyBits | key >> (64 - kKeyBits);
    const uint64_t bucket = rare_bucket & -static_cast<uint64_t>(counts[id] < kMinFrequentCount);
    return static_cast<int64_t>(std::max(
        bucket, uint64_t{kDroppedBucket} * !passes_frequency_cutoff(key, counts[id], keep_rare)));
  };
  const int64_t partition_count = pool.get_thread_count();
  const auto for_each_id = [&](const auto& visit) {
    pool.run(partition_count, [&](int64_t partition, int) {
      const int64_t end = get_partition_start(vocabulary.size(), partition_count, partition + 1);
      for (int64_t id = get_partition_start(vocabulary.size(), partition_count, partition);
           id < end; ++id)
        visit(partition, id);
    });
  };

  std::vector<int64_t> offsets(partition_count * kBucketCount);
  for_each_id(
      [&](int64_t partition, int64_t id) { ++offsets[partition * kBucketCount + get_bucket(id)]; });
  std::vector<int64_t> bucket_starts(kBucketCount);
  int64_t total = 0;
  for (int64_t bucket = 0; bucket < kDroppedBucket; ++bucket) {
    for (int64_t partition = 0; partition < partition_count; ++partition) {
      total += std::exchange(offsets[partition * kBucketCount + bucket], total);
    }
    bucket_starts[bucket + 1] = total;
  }
  // Each partition writes its dropped features over each other, in a cache line past the end.
  constexpr int64_t kSpacing = 8;
  for (int64_t partition = 0; partition < partition_count; ++partition) {
    offsets[partition * kBucketCount + kDroppedBucket] = total + (partition + 1) * kSpacing;
  }
  Array<Feature> ranked(get_host_memory(), total + (partition_count + 1) * kSpacing);
  for_each_id([&](int64_t partition, int64_t id) {
    const int64_t bucket = get_bucket(id);
    int64_t& offset = offsets[partition * kBucketCount + bucket];
    ranked[offset] = {vocabulary.keys[id], counts[id], static_cast<uint32_t>(id)};
    offset += bucket != kDroppedBucket ? 1 : 0;
  });
  ranked.resize(total);

  pool.run_ranges(kDroppedBucket, 64, [&](int64_t begin, int64_t end, int) {
    for (int64_t bucket = begin; bucket < end; ++bucket) {
      std::sort(ranked.data() + bucket_starts[bucket], ranked.data() + bucket_starts[bucket + 1]);
    }
  });
  return ranked;
}

void renumber_row(RowsView rows, int64_t row, const uint32_t* new_ids_plus_1) {
  RowSpan& span = rows.spans[row];
  uint32_t* ids = rows.ids + span.start;
  uint16_t* values = rows.values + span.start;
  // This is a separate loop, because the stores of the next one would stall these loads.
  const int32_t size = span.size;
  for (int32_t i = 0; i < size; ++i) ids[i] = new_ids_plus_1[ids[i]] - 1;
  int32_t retained_count = 0;
  for (int32_t i = 0; i < size; ++i) {
    const uint32_t id = ids[i];
    ids[retained_count] = id;
    values[retained_count] = values[i];
    retained_count += id != kNoFeature ? 1 : 0;
  }
  span.size = retained_count;
}

}  // namespace

Array<uint32_t> CpuBackend::prune_vocabulary(Vocabulary& vocabulary, Rows& rows, int64_t limit,
                                             bool keep_rare) {
  vocabulary.slots = Array<uint32_t>();
  const Array<Feature> ranked = rank_features(
      pool_, vocabulary, count_documents(pool_, rows, vocabulary.size()).data(), keep_rare);
  const int64_t retained_count = std::min(ranked.size(), limit);
  Array<uint32_t> new_ids_plus_1(get_device_memory(), vocabulary.size());
  Array<uint32_t> counts(get_device_memory(), retained_count);
  vocabulary.keys = Array<uint64_t>(get_device_memory(), retained_count);
  pool_.run_ranges(retained_count, kIdsPerTask, [&](int64_t begin, int64_t end, int) {
    for (int64_t id = begin; id < end; ++id) {
      counts[id] = ranked[id].count;
      vocabulary.keys[id] = ranked[id].key;
      new_ids_plus_1[ranked[id].id] = id + 1;
    }
  });
  renumber_rows(rows.view(), new_ids_plus_1.data());
  for (Scratch& scratch : scratch_) scratch.text = TextScratch();
  return counts;
}

void CpuBackend::renumber_rows(RowsView rows, const uint32_t* new_ids_plus_1) {
  for_ranges(rows.count, 1, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      if (row + 1 < end) {
        const RowSpan next = rows.spans[row + 1];
        for (const uint32_t id : std::span(rows.ids + next.start, next.size))
          hwy::Prefetch(new_ids_plus_1 + id);
      }
      renumber_row(rows, row, new_ids_plus_1);
    }
  });
}

void CpuBackend::discount_rows(RowsView rows, uint32_t* document_counts) {
  for (const RowSpan span : std::span(rows.spans, rows.count)) {
    for (const uint32_t id : std::span(rows.ids + span.start, span.size)) --document_counts[id];
  }
}

void CpuBackend::index_vocabulary(Vocabulary& vocabulary) {
  constexpr int64_t kPrefetchDistance = 32;
  constexpr int64_t kSlotsPerTask = 512 << 10;  // a huge page
  const VocabularyView view = vocabulary.view();
  const bool is_serial = pool_.get_thread_count() == 1 || vocabulary.size() <= kIdsPerTask;
  pool_.run_ranges(vocabulary.slots.size(), kSlotsPerTask, [&](int64_t begin, int64_t end, int) {
    prefault_pages(std::as_writable_bytes(std::span(view.slots + begin, view.slots + end)));
  });
  pool_.run_ranges(vocabulary.size(), kIdsPerTask, [&](int64_t begin, int64_t end, int) {
    for (int64_t id = begin; id < end; ++id) {
      hwy::Prefetch(view.slots +
                    view.get_home_slot(view.keys[std::min(id + kPrefetchDistance, end - 1)]));
      if (view.keys[id] == 0) continue;
      if (is_serial) {
        view.insert_unsynchronised(id);
        continue;
      }
      view.insert(id, [](uint32_t* slot, uint32_t value) {
        uint32_t empty = 0;
        const std::atomic_ref atomic_slot(*slot);
        return atomic_slot.load(std::memory_order_relaxed) == 0 &&
               atomic_slot.compare_exchange_strong(empty, value);
      });
    }
  });
}

}  // namespace nnsim::cpu
