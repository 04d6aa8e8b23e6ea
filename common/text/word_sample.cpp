#include "common/text/word_sample.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "common/ops/tokenise.h"

namespace nnsim {
namespace {

constexpr size_t kSampleBytes = 1 << 20;
constexpr size_t kBytesPerDocument = 1 << 10;
constexpr size_t kMaxWordBytes = 40;
constexpr size_t kMaxWords = 1 << 14;

struct WordEntry {
  uint64_t key = 0;
  uint32_t offset = 0;
  uint32_t last_thread = 0;  // from 1
  uint32_t thread_count = 0;
  uint32_t size_bytes = 0;
};

// Open addressing at a load factor of at most 1/2.
class WordCounts {
 public:
  WordEntry& operator[](uint64_t key) {
    if (2 * words_.size() >= slots_.size()) {
      slots_.assign(std::max<size_t>(4 * slots_.size(), 1 << 12), 0);
      for (size_t i = 0; i < words_.size(); ++i) find_slot(words_[i].key) = i + 1;
    }
    uint32_t& slot = find_slot(key);
    if (slot == 0) {
      words_.push_back({key});
      slot = words_.size();
    }
    return words_[slot - 1];
  }

  std::vector<WordEntry> release_entries() { return std::move(words_); }

 private:
  uint32_t& find_slot(uint64_t key) {
    for (size_t slot = key >> 32;; ++slot) {
      uint32_t& entry = slots_[slot & (slots_.size() - 1)];
      if (entry == 0 || words_[entry - 1].key == key) return entry;
    }
  }

  std::vector<WordEntry> words_;
  std::vector<uint32_t> slots_;
};

}  // namespace

void WordSample::add(std::string_view text, uint64_t hash, ThreadKeys thread) {
  if ((hash & mask_) != 0) return;
  // Copies only the words, with one space after each.
  std::array<char, kBytesPerDocument> words;
  size_t size = 0;
  bool after_word = false;
  for (size_t offset = 0; offset < text.size() && size < words.size(); ++offset) {
    const bool in_word = is_word_byte(text[offset]);
    words[size] = in_word ? text[offset] : ' ';
    size += (in_word | std::exchange(after_word, in_word)) ? 1 : 0;
  }
  append(truncate_word_list({words.data(), size}, kBytesPerDocument), hash, thread);
}

void WordSample::add(const WordSample& partition) {
  if (partition.mask_ > mask_) subsample(partition.mask_);
  size_t offset = 1;
  for (const Sample& document : partition.documents_) {
    if ((document.hash & mask_) == 0)
      append(std::string_view(partition.text_).substr(offset, document.size_bytes), document.hash,
             document.thread);
    offset += document.size_bytes;
  }
}

void WordSample::append(std::string_view words, uint64_t hash, ThreadKeys thread) {
  text_ += words;
  documents_.push_back({hash, thread, words.size()});
  while (text_.size() > kSampleBytes && mask_ != UINT64_MAX) subsample(2 * mask_ + 1);
}

void WordSample::subsample(uint64_t mask) {
  WordSample subset;
  subset.mask_ = mask;
  subset.add(*this);
  *this = std::move(subset);
}

// Returns the same number for the documents that are connected by a hash or by a thread key.
std::vector<uint32_t> WordSample::find_threads() const {
  std::vector<uint32_t> parents(documents_.size());
  std::ranges::iota(parents, 0U);
  const auto find_root = [&](uint32_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
  };
  std::unordered_map<uint64_t, uint32_t> first_by_key;
  for (uint32_t index = 0; index < parents.size(); ++index) {
    const Sample& document = documents_[index];
    for (const uint64_t key : {document.hash, document.thread[0], document.thread[1]}) {
      if (key == 0) continue;
      const uint32_t other_root = find_root(first_by_key.try_emplace(key, index).first->second);
      parents[find_root(index)] = other_root;
    }
  }
  for (uint32_t index = 0; index < parents.size(); ++index) parents[index] = find_root(index);
  return parents;
}

std::string WordSample::get_frequent_words() const {
  const std::string padded_text = text_ + std::string(sizeof(uint64_t), ' ');  // for hash_token
  const auto* bytes = reinterpret_cast<const uint8_t*>(padded_text.data());
  WordCounts counts;
  std::vector<std::tuple<uint32_t, uint32_t, uint32_t>> ranges;  // thread from 1, begin and end
  for (uint32_t offset = 1; const uint32_t thread : find_threads()) {
    const uint32_t begin = std::exchange(offset, offset + documents_[ranges.size()].size_bytes);
    ranges.emplace_back(thread + 1, begin, offset);
  }
  std::ranges::sort(ranges);
  for (auto [thread, offset, end] : ranges) {
    for (; offset < end; ++offset) {
      const uint32_t first = offset;
      while (is_word_byte(bytes[offset])) ++offset;
      // Numbers and header fields are uninformative, and may be private.
      if (offset - first > kMaxWordBytes || bytes[first] <= '9' || bytes[first] == kFieldMark)
        continue;
      WordEntry& word = counts[hash_token(bytes + first, offset - first)];
      if (word.last_thread != thread)
        word = {word.key, first, thread, word.thread_count + 1, offset - first};
    }
  }
  std::vector<WordEntry> frequent = counts.release_entries();
  std::erase_if(frequent,
                [](const WordEntry& word) { return word.thread_count < kMinThreadCount; });
  std::ranges::sort(frequent, std::greater(),
                    [](const WordEntry& word) { return std::tuple(word.thread_count, word.key); });
  frequent.resize(std::min(frequent.size(), kMaxWords));
  std::string list;
  for (const WordEntry& word : frequent) list.append(text_, word.offset, word.size_bytes) += ' ';
  return list;
}

std::string_view truncate_word_list(std::string_view words, int64_t size_bytes) {
  return words.substr(0, words.substr(0, size_bytes).rfind(' ') + 1);
}

std::vector<std::string_view> split_words(std::string_view words) {
  std::vector<std::string_view> split;
  for (size_t end = 0; (end = words.find(' ')) != std::string_view::npos;
       words.remove_prefix(end + 1)) {
    split.push_back(words.substr(0, end));
  }
  return split;
}

}  // namespace nnsim
