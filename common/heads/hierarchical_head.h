#pragma once

#include "common/heads/dense_head.h"

namespace nnsim {

// fastText's hierarchical softmax, for inference only. The projection scores the internal nodes of
// the labels' Huffman tree.
class HierarchicalHead final : public DenseHead {
 public:
  // label_counts is in descending order.
  HierarchicalHead(std::unique_ptr<Layer> projection, std::span<const int64_t> label_counts);

  void move_to(Memory& memory) override { parent_edges_.move_to(memory); }
  void predict(Workspace& workspace, const Calibration& calibration, RankingMode mode,
               PredictionRows out) const override;
  void backward(Workspace& workspace, Gradient grad_scores) const override;

 private:
  HuffmanTree get_tree() const { return {parent_edges_.data(), label_count_}; }

  int label_count_;
  Array<uint32_t> parent_edges_;
};

}  // namespace nnsim
