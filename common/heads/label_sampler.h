#pragma once

#include "common/heads/output_head.h"

namespace nnsim {

// Chooses the labels that a training step of a sampled head scores.
class LabelSampler {
 public:
  LabelSampler(Memory& memory, NegativeSampling negatives, MatrixView weights, uint64_t seed);

  // Appends the ops that fill the sample for the hidden rows x. It is valid until the next call.
  LabelSample draw(MatrixView x, const LossArguments& arguments, std::vector<Op>& ops);
  // Appends the state that a checkpoint needs.
  void append_tensors(std::vector<Tensor>& state);

 private:
  LshTables get_tables() { return {table_entries_.data(), bits_}; }
  Projections project(MatrixView rows, std::vector<Op>& ops);

  NegativeSampling negatives_;
  MatrixView weights_;
  uint64_t seed_;
  int bits_;
  uint32_t generation_ = 0;
  Array<float> planes_;
  Array<uint32_t> table_entries_;
  Array<float> projections_;
  Array<int32_t> labels_;
  Array<uint64_t> slot_by_label_;
};

}  // namespace nnsim
