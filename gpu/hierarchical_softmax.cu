#include "gpu/backend.cuh"

namespace nnsim::gpu {

// Mapping: a thread owns a label of a document, and multiplies the edges from it to the root.
void GpuBackend::run(const HierarchicalSoftmaxForward& op) {
  stream_.for_each(op.out.rows * op.tree.label_count, [=] __device__(int64_t i) {
    const HuffmanTree tree = op.tree;
    const int64_t document = i / tree.label_count;
    const int label = static_cast<int>(i % tree.label_count);
    float product = 1;
    for (int node = label; node != tree.get_root(); node = tree.get_parent(node)) {
      const float right = sigmoid(op.scores.row(document)[tree.parent_edges[node] / 2]);
      product *= (tree.parent_edges[node] % 2 == 1 ? right : 1 - right) + kFastTextFloor;
    }
    op.out.row(document)[label] = max(product, +HuffmanTree::kMinProbability);
  });
}

void GpuBackend::run(const HierarchicalSoftmaxBackward& op) {
  stream_.for_each(op.grad_input.rows, [=] __device__(int64_t document) { op.write(document); });
}

}  // namespace nnsim::gpu
