// From the attributions of a document's features to the words and phrases that produced them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/text/words.h"

namespace nnsim {

// A word or phrase, with the summed attribution of all its occurrences in a document.
struct TokenAttribution {
  std::string text;  // as in the first occurrence, after its field's name if any: "from=a@b.org"
  float weight;
  bool in_fields;
  std::vector<ByteRange> ranges;  // ascending, in the document's text or in its fields
};

// Each list is in descending order of magnitude.
struct Attributions {
  std::vector<TokenAttribution> supporting;
  std::vector<TokenAttribution> opposing;
};

struct AttributedDocument {
  std::string_view text;
  std::string_view fields;
  // These have an element for each entry of the document's row.
  std::span<const uint32_t> ids;
  std::span<const float> attributions;
};

// A word receives the attributions of its tokens and character n-grams, and a phrase those of its
// word n-grams, so the weights sum to the attributions.
class TokenAttributor {
 public:
  virtual ~TokenAttributor() = default;

  // Returns at most max_count on each side.
  Attributions attribute(const AttributedDocument& document, int max_count);

 protected:
  // Fills words_, and calls add_credit for each occurrence of a feature.
  virtual void assign_credits(const AttributedDocument& document) = 0;
  void add_credit(WordRange words, float weight);

  Words words_;

 private:
  // The contribution of one occurrence to the word or phrase with this key.
  struct Credit {
    uint64_t key;
    WordRange words;
    float weight;
  };
  struct Total {
    std::span<const Credit> credits;
    float weight;
  };

  void sum_credits();
  TokenAttribution describe(const Total& total, const AttributedDocument& document) const;

  std::vector<Credit> credits_;
  std::vector<Total> totals_;
};

}  // namespace nnsim
