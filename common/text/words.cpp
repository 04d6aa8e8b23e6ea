#include "common/text/words.h"

#include "common/text/normalise.h"

namespace nnsim {

void Words::assign(std::string_view text, std::string_view fields, TurkishI turkish_i) {
  normalised_ = " ";
  offset_map_.clear();
  append_normalised(text, normalised_, &offset_map_, turkish_i);
  const int64_t text_end = std::ssize(normalised_);
  append_fields(fields, normalised_, &offset_map_, turkish_i);
  const int64_t end = std::ssize(normalised_);
  normalised_.append(sizeof(uint64_t), ' ');  // hash_token reads past a token

  tokens_.clear();
  words_.clear();
  std::string_view field;
  for (int64_t i = 1, begin = 0; i < end; ++i) {
    const uint8_t* byte = get_bytes(i);
    if (is_token_edge(byte[0], byte[-1])) begin = i;
    if (!is_token_edge(byte[0], byte[1])) continue;
    const ByteRange source = offset_map_.get_source_range({begin, i + 1});
    if (begin >= text_end) {
      // Searching back only to the previous word avoids quadratic time on a long line.
      const int64_t previous_begin = field.empty() ? 0 : words_.back().source_range.begin;
      if (field.empty() ||
          ByteRange{previous_begin, source.begin}.get_substring(fields).find('\n') != fields.npos)
        field = get_field_prefix(fields, source);
    }
    add_token({begin, i + 1}, source, field);
  }
}

bool Words::is_word_connector(int64_t offset) const {
  const uint8_t* byte = get_bytes(offset);
  return std::string_view("'-._@").contains(normalised_[offset]) && is_word_byte(byte[-1]) &&
         is_word_byte(byte[1]);
}

void Words::add_token(ByteRange normalised, ByteRange source, std::string_view field) {
  const uint64_t key = hash_token(get_bytes(normalised.begin), normalised.size());
  const bool continues =
      !words_.empty() && words_.back().field.data() == field.data() &&
      (source.begin < words_.back().source_range.end || is_word_connector(normalised.begin) ||
       is_word_connector(normalised.begin - 1));
  if (continues) {
    words_.back().key = combine_hashes(words_.back().key, key);
    words_.back().source_range.end = source.end;
  } else {
    words_.push_back({key, source, field});
  }
  tokens_.push_back({key, normalised, static_cast<int32_t>(words_.size() - 1)});
}

}  // namespace nnsim
