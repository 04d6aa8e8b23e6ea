// A dataset's rows in batches on the device that trains.
#pragma once

#include <unordered_map>

#include "common/training/dataset.h"

namespace nnsim {

// Some rows of a dataset in a given order. If the dataset is on the host and `memory` is not, their
// contents are copied. They are valid while this object and the dataset exist.
class GatheredRows {
 public:
  GatheredRows(Memory& memory, Dataset& dataset, std::span<const int64_t> rows);

  RowsView view() const { return view_; }

 private:
  Rows storage_{get_host_memory()};
  RowsView view_{};
};

// Some of the batch_count equal batches into which `rows` is partitioned.
class Batches {
 public:
  struct Entry {
    Batch batch;
    RaggedView targets;
    int64_t target_count;
    int64_t first_row;  // the batch's position in `rows`
  };

  Batches(Backend& backend, Dataset& dataset, std::span<const int64_t> rows, int64_t batch_count,
          std::span<const int64_t> batch_numbers, const Layer& first_layer);

  bool contains(int64_t batch_number) const { return positions_.contains(batch_number); }
  Entry operator[](int64_t batch_number) const;

 private:
  struct Position {
    int64_t index;  // into bounds_
    int64_t first_row;
  };

  std::unordered_map<int64_t, Position> positions_;
  std::vector<int64_t> bounds_ = {0};
  std::optional<GatheredRows> rows_;
  DeviceRaggedArray targets_;
  std::vector<int64_t> target_starts_;
  std::unique_ptr<BatchIndex> index_;
};

}  // namespace nnsim
