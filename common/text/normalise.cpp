#include "common/text/normalise.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cstring>

namespace nnsim {
namespace {

using CodePoint = utf8proc_int32_t;

// As in Unicode's stream-safe format. Reordering a longer run of marks would take quadratic time.
constexpr int kMaxMarks = 30;
constexpr int kMaxDecomposition = 18;
using CodePoints = std::array<CodePoint, size_t{kMaxMarks + 1} * kMaxDecomposition>;

utf8proc_option_t get_utf8proc_options(NormalisationMode mode) {
  return static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE |
      (mode == NormalisationMode::kExactCase ? 0 : UTF8PROC_CASEFOLD));
}

constexpr std::string_view kFieldSeparators = ":=";

struct Range {
  CodePoint first, last;
};

constexpr Range kUnspacedScripts[] = {
    {0x0E00, 0x109F},    // Thai, Lao, Tibetan, Myanmar
    {0x1780, 0x17FF},    // Khmer
    {0x3005, 0x30FF},    // iteration marks, hiragana, katakana
    {0x31F0, 0x31FF},    // small katakana
    {0x3400, 0x9FFF},    // Han
    {0xF900, 0xFAFF},    // compatibility Han
    {0x20000, 0x3FFFF},  // rare Han
};

char fold_ascii(uint8_t byte) {
  const uint8_t lower = static_cast<uint8_t>(byte - 'A') < 26 ? byte + 32 : byte;
  return static_cast<char>(byte < ' ' || byte == 0x7F ? ' ' : lower);
}

void append_ascii(std::string_view text, std::string& out) {
  out.append(text);
  char* appended = out.data() + out.size() - text.size();
  for (size_t i = 0; i < text.size(); ++i) appended[i] = fold_ascii(appended[i]);
}

size_t count_ascii_prefix(std::string_view text) {
  size_t size = 0;
  for (uint64_t chunk = 0; size + 8 <= text.size(); size += 8) {
    std::memcpy(&chunk, text.data() + size, 8);
    if ((chunk & 0x8080808080808080) != 0) break;
  }
  while (size < text.size() && static_cast<uint8_t>(text[size]) < 0x80) ++size;
  return size;
}

bool is_mark(utf8proc_category_t category) {
  return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
}

// Reverts the typographic dashes and quotes that word processors and phones substitute.
CodePoint map_typography(CodePoint code) {
  if ((code >= 0x2010 && code <= 0x2015) || code == 0x2212) return '-';
  if (code >= 0x2018 && code <= 0x201F) return code < 0x201C ? '\'' : '"';
  return code;
}

void append_folded(CodePoint code, NormalisationMode mode, std::string& out) {
  code = map_typography(code);
  const utf8proc_category_t category = utf8proc_category(code);
  if (code < 0x80) {
    const bool keeps_case = mode == NormalisationMode::kExactCase && code >= 'A' && code <= 'Z';
    out += keeps_case ? static_cast<char>(code) : fold_ascii(code);
  } else if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CC) {
    out += ' ';
  } else {
    const bool in_word = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO &&
                         std::ranges::none_of(kUnspacedScripts, [code](Range script) {
                           return code >= script.first && code <= script.last;
                         });
    std::array<utf8proc_uint8_t, 4> encoded{};
    const utf8proc_ssize_t size = utf8proc_encode_char(code, encoded.data());
    if (!in_word) out += mode == NormalisationMode::kFeatures ? ' ' : char{kCharacterStartMark};
    out.append(reinterpret_cast<const char*>(encoded.data()), size);
    if (!in_word) out += mode == NormalisationMode::kFeatures ? ' ' : char{kCharacterEndMark};
  }
}

// A cluster is a base character and at most kMaxMarks characters that may combine with it.
std::span<const CodePoint> normalise_cluster(std::string_view cluster, NormalisationMode mode,
                                             CodePoints& codes) {
  const utf8proc_option_t options = get_utf8proc_options(mode);
  const utf8proc_ssize_t size =
      utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(cluster.data()),
                         std::ssize(cluster), codes.data(), std::ssize(codes), options);
  assert(size >= 0 && size <= std::ssize(codes));
  return {codes.data(), static_cast<size_t>(utf8proc_normalize_utf32(codes.data(), size, options))};
}

void append_cluster(std::string_view cluster, NormalisationMode mode, TurkishI turkish_i,
                    std::string& out) {
  constexpr CodePoint kDotlessI = 0x131;
  constexpr CodePoint kDotAbove = 0x307;
  const bool merges_i = turkish_i == TurkishI::kMerged && mode != NormalisationMode::kExactCase;
  CodePoints codes;
  CodePoint previous = 0;
  for (CodePoint code : normalise_cluster(cluster, mode, codes)) {
    if (merges_i && code == kDotlessI) code = 'i';
    if (!merges_i || code != kDotAbove || previous != 'i') append_folded(code, mode, out);
    previous = code;
  }
}

// The normalised form of one isolated character, which suffices for most text. It is packed into
// one integer, so that it stays in a register.
class Folding {
 public:
  enum Kind : uint8_t { kUnknown, kShort, kLong, kJoinsPrevious, kTurkishI };
  static constexpr size_t kMaxBytes = 6;

  Folding() = default;
  explicit Folding(Kind kind, std::string_view bytes = {}) {
    bytes.copy(reinterpret_cast<char*>(&bits_), kMaxBytes);
    bits_ |= uint64_t{kind} << 48 | bytes.size() << 56;
  }

  bool is_short(TurkishI turkish_i) const {
    return get_kind() == kShort || (get_kind() == kTurkishI && turkish_i == TurkishI::kMerged);
  }
  Kind get_kind() const { return static_cast<Kind>(bits_ >> 48 & 0xFF); }
  // These two require kShort, or kTurkishI, which is short only under TurkishI::kMerged.
  size_t size() const { return bits_ >> 56; }
  const char* data() const { return reinterpret_cast<const char*>(&bits_); }

 private:
  uint64_t bits_ = 0;
};

[[gnu::cold]] Folding compute_folding(std::string_view character, NormalisationMode mode) {
  CodePoints codes;
  const std::span<const CodePoint> folded = normalise_cluster(character, mode, codes);
  // An ignorable character folds to nothing, and Hangul's vowels and finals compose like marks.
  if (folded.empty() || is_mark(utf8proc_category(folded[0])) ||
      (folded[0] >= 0x1160 && folded[0] <= 0x11FF)) {
    return Folding(Folding::kJoinsPrevious);
  }
  std::string bytes;
  append_cluster(character, mode, TurkishI::kMerged, bytes);
  std::string distinct_bytes;
  append_cluster(character, mode, TurkishI::kDistinct, distinct_bytes);
  if (bytes != distinct_bytes) return Folding(Folding::kTurkishI, bytes);
  return bytes.size() > Folding::kMaxBytes ? Folding(Folding::kLong)
                                           : Folding(Folding::kShort, bytes);
}

struct Character {
  size_t size_bytes;
  Folding folding;
};

// Decodes a character and looks up its folding, which is cached since utf8proc is slow to compute
// it. The text is valid UTF-8; a library call to decode it would dominate the time.
[[gnu::always_inline]] inline Character decode_character(const char* text, NormalisationMode mode) {
  static std::array<std::array<std::atomic<Folding>, 0x110000>, 3> cache_by_mode;
  uint32_t code = static_cast<uint8_t>(text[0]);
  size_t size = 1;
  const auto decode = [&](size_t bytes) {
    for (code &= 0x7F >> bytes; size < bytes; ++size) code = code << 6 | (text[size] & 0x3F);
  };
  if (code >= 0x80) code < 0xE0 ? decode(2) : code < 0xF0 ? decode(3) : decode(4);
  std::atomic<Folding>& cached = cache_by_mode[static_cast<size_t>(mode)].at(code);
  Folding folding = cached.load(std::memory_order_relaxed);
  if (folding.get_kind() == Folding::kUnknown) {
    folding = compute_folding({text, size}, mode);
    cached.store(folding, std::memory_order_relaxed);
  }
  return {size, folding};
}

// Normalises leading characters that combine with no neighbour, and returns the bytes consumed. It
// stops at a long ASCII run, for which the caller has vectorised code.
size_t append_isolated_characters(std::string_view text, NormalisationMode mode, TurkishI turkish_i,
                                  std::string& out) {
  constexpr size_t kMaxAsciiRun = 16;
  std::array<char, 512> folded;
  size_t size = 0;
  size_t consumed = 0;
  // The same two sizes without the last character, with which the next may combine.
  size_t committed_size = 0;
  size_t committed_consumed = 0;
  for (size_t ascii = 0; ascii < kMaxAsciiRun && size + sizeof(Folding) <= folded.size();) {
    const Character next =
        consumed < text.size() ? decode_character(&text[consumed], mode) : Character{};
    if (next.folding.get_kind() == Folding::kJoinsPrevious) break;
    committed_size = size;
    committed_consumed = consumed;
    if (!next.folding.is_short(turkish_i)) break;
    std::memcpy(&folded[size], next.folding.data(), sizeof(Folding));
    size += next.folding.size();
    consumed += next.size_bytes;
    ascii = next.size_bytes == 1 ? ascii + 1 : 0;
  }
  assert(consumed <= text.size());
  out.append(folded.data(), committed_size);
  return committed_consumed;
}

size_t append_first_cluster(std::string_view text, NormalisationMode mode, TurkishI turkish_i,
                            std::string& out) {
  const Character base = decode_character(text.data(), mode);
  size_t size = base.size_bytes;
  for (int marks = 0; marks < kMaxMarks && size < text.size(); ++marks) {
    const Character next = decode_character(&text[size], mode);
    if (next.folding.get_kind() != Folding::kJoinsPrevious) break;
    size += next.size_bytes;
  }
  if (size == base.size_bytes && base.folding.is_short(turkish_i)) {
    out.append(base.folding.data(), base.folding.size());
  } else {
    append_cluster(text.substr(0, size), mode, turkish_i, out);
  }
  return size;
}

}  // namespace

size_t append_clusters(std::string_view text, NormalisationMode mode, bool one_cluster,
                       std::string& out, TurkishI turkish_i) {
  const size_t consumed = one_cluster ? 0 : append_isolated_characters(text, mode, turkish_i, out);
  return consumed > 0 ? consumed : append_first_cluster(text, mode, turkish_i, out);
}

void append_normalised(std::string_view text, std::string& out, OffsetMap* offset_map,
                       TurkishI turkish_i) {
  const int64_t text_bytes = std::ssize(text);
  const auto advance = [&](int64_t size, bool bytewise) {
    if (offset_map != nullptr) {
      const int64_t begin = text_bytes - std::ssize(text);
      offset_map->add(std::ssize(out), {begin, begin + size}, bytewise);
    }
    text.remove_prefix(size);
  };
  while (!text.empty()) {
    const size_t ascii = count_ascii_prefix(text);
    if (ascii == text.size()) {
      append_ascii(text, out);
      return advance(ascii, true);
    }
    // The last ASCII character is deferred, since a combining mark may follow it.
    if (ascii > 1) {
      append_ascii(text.substr(0, ascii - 1), out);
      advance(ascii - 1, true);
    }
    advance(
        append_clusters(text, NormalisationMode::kFeatures, offset_map != nullptr, out, turkish_i),
        false);
  }
}

void append_fields(std::string_view fields, std::string& out, OffsetMap* offset_map,
                   TurkishI turkish_i) {
  std::string value;
  OffsetMap value_offsets;
  for (size_t begin = 0; begin < fields.size();) {
    const std::string_view line = fields.substr(begin, fields.find('\n', begin) - begin);
    begin += line.size() + 1;
    const size_t name_end = line.find_first_of(kFieldSeparators);
    if (name_end == std::string_view::npos) continue;
    const std::string_view source = line.substr(name_end + 1);
    value = " ";
    value_offsets.clear();
    append_normalised(source, value, offset_map != nullptr ? &value_offsets : nullptr, turkish_i);

    ByteRange token;  // in `value`
    const auto close_token = [&] {
      if (offset_map == nullptr || token.size() == 0) return;
      const ByteRange range = value_offsets.get_source_range(token);
      const int64_t offset = source.data() - fields.data();
      offset_map->add(std::ssize(out), {offset + range.begin, offset + range.end}, false);
    };
    for (int64_t i = 1; i < std::ssize(value); ++i) {
      const auto byte = static_cast<uint8_t>(value[i]);
      if (byte == ' ') continue;
      if (line[name_end] == ':' ? is_token_edge(byte, value[i - 1]) : token.size() == 0) {
        close_token();
        out += {' ', static_cast<char>(kFieldMark)};
        append_ascii(line.substr(0, name_end), out);
        out += static_cast<char>(kFieldMark);
        token.begin = i;
      }
      // With its top bit set, punctuation does not end the token.
      out += static_cast<char>(is_word_byte(byte) ? byte : byte | 0x80);
      token.end = i + 1;
    }
    close_token();
  }
}

std::string_view get_field_prefix(std::string_view fields, ByteRange value) {
  const std::string_view line = fields.substr(fields.rfind('\n', value.begin) + 1);
  return line.substr(0, line.find_first_of(kFieldSeparators) + 1);
}

void Normaliser::normalise(const Documents& documents, NormalisedText& out) {
  const std::span<const std::string_view> texts = documents.texts;
  constexpr size_t kPartitionBytes = 32 << 10;
  const int64_t document_count = std::ssize(texts);
  int64_t partition_count = 0;
  const auto start_partition = [&](int64_t document) {
    if (partition_count == std::ssize(partitions_)) partitions_.emplace_back();
    partitions_[partition_count].first_document = document;
  };
  for (int64_t document = 0; document < document_count; ++partition_count) {
    start_partition(document);
    for (size_t size = 0; document < document_count && size < kPartitionBytes; ++document)
      size += texts[document].size() + 1;
  }
  start_partition(document_count);

  int64_t* starts = out.starts_.resize(document_count + 1);
  pool_.run(partition_count, [&](int64_t index, int) {
    Partition& partition = partitions_[index];
    partition.bytes.clear();
    for (int64_t i = partition.first_document; i < partitions_[index + 1].first_document; ++i) {
      starts[i] = std::ssize(partition.bytes);
      // Growing a long document's string for its last bytes would double its memory.
      if (texts[i].size() > kPartitionBytes)
        partition.bytes.reserve(partition.bytes.size() + texts[i].size() * 9 / 8);
      append_normalised(texts[i], partition.bytes, nullptr, turkish_i_);
      if (!documents.fields.empty())
        append_fields(documents.fields[i], partition.bytes, nullptr, turkish_i_);
      partition.bytes += ' ';
    }
  });

  int64_t size = 1;
  for (int64_t index = 0; index < partition_count; ++index) {
    partitions_[index].offset_bytes = size;
    size += std::ssize(partitions_[index].bytes);
  }
  uint8_t* bytes = out.bytes_.resize(size);
  bytes[0] = ' ';
  starts[document_count] = size;
  pool_.run(partition_count, [&](int64_t index, int) {
    const Partition& partition = partitions_[index];
    partition.bytes.copy(reinterpret_cast<char*>(bytes) + partition.offset_bytes,
                         partition.bytes.size());
    for (int64_t i = partition.first_document; i < partitions_[index + 1].first_document; ++i)
      starts[i] += partition.offset_bytes;
  });
}

}  // namespace nnsim
