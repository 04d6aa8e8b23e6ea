// One document's words in the source text, and the features that each produces.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/ops/tokenise.h"
#include "common/text/offset_map.h"
#include "common/text/turkish_i.h"

namespace nnsim {

// A token, or several that form one word for a human reader, as in "don't", "e-mail" and "½".
struct Word {
  uint64_t key;            // equal for spellings with the same normalised form
  ByteRange source_range;  // in the document's text, or in its fields
  std::string_view field;  // from get_field_prefix; empty in the text
};

// An inclusive range of word indices.
struct WordRange {
  int32_t first;
  int32_t last;

  auto operator<=>(const WordRange&) const = default;
};

class Words {
 public:
  // `fields` must outlive the words.
  void assign(std::string_view text, std::string_view fields,
              TurkishI turkish_i = TurkishI::kMerged);

  // For words from another tokeniser. for_each_feature then yields nothing.
  void assign(std::vector<Word> words) {
    tokens_.clear();
    words_ = std::move(words);
  }

  const Word& operator[](int32_t index) const { return words_[index]; }

  // Calls emit(key, words) for every feature occurrence that FeatureExtractor::look_up_features
  // would look up, with the words that produce it.
  template <class Emit>
  void for_each_feature(bool use_char_ngrams, const Emit& emit) const {
    Token previous{kStartKey, {}, 0};
    TokenContext context;
    for (const Token& token : tokens_) {
      context = context.advance(get_bytes(token.normalised.begin), token.normalised.size(),
                                &token == &tokens_.back());
      // The document's length feature belongs to no word.
      const uint64_t length = context.is_last ? hash_length(context.position + 1) : 0;
      const auto emit_for_word = [&](uint64_t key) {
        if (key != 0 && key != length) emit(key, WordRange{token.word, token.word});
      };
      emit(hash_pair(previous.key, token.key), WordRange{previous.word, token.word});
      emit_for_word(token.key);
      for_each_extra_feature(context, use_char_ngrams, emit_for_word);
      previous = token;
    }
  }

 private:
  struct Token {
    uint64_t key;
    ByteRange normalised;
    int32_t word;
  };

  const uint8_t* get_bytes(int64_t offset) const {
    return reinterpret_cast<const uint8_t*>(normalised_.data()) + offset;
  }
  bool is_word_connector(int64_t offset) const;
  void add_token(ByteRange normalised, ByteRange source, std::string_view field);

  std::string normalised_;
  OffsetMap offset_map_;
  std::vector<Token> tokens_;
  std::vector<Word> words_;
};

}  // namespace nnsim
