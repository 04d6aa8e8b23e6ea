#include "common/training/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "common/base/checksum.h"
#include "common/base/error.h"
#include "common/match/pattern_table.h"
#include "common/training/label_set.h"
#include "common/training/text_dataset.h"

namespace nnsim {
namespace {

class NumericDatasetBuilder final : public DatasetBuilder {
 public:
  NumericDatasetBuilder(const PendingBackend& backend, ThreadPool& pool, const InputSchema& schema,
                        const TrainingOptions& options)
      : DatasetBuilder(backend, pool, options),
        collector_(options.initial_model ? options.initial_model->get_schema() : schema,
                   options.initial_model != nullptr) {
    attach_backend();
    dataset_.schema = collector_.get_schema();
    if (options.tag_table)
      throw Error("--lexicon finds words, and the corpus is not text", "Leave it out.");
  }

 private:
  // The collector's floating-point sums depend on the order of the rows, so it runs when appending.
  Append prepare_features(const Documents& documents, Worker /*worker*/) override {
    std::vector<uint64_t> hashes;
    std::vector<Signature> signatures;
    int64_t size_bytes = 0;
    for (const std::string_view row : documents.numeric_rows) {
      hashes.push_back(compute_checksum(std::as_bytes(std::span(row))));
      signatures.push_back(compute_numeric_signature(row, *documents.schema));
      size_bytes += std::ssize(row);
    }
    return [this, &documents, size_bytes, hashes = std::move(hashes),
            signatures = std::move(signatures)] {
      signatures_.append(signatures);
      collector_.add(documents, dataset_.rows);
      dataset_.text_hashes.append_range(hashes);
      dataset_.text_bytes += size_bytes;
    };
  }

  void finish_features(const std::string& name) override {
    collector_.finish(dataset_.vocabulary, dataset_.rows);
    dataset_.schema = collector_.get_schema();
    dataset_.statistics = collector_.compute_statistics();
    if (dataset_.schema.is_dense()) return;
    require_entries(name);
    prune_vocabulary();
  }

  NumericRowCollector collector_;
};

}  // namespace

EncoderConfig Dataset::make_encoder_config(int64_t feature_count, int64_t word_list_bytes) const {
  return {schema,          static_cast<int>(feature_count),         use_char_ngrams,
          word_list_bytes, tag_table ? tag_table->lines.size() : 0, turkish_i};
}

DatasetBuilder::DatasetBuilder(PendingBackend backend, ThreadPool& pool,
                               const TrainingOptions& options)
    : backend_(std::move(backend)), pool_(pool), options_(options) {
  if (!options.initial_model) return;
  for (const std::string& label : options.initial_model->labels) label_table_.get_or_add(label);
}

void DatasetBuilder::attach_backend() {
  Memory& memory = backend_.get().get_device_memory();
  dataset_.vocabulary = Vocabulary(memory);
  dataset_.rows = Rows(memory);
}

// Only the labels that are new need the exclusive lock. A row's ids are not sorted.
RaggedArray DatasetBuilder::encode_labels(const Documents& documents) {
  RaggedArray labels;
  std::shared_lock read_lock(label_mutex_);
  const int32_t known_count = label_table_.size();
  LabelTable extension(&label_table_);
  extension.encode_labels(documents, labels);
  read_lock.unlock();
  if (extension.get_names().empty()) return labels;
  std::vector<int32_t> new_ids;
  {
    const std::lock_guard write_lock(label_mutex_);
    for (const std::string& name : extension.get_names())
      new_ids.push_back(label_table_.get_or_add(name));
  }
  for (int32_t& id : labels.values) id = id < known_count ? id : new_ids[id - known_count];
  return labels;
}

DatasetBuilder::Append DatasetBuilder::prepare(const Documents& documents, Worker worker) {
  return [this, &documents, added = encode_labels(documents),
          append_features = prepare_features(documents, worker)] mutable {
    RaggedArray& labels = dataset_.labels;
    for (const int64_t start : std::span(added.starts).subspan(1))
      labels.starts.push_back(std::ssize(labels.values) + start);
    labels.values.append_range(added.values);
    if (labels.size() > std::numeric_limits<int32_t>::max() - kMaxLabels)
      throw Error("the corpus has more than 2^31 documents", "Train on a sample of it.");
    group_keys_.append_range(documents.groups);
    append_features();
  };
}

void DatasetBuilder::require_entries(const std::string& name) const {
  if (dataset_.rows.get_entry_count() > 0) return;
  throw InputError({name}, "no document has any text", "Put each document's text by its label.");
}

void DatasetBuilder::prune_vocabulary() {
  // This bounds the first layer at 256 MB in training for 64 units. The rarest features are
  // dropped.
  constexpr int64_t kMaxFeatures = int64_t{1} << 21;
  dataset_.document_counts = backend_.get().get_feature_extractor().prune_vocabulary(
      dataset_.vocabulary, dataset_.rows, kMaxFeatures, options_.initial_model != nullptr);
}

Dataset DatasetBuilder::finish(const std::string& name, bool has_label_column) {
  finalise_labels(label_table_.get_names(), options_, dataset_);
  validate_classes(dataset_, options_, name, has_label_column);
  finish_features(name);
  dataset_.duplicate_groups =
      group_near_duplicates(dataset_.text_hashes, {signatures_.data(), dataset_.text_hashes.size()},
                            dataset_.schema, pool_);
  signatures_ = Array<Signature>();
  dataset_.user_groups = group_equal_keys(group_keys_);
  return std::move(dataset_);
}

std::unique_ptr<DatasetBuilder> create_dataset_builder(const PendingBackend& backend,
                                                       ThreadPool& pool, const InputSchema* schema,
                                                       const TrainingOptions& options,
                                                       int worker_count) {
  if (schema == nullptr) return create_text_dataset_builder(backend, pool, options, worker_count);
  return std::make_unique<NumericDatasetBuilder>(backend, pool, *schema, options);
}

}  // namespace nnsim
