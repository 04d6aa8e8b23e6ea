#pragma once

#include <functional>
#include <shared_mutex>

#include "common/backend/pending_backend.h"
#include "common/base/thread_pool.h"
#include "common/features/numeric_rows.h"
#include "common/training/near_duplicates.h"
#include "common/training/training_options.h"

namespace nnsim {

// Labelled documents as rows. The rows, the vocabulary and its counts are on a backend's device.
struct Dataset {
  explicit Dataset(Memory& memory) : vocabulary(memory), rows(memory) {}

  // Any rows after the documents' are label names and replay samples.
  int64_t get_document_count() const { return std::ssize(text_hashes); }
  int get_label_count() const { return static_cast<int>(label_names.size()); }
  // The labels of all documents, before the rows are shuffled.
  std::span<const int32_t> get_document_labels() const {
    return std::span(labels.values).first(labels.starts[get_document_count()]);
  }
  EncoderConfig make_encoder_config(int64_t feature_count, int64_t word_list_bytes) const;

  std::vector<std::string> label_names;  // the initial model's, then the others sorted
  RaggedArray labels;                    // of each row
  std::vector<uint64_t> text_hashes;     // of each document, after normalisation
  std::vector<int64_t> times;            // of each document, or empty
  // Of each document, the first one among its near-duplicates, and the first one with its value of
  // --group-column. The second is empty without that flag.
  std::vector<int32_t> duplicate_groups;
  std::vector<int32_t> user_groups;
  // Each spelling that became another, with that other.
  std::vector<std::pair<std::string, std::string>> merged_labels;
  int64_t text_bytes = 0;  // without white space
  std::string words;       // from WordSample
  InputSchema schema;
  NormalisationStats statistics;  // of dense rows
  bool use_char_ngrams = false;
  TurkishI turkish_i = TurkishI::kMerged;
  std::shared_ptr<const PatternTable> tag_table;
  Vocabulary vocabulary;
  Array<uint32_t> document_counts;  // of each feature
  Rows rows;
};

// Accumulates a Dataset. With an initial model, the dataset takes that model's labels and kinds of
// feature, and retains rare features too, since the model may know them.
class DatasetBuilder {
 public:
  // One of the threads that prepare documents, with a backend that no other thread uses meanwhile.
  struct Worker {
    int index;
    Backend& backend;
    ThreadPool& pool;
  };
  using Append = std::move_only_function<void()>;

  virtual ~DatasetBuilder() = default;

  // Does the per-document work, concurrently with other workers, and returns the step that appends
  // the documents to the dataset. Those steps must run one at a time, in the corpus's order, and
  // while `documents` is valid. Each document has a label.
  Append prepare(const Documents& documents, Worker worker);
  void add(const Documents& documents) { prepare(documents, {0, backend_.get(), pool_})(); }
  // After at least one document. Throws, with `name` as the file, if there is nothing to learn.
  // has_label_column is false if the labels can only be classes, as the names of directories are.
  Dataset finish(const std::string& name, bool has_label_column = false);

 protected:
  DatasetBuilder(PendingBackend backend, ThreadPool& pool, const TrainingOptions& options);

  virtual Append prepare_features(const Documents& documents, Worker worker) = 0;
  virtual void finish_features(const std::string& name) = 0;
  // Waits for the backend, and binds the dataset, which has no features yet, to its memory.
  void attach_backend();
  // Throws if no row has an entry.
  void require_entries(const std::string& name) const;
  void prune_vocabulary();

  PendingBackend backend_;
  ThreadPool& pool_;
  const TrainingOptions options_;
  Dataset dataset_{get_host_memory()};
  Array<Signature> signatures_;  // of each document

 private:
  RaggedArray encode_labels(const Documents& documents);

  std::vector<uint64_t> group_keys_;
  std::shared_mutex label_mutex_;
  LabelTable label_table_;  // its ids depend on timing, until finish() sorts them
};

// `schema` is null for text, which can be added while the backend starts.
std::unique_ptr<DatasetBuilder> create_dataset_builder(const PendingBackend& backend,
                                                       ThreadPool& pool, const InputSchema* schema,
                                                       const TrainingOptions& options,
                                                       int worker_count = 1);

}  // namespace nnsim
