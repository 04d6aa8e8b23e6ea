#include "common/heads/hierarchical_head.h"

#include <utility>

namespace nnsim {
namespace {

// Huffman's algorithm on two ascending queues: the labels from last to first, and the internal
// nodes in order of creation. On a tie, the internal node is taken first.
std::vector<uint32_t> build_parent_edges(std::span<const int64_t> label_counts) {
  std::vector<int64_t> counts(label_counts.begin(), label_counts.end());
  std::vector<uint32_t> parent_edges(2 * counts.size() - 2);
  int64_t label = std::ssize(counts) - 1;
  int64_t node = std::ssize(counts);
  int64_t sum = 0;
  for (uint32_t edge = 0; edge < parent_edges.size(); ++edge) {
    const bool takes_label =
        label >= 0 && (node == std::ssize(counts) || counts[label] < counts[node]);
    const int64_t child = takes_label ? label-- : node++;
    parent_edges[child] = edge;
    sum += counts[child];
    if (edge % 2 == 1) counts.push_back(std::exchange(sum, 0));
  }
  return parent_edges;
}

}  // namespace

HierarchicalHead::HierarchicalHead(std::unique_ptr<Layer> projection,
                                   std::span<const int64_t> label_counts)
    : DenseHead(std::move(projection), Loss::kSoftmax),
      label_count_(static_cast<int>(label_counts.size())),
      parent_edges_(get_host_memory(), build_parent_edges(label_counts)) {}

void HierarchicalHead::predict(Workspace& workspace, const Calibration& calibration,
                               RankingMode /*mode*/, PredictionRows out) const {
  const MatrixView scores = compute_scores(workspace);
  const MatrixView probabilities =
      resize_matrix(workspace.probabilities, scores.rows, label_count_);
  workspace.get_ops().ops.emplace_back(
      HierarchicalSoftmaxForward{get_tree(), scores, probabilities});
  workspace.get_ops().ops.emplace_back(TopK{probabilities, calibration, out});
}

void HierarchicalHead::backward(Workspace& workspace, Gradient grad_scores) const {
  const MatrixView grad_nodes = get_grad_scores(workspace);
  workspace.get_ops().ops.emplace_back(HierarchicalSoftmaxBackward{
      get_tree(), get_scores(workspace), grad_scores.grad_preactivation, grad_nodes});
  DenseHead::backward(workspace, {grad_nodes, grad_scores.losses});
}

}  // namespace nnsim
