// Hierarchical softmax: a label's probability is a product along its path in a binary tree.
#pragma once

#include "common/base/matrix.h"
#include "common/ops/activation.h"

namespace nnsim {

// fastText adds this to a probability before the logarithm, so its printed values include it.
constexpr float kFastTextFloor = 1e-5F;

// The nodes are the labels and then the internal nodes, each before its parent. Internal node i has
// column i of the scores.
struct HuffmanTree {
  // Smaller probabilities would lead to subnormal numbers.
  static constexpr float kMinProbability = 1e-30F;

  // For each node but the root: twice its parent's column, plus 1 if it is the right child.
  const uint32_t* parent_edges;
  int label_count;

  NN_HD int get_root() const { return 2 * label_count - 2; }
  NN_HD int get_parent(int node) const {
    return label_count + static_cast<int>(parent_edges[node] / 2);
  }
};

// out = each label's probability. A right edge has the sigmoid of its parent's score and a left
// edge the complement, and kFastTextFloor is added to both.
struct HierarchicalSoftmaxForward {
  HuffmanTree tree;
  MatrixView scores;
  MatrixView out;

  auto get_row_operands() { return std::tie(out, scores); }
};

// `gradient` is with respect to the log-probabilities, which correspond to a softmax's scores.
struct HierarchicalSoftmaxBackward {
  HuffmanTree tree;
  MatrixView scores;
  MatrixView gradient;
  MatrixView grad_input;

  auto get_row_operands() { return std::tie(grad_input, scores, gradient); }
  NN_HD void write(int64_t document) const {
    float* out = grad_input.row(document);
    for (int column = 0; column < grad_input.stride(); ++column) out[column] = 0;
    for (int label = 0; label < tree.label_count; ++label) {
      const float grad_label = gradient.row(document)[label];
      for (int node = label; grad_label != 0 && node != tree.get_root();
           node = tree.get_parent(node)) {
        const uint32_t column = tree.parent_edges[node] / 2;
        const float sign = tree.parent_edges[node] % 2 == 1 ? 1 : -1;
        out[column] += grad_label * sign * sigmoid(-sign * scores.row(document)[column]);
      }
    }
  }
};

}  // namespace nnsim
