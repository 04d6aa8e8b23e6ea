// Conversion of numeric documents to rows on a device.
#pragma once

#include <vector>

#include "common/backend/backend.h"
#include "common/base/documents.h"

namespace nnsim {

// The per-feature parameters of the Standardise op.
struct NormalisationStats {
  std::vector<float> means;
  std::vector<float> scales;
};

// Accumulates a numeric corpus's rows and their statistics.
class NumericRowCollector {
 public:
  NumericRowCollector(InputSchema schema, bool is_schema_fixed);

  void add(const Documents& documents, Rows& rows);
  // Decides whether to convert sparse rows to dense ones. If not, the vocabulary gets a key for
  // each index that occurs, and the rows get FP16 values that still need apply_tfidf.
  void finish(Vocabulary& vocabulary, Rows& rows);

  const InputSchema& get_schema() const { return schema_; }
  // All pixels of an image have the same statistics for each channel.
  NormalisationStats compute_statistics() const;

 private:
  struct Sums {
    double count = 0;
    double origin = 0;  // the first value, so that a large mean costs no precision
    double sum = 0;
    double squares = 0;
  };

  void add_dense(std::span<const std::string_view> dense_rows, Rows& rows);

  InputSchema schema_;
  bool is_schema_fixed_;
  std::vector<Sums> sums_;
  Array<IndexedValue> entries_;
  std::vector<int64_t> row_ends_;
};

// The TfidfWeights::previous_weights of such FP16 values.
inline Array<float> make_unit_weights(const Vocabulary& vocabulary) {
  return {vocabulary.keys.get_memory(), std::vector<float>(vocabulary.size(), 1)};
}

// Inserts the keys from first_id on, or all of them if the table must grow.
void index_on_host(Vocabulary& vocabulary, int64_t first_id);

// These two replace `rows`. The second omits indices that the vocabulary lacks.
void encode_dense_rows(const Documents& documents, const InputSchema& schema, Rows& rows);
void encode_sparse_rows(const Documents& documents, VocabularyView host_vocabulary,
                        Array<uint32_t>& id_cache, Rows& rows);

}  // namespace nnsim
