// A corpus's frequent words. They come from a text sample, since the vocabulary has only hashes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/documents.h"

namespace nnsim {

// Samples documents by hash, so the result is independent of their order and batching.
class WordSample {
 public:
  // A word of fewer threads may be confidential.
  static constexpr int kMinThreadCount = 5;

  // `text` is a normalised document.
  void add(std::string_view text, uint64_t hash, ThreadKeys thread = {});
  // Merges the sample of other documents.
  void add(const WordSample& partition);
  // Returns the words of at least kMinThreadCount sampled threads, most frequent first, each before
  // a space. A document that is not mail is one thread with its copies.
  std::string get_frequent_words() const;

 private:
  struct Sample {
    uint64_t hash;
    ThreadKeys thread;
    size_t size_bytes;
  };

  void append(std::string_view words, uint64_t hash, ThreadKeys thread);
  std::vector<uint32_t> find_threads() const;
  void subsample(uint64_t mask);

  std::string text_ = " ";
  std::vector<Sample> documents_;
  uint64_t mask_ = 0;  // a document is sampled if hash & mask_ is 0
};

// Returns the longest prefix of whole words that fits in size_bytes.
std::string_view truncate_word_list(std::string_view words, int64_t size_bytes);
std::vector<std::string_view> split_words(std::string_view words);

}  // namespace nnsim
