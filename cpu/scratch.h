// Per-worker scratch buffers. Arrays are resized before each use, and retain their capacity.
#pragma once

#include <utility>
#include <vector>

#include "common/base/memory.h"

namespace nnsim::cpu {

struct TextScratch {
  Array<uint8_t> edges;
  Array<uint32_t> token_starts;
  Array<uint32_t> token_lasts;
  Array<uint64_t> keys;
  Array<int64_t> key_starts;        // of each document
  Array<uint32_t> ids;              // of each key
  Array<uint32_t> previous_counts;  // the previous occurrences of each known id
  Array<uint32_t> pending;
  Array<uint16_t> seen;  // by id; zero between documents
  Array<uint32_t> overflow_ids;
  Array<uint32_t> row_ids;
  Array<uint16_t> row_counts;
  // Ids that this worker may give to new keys.
  uint32_t next_id = 0;
  uint32_t end_id = 0;
};

struct FastTextScratch {
  Array<uint32_t> hashes;
  Array<uint32_t> word_indices;
  Array<uint8_t> word_bytes;
  Array<uint8_t> flags;
  Array<uint32_t> starts;
  Array<uint32_t> characters;
};

// One struct, since with many labels each access to a feature misses the cache.
struct FeatureCounts {
  uint32_t label_frequency;  // zero between labels
  uint32_t document_frequency;
  float max_odds_ratio;
};

// The terms of a weighted sum of matrix rows: the sum over i of factors[i] * row rows[i].
struct Terms {
  Array<uint32_t> rows;
  Array<float> factors;

  void resize(int64_t count) {
    rows.resize(count);
    factors.resize(count);
  }
};

// The terms of some of a batch's documents, partitioned by the worker that owns their feature.
struct alignas(64) PartitionedTerms {
  struct Term {
    uint32_t id;
    float factor;
    uint32_t document;
  };

  Array<Term> terms;
  Array<uint32_t> starts;  // by owner, with a final end offset
};

struct GemmScratch {
  Array<float> panels;
  Array<float> strip;
  Array<int64_t> offsets;
  Array<float> sums;
};

struct ImageScratch {
  Array<float> padded;
  Array<int32_t> corners;
  Array<int32_t> taps;
  Array<int32_t> weight_rows;
};

// The margin violations of a range of a sampled head's labels, with a term for each document.
struct alignas(64) LabelErrors {
  std::vector<int32_t> labels;
  std::vector<size_t> ends;  // of each label's terms
  Terms terms;
  Array<int32_t> term_labels;
};

// The state that the workers of a SampledStep share.
struct SampledStepScratch {
  Array<float> transposed_x;
  Array<float> thresholds;
  Array<float> document_weights;
  std::vector<std::pair<int64_t, int64_t>> targets;  // sorted pairs of slot and document
  std::vector<LabelErrors> errors;
};

struct alignas(64) Scratch {
  TextScratch text;
  FastTextScratch raw;
  GemmScratch gemm;
  ImageScratch image;
  Terms terms;
  Array<uint32_t> term_documents;
  Array<uint32_t> flags;
  Array<uint32_t> heads;  // zero between steps
  Array<uint32_t> links;
  Array<uint32_t> touched;
  Array<uint32_t> ends;  // of each document's terms
  Array<uint64_t> ranks;
  Array<float> sums;
};

}  // namespace nnsim::cpu
