// Samples the labels of a SampledStep: uniformly, or by locality-sensitive hashing.
#pragma once

#include "common/base/hash.h"
#include "common/ops/sampled_step.h"

namespace nnsim {

// SimHash: a row's bucket in a table is given by the signs of its projections on random planes. A
// bucket has a fixed number of entries, so that the result is independent of the insertion order.
struct LshTables {
  static constexpr int kTables = 2;
  static constexpr int kMaxBits = 16;
  static constexpr int kPlanes = kTables * kMaxBits;
  static constexpr int kBucketSize = 16;

  uint32_t* entries;  // each a label plus 1, or 0
  int bits;

  NN_HD int64_t size() const { return int64_t{kTables} * kBucketSize << bits; }
};

// Rows times planes. Each projection is compared with the plane's mean, since a component common to
// all rows would otherwise put them in a few buckets.
struct Projections {
  MatrixView values;
  float* means;

  NN_HD void compute_mean(int plane) const {
    const int64_t count = min<int64_t>(values.rows, 64);
    const int64_t spacing = values.rows / count;
    float sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += values.row(i * spacing)[plane];
    means[plane] = sum / static_cast<float>(count);
  }

  NN_HD uint32_t* get_bucket(LshTables tables, int64_t row, int table) const {
    int64_t code = table;
    for (int bit = 0; bit < tables.bits; ++bit) {
      const int plane = table * LshTables::kMaxBits + bit;
      code = 2 * code + (values.row(row)[plane] > means[plane] ? 1 : 0);
    }
    return tables.entries + code * LshTables::kBucketSize;
  }
};

// Clears the tables and inserts each label. On a collision, the highest seeded hash wins.
struct BuildLshTables {
  static constexpr int kLabelBits = 21;

  Projections labels;
  LshTables tables;
  uint64_t seed;

  // store_max(address, value) must store the maximum of *address and value.
  template <class StoreMax>
  NN_HD void insert_label(int64_t label, const StoreMax& store_max) const {
    for (int table = 0; table < LshTables::kTables; ++table) {
      const auto random_value = static_cast<uint32_t>(combine_hashes(seed + table, label) >> 32);
      store_max(labels.get_bucket(tables, label, table) + random_value % LshTables::kBucketSize,
                (random_value >> kLabelBits << kLabelBits) | static_cast<uint32_t>(label + 1));
    }
  }
  NN_HD static int32_t get_entry_label(uint32_t entry) {
    return static_cast<int32_t>(entry & ((1U << kLabelBits) - 1)) - 1;
  }
};
static_assert(kMaxLabels < 1 << BuildLshTables::kLabelBits);

// The slots hold the batch's targets, then uniform samples and then, if there are tables, one label
// from each bucket of each document. A duplicate label stays only in its first slot.
struct SampleLabels {
  RaggedView targets;
  int64_t positive_slot_count;
  int64_t uniform_slot_count;
  int64_t slot_count;
  Projections queries;
  LshTables tables;
  int32_t label_count;
  uint64_t seed;
  uint32_t generation;  // increases with each call, so that slot_by_label needs no clearing
  int32_t* labels;
  uint64_t* slot_by_label;

  NN_HD int32_t draw_candidate(int64_t slot) const {
    if (slot < positive_slot_count) return targets.values[targets.starts[0] + slot];
    const uint64_t random_value = combine_hashes(seed, slot) >> 32;
    const int64_t query = slot - positive_slot_count - uniform_slot_count;
    if (query < 0) return static_cast<int32_t>(random_value * label_count >> 32);
    const uint32_t* bucket = queries.get_bucket(tables, query / LshTables::kTables,
                                                static_cast<int>(query % LshTables::kTables));
    for (int i = 0; i < LshTables::kBucketSize; ++i) {
      const uint32_t entry = bucket[(random_value + i) % LshTables::kBucketSize];
      if (entry != 0) return BuildLshTables::get_entry_label(entry);
    }
    return kNoLabel;
  }
  NN_HD uint64_t make_slot_key(int64_t slot) const {
    return uint64_t{generation} << 32 | ~static_cast<uint32_t>(slot);
  }

  // Call this for every slot, with store_max as in BuildLshTables, and then remove_duplicate.
  template <class StoreMax>
  NN_HD void propose_label(int64_t slot, const StoreMax& store_max) const {
    labels[slot] = draw_candidate(slot);
    if (labels[slot] != kNoLabel) store_max(slot_by_label + labels[slot], make_slot_key(slot));
  }
  NN_HD void remove_duplicate(int64_t slot) const {
    if (labels[slot] != kNoLabel && slot_by_label[labels[slot]] != make_slot_key(slot))
      labels[slot] = kNoLabel;
  }
};

}  // namespace nnsim
