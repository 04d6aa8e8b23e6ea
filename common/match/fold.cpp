#include "common/match/fold.h"

#include <utf8proc.h>

#include "common/text/normalise.h"

namespace nnsim {
namespace {

// ASCII other than DEL, which is kCharacterStartMark in folded text.
bool is_plain_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x7F; }

// A space after one of these is dropped.
bool is_separator(uint8_t byte) { return byte == ' ' || byte == kDocumentEnd; }

// True if the text starts with an ASCII character that no combining mark can follow.
bool starts_with_plain_ascii(std::string_view text) {
  return !text.empty() && is_plain_ascii(text[0]) && (text.size() == 1 || is_plain_ascii(text[1]));
}

}  // namespace

void FoldedText::clear() {
  size_ = 0;
  reserve(0);
  bytes_[size_++] = kDocumentEnd;
}

void FoldedText::reserve(size_t extra_bytes) {
  const int64_t required = size_ + static_cast<int64_t>(extra_bytes) + 1 + kScanPaddingBytes;
  if (required > bytes_.size()) bytes_.resize(required);
}

// Does not consume the character before a non-ASCII one, which may be a combining mark.
size_t FoldedText::append_ascii(std::string_view text, bool case_sensitive) {
  size_t consumed =
      fold_ascii_run(text, case_sensitive, is_separator(bytes_[size_ - 1]), bytes_.data() + size_);
  if (consumed < text.size() && !is_plain_ascii(text[consumed])) --consumed;
  size_ += static_cast<int64_t>(consumed);
  return consumed;
}

size_t FoldedText::append_unicode(std::string_view text, MatchOptions options, bool one_cluster) {
  cluster_.clear();
  const size_t consumed = append_clusters(
      text, options.case_sensitive ? NormalisationMode::kExactCase : NormalisationMode::kAnyCase,
      one_cluster, cluster_, options.turkish_i);
  reserve(cluster_.size() + text.size());
  uint8_t* out = bytes_.data() + size_;
  for (const char byte : cluster_) {
    if (byte != ' ' || !is_separator(out[-1])) *out++ = byte;
  }
  size_ = out - bytes_.data();
  return consumed;
}

void FoldedText::append(std::string_view text, MatchOptions options, OffsetMap* offset_map) {
  reserve(text.size());
  for (std::string_view rest = text; !rest.empty();) {
    const int64_t size_before = size_;
    const bool is_ascii = starts_with_plain_ascii(rest);
    size_t consumed = 1;
    if (!is_ascii) {
      consumed = append_unicode(rest, options, offset_map != nullptr);
    } else if (rest[0] > ' ' || !is_separator(bytes_[size_ - 1])) {
      consumed = append_ascii(rest, options.case_sensitive);
    }
    if (offset_map != nullptr && size_ > size_before) {
      const int64_t begin = rest.data() - text.data();
      offset_map->add(size_, {begin, begin + static_cast<int64_t>(consumed)}, is_ascii);
    }
    rest.remove_prefix(consumed);
  }
  bytes_[size_++] = kDocumentEnd;
}

bool is_unspaced_letter(const uint8_t* token) {
  if (*token != kCharacterStartMark) return false;
  utf8proc_int32_t code = 0;
  utf8proc_iterate(token + 1, -1, &code);
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

}  // namespace nnsim
