// Unicode normalisation for the tokeniser. Saved models depend on its rules.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/documents.h"
#include "common/base/memory.h"
#include "common/base/thread_pool.h"
#include "common/ops/tokenise.h"
#include "common/text/offset_map.h"
#include "common/text/turkish_i.h"

namespace nnsim {

// Appends valid UTF-8 in NFKC with case folding. Curly quotes and dashes become ASCII, white space
// and controls become ' ', and spaces are put around each non-ASCII character that is a token by
// itself: punctuation, symbols, and the characters of scripts that are written without spaces.
// offset_map records which bytes of `text` each new byte of `out` came from.
void append_normalised(std::string_view text, std::string& out, OffsetMap* offset_map = nullptr,
                       TurkishI turkish_i = TurkishI::kMerged);

// The last two modes are for matching, and enclose a single-character token in marks, not spaces.
enum class NormalisationMode { kFeatures, kAnyCase, kExactCase };

// Normalises one or more leading clusters of `text`, and returns the number of bytes consumed.
size_t append_clusters(std::string_view text, NormalisationMode mode, bool one_cluster,
                       std::string& out, TurkishI turkish_i = TurkishI::kMerged);

// Appends a token for each feature of a document's fields. offset_map maps it to its value in
// `fields`.
void append_fields(std::string_view fields, std::string& out, OffsetMap* offset_map = nullptr,
                   TurkishI turkish_i = TurkishI::kMerged);

// Returns the name and separator, such as "from=", of the line that contains `value`.
std::string_view get_field_prefix(std::string_view fields, ByteRange value);

// A batch of normalised documents.
class NormalisedText {
 public:
  explicit NormalisedText(Memory& host_memory = get_host_memory()) : bytes_(host_memory) {}

  const Memory& get_memory() const { return bytes_.get_memory(); }
  TextView view() const {
    return {bytes_.data(), starts_.data(), starts_.size() - 1, bytes_.size()};
  }

 private:
  friend class Normaliser;

  Array<uint8_t> bytes_;
  Array<int64_t> starts_;
};

class Normaliser {
 public:
  explicit Normaliser(ThreadPool& pool, TurkishI turkish_i = TurkishI::kMerged)
      : pool_(pool), turkish_i_(turkish_i) {}

  // `out` is on the host.
  void normalise(const Documents& documents, NormalisedText& out);

 private:
  struct alignas(64) Partition {
    int64_t first_document = 0;
    int64_t offset_bytes = 0;
    std::string bytes;
  };

  ThreadPool& pool_;
  TurkishI turkish_i_;
  std::vector<Partition> partitions_;
};

}  // namespace nnsim
