#include "common/training/text_dataset.h"

#include <algorithm>
#include <deque>

#include "common/backend/shared_features.h"
#include "common/base/checksum.h"
#include "common/match/pattern_table.h"
#include "common/match/tagger.h"
#include "common/text/normalise.h"
#include "common/text/word_sample.h"
#include "common/training/checkpoint.h"
#include "common/training/recipe.h"

namespace nnsim {
namespace {

// Character n-grams help short documents, and only slow long ones down. The choice rests on a fixed
// amount of text, so it does not depend on the size of a batch.
constexpr int64_t kShortDocumentTokens = 40;
constexpr int64_t kLengthSampleBytes = int64_t{4} << 20;
// Beyond this much text, reading waits for the backend to start.
constexpr int64_t kMaxBufferedBytes = int64_t{1} << 30;

int64_t count_tokens(const uint8_t* bytes, int64_t begin, int64_t end) {
  int32_t token_count = 0;
  for (int64_t i = begin; i < end; ++i)
    token_count += is_token_edge(bytes[i], bytes[i - 1]) ? 1 : 0;
  return token_count;
}

// Hashes a text without its spaces, in which duplicates often differ. Adds the number of hashed
// bytes to size_bytes.
uint64_t hash_without_spaces(std::string_view text, int64_t& size_bytes) {
  constexpr size_t kBufferBytes = 1024;
  std::array<char, kBufferBytes> buffer;
  uint64_t hash = 0;
  while (!text.empty()) {
    size_t size = 0;
    while (size < kBufferBytes && !text.empty()) {
      const std::string_view part = text.substr(0, kBufferBytes - size);
      for (const char byte : part) {
        buffer[size] = byte;
        size += byte != ' ' ? 1 : 0;
      }
      text.remove_prefix(part.size());
    }
    if (size > 0)
      hash = compute_checksum(std::as_bytes(std::span(buffer).first(size))) + hash * kGolden64;
    size_bytes += static_cast<int64_t>(size);
  }
  return hash;
}

// On the host, each worker counts the features of its documents into one shared vocabulary. A GPU
// counts them when they are appended. Text is buffered until the features are chosen and the
// backend has started.
class TextDatasetBuilder final : public DatasetBuilder {
 public:
  TextDatasetBuilder(const PendingBackend& backend, ThreadPool& pool,
                     const TrainingOptions& options, int worker_count)
      : DatasetBuilder(backend, pool, options),
        workers_(worker_count),
        is_length_known_(options.initial_model != nullptr) {
    dataset_.tag_table =
        options.initial_model ? options.initial_model->encoder->tag_table : options.tag_table;
    dataset_.use_char_ngrams =
        is_length_known_ && options.initial_model->encoder->config.use_char_ngrams;
    dataset_.turkish_i = options.initial_model ? options.initial_model->encoder->config.turkish_i
                         : options.checkpoint  ? options.checkpoint->get_turkish_i()
                                               : TurkishI::kMerged;
    if (dataset_.tag_table && dataset_.tag_table->options.turkish_i != dataset_.turkish_i) {
      dataset_.tag_table = std::make_shared<PatternTable>(
          build_pattern_table(Array<char>(get_host_memory(), dataset_.tag_table->lines.download()),
                              {.turkish_i = dataset_.turkish_i}, "the lexicon"));
    }
    if (backend.is_ready() && &backend.get().get_device_memory() == &get_host_memory())
      shared_features_.emplace(dataset_.vocabulary, dataset_.rows,
                               backend.get().get_feature_extractor(), worker_count);
  }

 private:
  struct WorkerState {
    WorkerState(Worker worker, const Dataset& dataset)
        : normaliser(worker.pool, dataset.turkish_i),
          tagger(worker.backend, worker.pool, dataset.tag_table) {}

    Normaliser normaliser;
    Tagger tagger;
    WordSample word_sample;
    int64_t text_bytes = 0;
  };

  struct BufferedText {
    std::unique_ptr<NormalisedText> text;
    int64_t first_row;
  };

  Append prepare_features(const Documents& documents, Worker worker) override {
    std::unique_ptr<WorkerState>& state = workers_[worker.index];
    if (!state) state = std::make_unique<WorkerState>(worker, dataset_);
    std::unique_ptr<NormalisedText> text = take_text_buffer();
    state->normaliser.normalise(state->tagger.add_tags(documents), *text);
    const TextView view = text->view();
    std::vector<uint64_t> hashes(view.document_count);
    std::vector<Signature> signatures(view.document_count);
    for (int64_t i = 0; i < view.document_count; ++i) {
      const std::string_view document = view.get_document(i);
      hashes[i] = hash_without_spaces(document, state->text_bytes);
      signatures[i] = compute_text_signature(document);
      state->word_sample.add(document, hashes[i],
                             documents.threads.empty() ? ThreadKeys() : documents.threads[i]);
    }
    std::vector<RowSpan> spans;
    if (shared_features_ && is_length_known_) {
      spans.resize(view.document_count);
      worker.backend.get_feature_extractor().collect_shared_features(
          view, dataset_.use_char_ngrams, *shared_features_, spans.data());
      return_text_buffer(std::move(text));
    }
    return [this, &documents, hashes = std::move(hashes), signatures = std::move(signatures),
            spans = std::move(spans), text = std::move(text)] mutable {
      if (!documents.times.empty()) {
        dataset_.times.resize(dataset_.get_document_count());
        dataset_.times.append_range(documents.times);
      }
      dataset_.text_hashes.append_range(hashes);
      signatures_.append(signatures);
      if (text) return append_text(std::move(text));
      dataset_.rows.spans.append(spans);
    };
  }

  // Appends rows whose features have not been counted.
  void append_text(std::unique_ptr<NormalisedText> text) {
    const TextView view = text->view();
    const int64_t first_row = dataset_.rows.spans.size();
    buffered_.push_back({std::move(text), first_row});
    if (shared_features_) dataset_.rows.spans.resize(first_row + view.document_count);
    if (!is_length_known_) {
      const int64_t count = view.count_documents_within(kLengthSampleBytes - sampled_bytes_);
      sampled_documents_ += count;
      sampled_tokens_ += count_tokens(view.bytes, view.starts[0], view.starts[count]);
      sampled_bytes_ += view.starts[count] - view.starts[0];
      if (sampled_bytes_ >= kLengthSampleBytes) choose_features();
    }
    // The host's backend waits until finish_features, when its threads have the cores to
    // themselves.
    buffered_bytes_ += view.size_bytes;
    if (is_length_known_ && !shared_features_ &&
        (backend_.is_ready() || buffered_bytes_ > kMaxBufferedBytes))
      collect_buffered_text();
  }

  void choose_features() {
    if (is_length_known_) return;
    dataset_.use_char_ngrams = sampled_tokens_ < kShortDocumentTokens * sampled_documents_;
    is_length_known_ = true;
  }

  void collect_buffered_text() {
    if (!shared_features_ && !std::exchange(is_attached_, true)) attach_backend();
    FeatureExtractor& extractor = backend_.get().get_feature_extractor();
    for (auto& [text, first_row] : std::exchange(buffered_, {})) {
      if (shared_features_) {
        extractor.collect_shared_features(text->view(), dataset_.use_char_ngrams, *shared_features_,
                                          dataset_.rows.spans.data() + first_row);
      } else {
        extractor.collect_features(text->view(), dataset_.use_char_ngrams, dataset_.vocabulary,
                                   dataset_.rows);
      }
      return_text_buffer(std::move(text));
    }
  }

  void finish_features(const std::string& name) override {
    choose_features();
    collect_buffered_text();
    if (shared_features_) shared_features_->finish();
    require_entries(name);
    const int label_count = dataset_.get_label_count();
    if (label_count <= kMaxDenseHeadLabels || !uses_sampled_head(options_, label_count))
      add_label_names();
    spare_texts_.clear();
    if (!dataset_.times.empty()) dataset_.times.resize(dataset_.get_document_count());
    WordSample word_sample;
    for (const std::unique_ptr<WorkerState>& worker : std::exchange(workers_, {})) {
      if (!worker) continue;
      dataset_.text_bytes += worker->text_bytes;
      word_sample.add(worker->word_sample);
    }
    dataset_.words = word_sample.get_frequent_words();
    prune_vocabulary();
  }

  // Buffers are reused, because allocating pinned memory is slow.
  std::unique_ptr<NormalisedText> take_text_buffer() {
    const std::lock_guard lock(spare_mutex_);
    if (spare_texts_.empty())
      return std::make_unique<NormalisedText>(
          backend_.is_ready() ? backend_.get().get_pinned_memory() : get_host_memory());
    std::unique_ptr<NormalisedText> text = std::move(spare_texts_.back());
    spare_texts_.pop_back();
    return text;
  }

  void return_text_buffer(std::unique_ptr<NormalisedText> text) {
    // A buffer from before the backend's start is not pinned.
    if (&text->get_memory() != &backend_.get().get_pinned_memory()) return;
    const std::lock_guard lock(spare_mutex_);
    spare_texts_.push_back(std::move(text));
  }

  // Each new label's name, such as "card_lost", becomes a document of that label. That helps labels
  // with few documents.
  void add_label_names() {
    std::deque<std::string> texts;
    Documents names;
    for (int32_t label = options_.initial_model ? options_.initial_model->get_label_count() : 0;
         label < dataset_.get_label_count(); ++label) {
      std::string& text = texts.emplace_back(dataset_.label_names[label]);
      const auto is_letter = [](uint8_t byte) { return byte >= 0x80 || std::isalpha(byte) != 0; };
      if (std::ranges::count_if(text, is_letter) < 2) continue;
      std::ranges::replace_if(text, [](uint8_t byte) { return std::ispunct(byte) != 0; }, ' ');
      names.add(text);
      dataset_.labels.add(std::array{label});
    }
    if (names.size() == 0) return;
    const std::unique_ptr<NormalisedText> text = take_text_buffer();
    Normaliser(pool_, dataset_.turkish_i).normalise(names, *text);
    backend_.get().get_feature_extractor().collect_features(text->view(), dataset_.use_char_ngrams,
                                                            dataset_.vocabulary, dataset_.rows);
  }

  std::vector<std::unique_ptr<WorkerState>> workers_;
  std::optional<SharedFeatures> shared_features_;  // set if the dataset is on the host
  std::mutex spare_mutex_;
  std::vector<std::unique_ptr<NormalisedText>> spare_texts_;
  std::vector<BufferedText> buffered_;
  std::atomic<bool> is_length_known_;  // if true, dataset_.use_char_ngrams is final
  bool is_attached_ = false;
  int64_t buffered_bytes_ = 0;  // since the start
  int64_t sampled_bytes_ = 0;
  int64_t sampled_documents_ = 0;
  int64_t sampled_tokens_ = 0;
};

}  // namespace

std::unique_ptr<DatasetBuilder> create_text_dataset_builder(const PendingBackend& backend,
                                                            ThreadPool& pool,
                                                            const TrainingOptions& options,
                                                            int worker_count) {
  return std::make_unique<TextDatasetBuilder>(backend, pool, options, worker_count);
}

}  // namespace nnsim
