#pragma once

#include <stdexcept>

#include "common/base/labels.h"
#include "common/ops/fasttext_tokenise.h"
#include "common/ops/tfidf.h"

namespace nnsim {

class SharedFeatures;

// A Backend's text processing: tokenising, counting terms, building a vocabulary, and TF-IDF.
// Unlike ops, these calls resize their outputs. A host_text is best in the pinned memory.
class FeatureExtractor {
 public:
  virtual ~FeatureExtractor() = default;

  // Appends a row of term counts for each document, and gives each new key an id. Until the
  // vocabulary is pruned, ids depend on timing and some belong to no row.
  virtual void collect_features(TextView host_text, bool use_char_ngrams, Vocabulary& vocabulary,
                                Rows& rows) = 0;
  // Like collect_features, but concurrently with other extractors, and with each document's span
  // written to `spans`. Only an extractor whose memory is the host's supports this.
  virtual void collect_shared_features(TextView /*text*/, bool /*use_char_ngrams*/,
                                       SharedFeatures& /*features*/, RowSpan* /*spans*/) {
    throw std::logic_error("collect_shared_features needs a backend on the host");
  }
  // Retains at most `limit` features: those that pass passes_frequency_cutoff, numbered by
  // descending document frequency and then ascending key. Renumbers the rows, frees the hash slots
  // and returns the document frequencies.
  virtual Array<uint32_t> prune_vocabulary(Vocabulary& vocabulary, Rows& rows, int64_t limit,
                                           bool keep_rare) = 0;
  // Replaces each id by new_ids_plus_1[id] - 1, and removes the entries for which that is -1.
  virtual void renumber_rows(RowsView rows, const uint32_t* new_ids_plus_1) = 0;
  // Subtracts the rows from their features' document frequencies.
  virtual void discount_rows(RowsView rows, uint32_t* document_counts) = 0;
  // Returns compute_feature_weight of each feature, for a corpus of document_count documents.
  virtual Array<float> compute_feature_weights(Vocabulary& vocabulary,
                                               const uint32_t* document_counts, RowsView rows,
                                               const RaggedArray& host_documents_by_label,
                                               int64_t document_count) = 0;
  // Inserts every key into the vocabulary's hash slots, which must be empty.
  virtual void index_vocabulary(Vocabulary& vocabulary) = 0;

  // Replaces `rows` with the term counts of each document's known features.
  virtual void look_up_features(TextView host_text, bool use_char_ngrams,
                                const Vocabulary& vocabulary, Rows& rows) = 0;
  // Replaces the rows' values with TF-IDF values, and sets each row's scale to 1 / its L2 norm.
  virtual void apply_tfidf(RowsView rows, TfidfWeights weights) = 0;
  // Replaces the ids and spans of `rows` with fastText's. Each document ends in kEndOfSentence.
  virtual void look_up_words(TextView host_text, const FastTextTokeniser& tokeniser,
                             Rows& rows) = 0;
};

}  // namespace nnsim
