// Feature lookup and counting against a std::map, in vocabularies that real text seldom produces.
#include <algorithm>
#include <map>

#include "common/text/normalise.h"
#include "common/text/word_sample.h"
#include "tests/support/backends.h"

namespace nnsim::test {
namespace {

uint64_t hash_vocabulary_word(std::string word) {
  const int64_t size = std::ssize(word);
  word.append(sizeof(uint64_t), ' ');
  return hash_token(reinterpret_cast<const uint8_t*>(word.data()), size);
}

// Fills the vocabulary with unused_key_count keys, and then half of the words. For each word it
// also adds a key that differs in one low bit.
void check_counts(Backend& backend, ThreadPool& pool, int64_t unused_key_count, int word_count) {
  Random random(1);
  std::vector<uint64_t> keys;
  keys.reserve(unused_key_count);
  for (int64_t i = 0; i < unused_key_count; ++i)
    keys.push_back(make_key(mix_hash(i), FeatureKind::kCharNgram));
  std::map<std::string, uint32_t> id_by_word;
  for (int number = 0; number < word_count; ++number) {
    const std::string word = "w" + std::to_string(number);
    keys.push_back(hash_vocabulary_word(word) ^ uint64_t{4} << number % 30);
    if (number % 2 != 0) continue;
    id_by_word[word] = keys.size();
    keys.push_back(hash_vocabulary_word(word));
  }
  Vocabulary vocabulary(backend.get_device_memory());
  vocabulary.keys.assign(keys);
  vocabulary.reset_slots(std::ssize(keys) + 1);
  backend.get_feature_extractor().index_vocabulary(vocabulary);

  std::vector<std::string> texts(40);
  std::vector<std::map<uint32_t, int>> expected(texts.size());
  Documents documents;
  for (size_t document = 0; document < texts.size(); ++document) {
    for (int remaining = random.next_int(150); remaining > 0; --remaining) {
      const std::string word =
          "w" + std::to_string(random.next_int(1 + random.next_int(word_count)));
      texts[document] += word + ' ';
      if (id_by_word.contains(word)) ++expected[document][id_by_word[word]];
    }
    documents.add(texts[document]);
  }
  NormalisedText text;
  Normaliser(pool).normalise(documents, text);
  Rows rows(backend.get_device_memory());
  backend.get_feature_extractor().look_up_features(text.view(), false, vocabulary, rows);
  const std::vector<RowSpan> spans = rows.spans.download();
  const std::vector<uint32_t> ids = rows.ids.download();
  const std::vector<uint16_t> counts = rows.values.download();
  for (size_t document = 0; document < texts.size(); ++document) {
    std::map<uint32_t, int> actual;
    for (int32_t i = 0; i < spans[document].size; ++i)
      REQUIRE(
          actual.emplace(ids[spans[document].start + i], counts[spans[document].start + i]).second);
    REQUIRE(actual == expected[document]);
  }
}

NN_BACKEND_TEST(
    "words are found in a table that is nearly full, among keys that differ in one bit") {
  for (const int word_count : {1, 10, 42, 682}) check_counts(backend, pool, 0, word_count);
}

TEST_CASE("words are counted among more ids than a worker has counters") {
  run_on_cpu([](Backend& backend, ThreadPool& pool) {
    check_counts(backend, pool, (1 << 21) - 100, 400);
  });
}

TEST_CASE("a sample of words is the same when it is partitioned among threads") {
  Random random(2);
  WordSample serial;
  WordSample merged;
  for (int batch = 0; batch < 3; ++batch) {
    std::vector<WordSample> partitions(3);
    for (int document = 0; document < 2500; ++document) {
      std::string text;
      for (int remaining = random.next_int(300); remaining > 0; --remaining)
        text += " w" + std::to_string(random.next_int(1 + random.next_int(50000)));
      const uint64_t hash = combine_hashes(batch, document);
      serial.add(text, hash);
      partitions[random.next_int(1 + random.next_int(3))].add(text, hash);
    }
    for (const WordSample& partition : partitions) merged.add(partition);
  }
  CHECK(split_words(serial.get_frequent_words()).size() > 1000);
  CHECK(merged.get_frequent_words() == serial.get_frequent_words());
}

}  // namespace
}  // namespace nnsim::test
