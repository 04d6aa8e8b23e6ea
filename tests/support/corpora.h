// Seeded corpora.
#pragma once

#include <string>
#include <vector>

#include "common/training/dataset.h"
#include "tests/support/backends.h"

namespace nnsim::test {

struct Example {
  std::vector<std::string> labels;
  std::string text;
};

// The result borrows the examples' strings.
inline Documents make_documents(std::span<const Example> examples) {
  Documents documents;
  for (const Example& example : examples) {
    documents.labels.append_range(example.labels);
    documents.add(example.text);
  }
  return documents;
}

// Each document has one word that identifies its topic, and noise_word_count random words.
inline std::vector<Example> make_topic_examples(int count, int topic_count, int noise_word_count,
                                                unsigned seed) {
  Random random(seed);
  std::vector<Example> examples(count);
  for (int i = 0; i < count; ++i) {
    const auto topic = static_cast<char>('a' + i % topic_count);
    examples[i] = {{std::string(1, topic)},
                   std::string(2, topic) + std::to_string(random.next_int(2))};
    for (int word = 0; word < noise_word_count; ++word)
      examples[i].text.append(" w").append(std::to_string(random.next_int(12)));
  }
  return examples;
}

// Yields the examples in batches of batch_size.
class ExampleSource final : public DocumentSource {
 public:
  explicit ExampleSource(std::span<const Example> examples, size_t batch_size = SIZE_MAX)
      : remaining_(examples), batch_size_(batch_size) {}

  bool read_batch(int64_t /*size_bytes*/, Documents& batch) override {
    batch = make_documents(remaining_.first(std::min(batch_size_, remaining_.size())));
    remaining_ = remaining_.subspan(batch.size());
    return batch.size() > 0;
  }
  double get_fraction_read() const override { return 0; }
  std::string get_name() const override { return "the test"; }

 private:
  std::span<const Example> remaining_;
  size_t batch_size_;
};

inline Dataset make_dataset(Backend& backend, ThreadPool& pool, std::span<const Example> examples,
                            const TrainingOptions& options = {}, size_t batch_size = SIZE_MAX) {
  ExampleSource source(examples, batch_size);
  const auto builder = create_dataset_builder(backend, pool, nullptr, options);
  for (Documents batch; source.read_batch(0, batch);) builder->add(batch);
  return builder->finish(source.get_name());
}

inline Dataset make_dataset(Backend& backend, ThreadPool& pool, const Documents& documents) {
  const auto builder = create_dataset_builder(backend, pool, documents.schema, {});
  builder->add(documents);
  return builder->finish("the test");
}

}  // namespace nnsim::test
