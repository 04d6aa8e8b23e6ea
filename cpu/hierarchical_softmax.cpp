// Mapping: a lane owns a document, so that all lanes traverse the tree in the same order.
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/hierarchical_softmax.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

void compute_path_products(const HierarchicalSoftmaxForward& op, Scratch& scratch) {
  const HuffmanTree tree = op.tree;
  const int64_t label_count = tree.label_count;
  float* HWY_RESTRICT sigmoids = scratch.sums.resize(3 * label_count * kLanes);
  float* HWY_RESTRICT products = sigmoids + label_count * kLanes;
  for (int64_t first = 0; first < op.out.rows; first += kLanes) {
    const int64_t count = std::min(kLanes, op.out.rows - first);
    for (int64_t lane = 0; lane < count; ++lane) {
      const float* scores = op.scores.row(first + lane);
      for (int64_t column = 0; column < label_count; ++column)
        sigmoids[column * kLanes + lane] = scores[column];
    }
    for (int64_t i = 0; i < label_count * kLanes; ++i) sigmoids[i] = sigmoid(sigmoids[i]);
    store(splat(1), products + tree.get_root() * kLanes);
    for (int node = tree.get_root() - 1; node >= 0; --node) {
      const Vector right = load(sigmoids + tree.parent_edges[node] / 2 * kLanes);
      const Vector edge = tree.parent_edges[node] % 2 == 1 ? right : hn::Sub(splat(1), right);
      const Vector product = hn::Mul(load(products + tree.get_parent(node) * kLanes),
                                     hn::Add(edge, splat(kFastTextFloor)));
      store(hn::Max(product, splat(HuffmanTree::kMinProbability)), products + node * kLanes);
    }
    for (int64_t lane = 0; lane < count; ++lane) {
      float* out = op.out.row(first + lane);
      for (int64_t label = 0; label < label_count; ++label)
        out[label] = products[label * kLanes + lane];
    }
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(compute_path_products);

void CpuBackend::run(const HierarchicalSoftmaxForward& op) {
  HWY_DYNAMIC_DISPATCH(compute_path_products)(op, scratch_[0]);
}

void CpuBackend::run(const HierarchicalSoftmaxBackward& op) {
  for (int64_t document = 0; document < op.grad_input.rows; ++document) op.write(document);
}

}  // namespace nnsim::cpu
#endif
