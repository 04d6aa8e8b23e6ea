#include "common/training/batches.h"

#include <utility>

namespace nnsim {

GatheredRows::GatheredRows(Memory& memory, Dataset& dataset, std::span<const int64_t> rows) {
  const RowsView all = dataset.rows.view();
  if (&dataset.rows.spans.get_memory() == &memory) {
    storage_.spans = Array<RowSpan>(memory, dataset.rows.gather_spans(rows));
    view_ = all.with_spans(storage_.spans.data(), storage_.spans.size());
    return;
  }
  for (const int64_t row : rows) storage_.append_row(all, row);
  storage_.move_to(memory);
  view_ = storage_.view();
}

Batches::Batches(Backend& backend, Dataset& dataset, std::span<const int64_t> rows,
                 int64_t batch_count, std::span<const int64_t> batch_numbers,
                 const Layer& first_layer)
    : targets_(backend.get_device_memory()) {
  std::vector<int64_t> gathered;
  for (const int64_t number : batch_numbers) {
    const int64_t first = get_partition_start(std::ssize(rows), batch_count, number);
    positions_[number] = {std::ssize(bounds_) - 1, first};
    gathered.insert(gathered.end(), rows.begin() + first,
                    rows.begin() + get_partition_start(std::ssize(rows), batch_count, number + 1));
    bounds_.push_back(std::ssize(gathered));
  }
  rows_.emplace(backend.get_device_memory(), dataset, gathered);
  RaggedArray targets = dataset.labels.gather(gathered);
  targets_.assign(targets);
  target_starts_ = std::move(targets.starts);
  index_ = first_layer.create_batch_index(backend, rows_->view(), bounds_);
}

Batches::Entry Batches::operator[](int64_t batch_number) const {
  const auto [index, first_row] = positions_.at(batch_number);
  const int64_t begin = bounds_[index];
  const int64_t end = bounds_[index + 1];
  return {{rows_->view().slice(begin, end), {}, index_.get(), index},
          targets_.view().slice(begin, end),
          target_starts_[end] - target_starts_[begin],
          first_row};
}

}  // namespace nnsim
