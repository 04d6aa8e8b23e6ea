// SparseLinearUpdate. Each feature is owned by one worker. Workers first partition their documents'
// terms by owner, so that no owner reads the whole batch, and then each owner updates its rows.
// Bound: cache misses on scattered rows of weights, so every loop prefetches from a list of ids.
#include <algorithm>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse_update.cpp"
#include <hwy/foreach_target.h>

#include "cpu/sparse_terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// A hash distributes the features evenly. Runs of 16 ids have one owner, to avoid false sharing.
// The most frequent features are hashed individually, since a run of them would unbalance the load.
HWY_INLINE uint32_t get_owner(uint32_t id, uint32_t owner_count) {
  constexpr uint32_t kIndividualIds = 128;
  const uint32_t run = min(id, kIndividualIds + (id >> 4));
  return (run * kGolden32 >> 16) * owner_count >> 16;
}

// Lists the terms of a range of documents, and writes their gradients' squared norms. It skips
// documents whose loss is 0.
void list_terms(const SparseLinearUpdate& op, int64_t begin, int64_t end, float* norms,
                Scratch& scratch) {
  const MatrixView grad_preactivation = op.gradient.grad_preactivation;
  int64_t count = 0;
  for (int64_t document = begin; document < end; ++document) {
    if (document + 2 < end && op.gradient.losses[document + 2] != 0)
      prefetch_row(op.x.rows, document + 2);
    if (op.gradient.losses[document] == 0) continue;
    norms[document] = sum_squares(grad_preactivation.row(document), grad_preactivation.stride());
    const int64_t first = std::exchange(count, append_terms(op.x, document, count, scratch));
    uint32_t* documents = scratch.term_documents.resize(count);
    for (int64_t i = first; i < count; i += kLanes)
      hn::StoreU(hn::Set(Words(), document), Words(), documents + i);
  }
  scratch.terms.resize(count);
  scratch.term_documents.resize(count);
}

// Sorts the listed terms by owner. A pass for each owner costs an instruction per term, but more
// owners also mean fewer terms per worker.
void partition_terms(uint32_t owner_count, Scratch& scratch, PartitionedTerms& partition) {
  const int64_t count = scratch.terms.rows.size();
  const uint32_t* HWY_RESTRICT ids = scratch.terms.rows.data();
  uint32_t* HWY_RESTRICT owner = scratch.flags.resize(count);
  for (int64_t i = 0; i < count; ++i) owner[i] = get_owner(ids[i], owner_count);

  uint32_t* HWY_RESTRICT order = scratch.links.resize(count);
  uint32_t* starts = partition.starts.resize(owner_count + 1);
  for (uint32_t next = 0; next < owner_count; ++next)
    starts[next + 1] =
        starts[next] + compress_equal_positions(owner, next, count, order + starts[next]);

  const float* HWY_RESTRICT factors = scratch.terms.factors.data();
  const uint32_t* HWY_RESTRICT documents = scratch.term_documents.data();
  PartitionedTerms::Term* HWY_RESTRICT out = partition.terms.resize(count);
  prefetch_for_write(reinterpret_cast<char*>(out), std::ssize(partition.terms.get_bytes()));
  for (int64_t i = 0; i < count; ++i)
    out[i] = {ids[order[i]], factors[order[i]], documents[order[i]]};
}

// Lists an owner's terms, in the batch's order.
void collect_terms(std::span<const PartitionedTerms> partitions, int64_t owner, Scratch& scratch) {
  const auto get_owned_terms = [owner](const PartitionedTerms& partition) {
    const PartitionedTerms::Term* terms = partition.terms.data();
    return std::span(terms + partition.starts[owner], terms + partition.starts[owner + 1]);
  };
  int64_t count = 0;
  for (const PartitionedTerms& partition : partitions) {
    const auto bytes = std::as_bytes(get_owned_terms(partition));
    prefetch(bytes.data(), std::ssize(bytes));
    count += std::ssize(get_owned_terms(partition));
  }
  scratch.terms.resize(count);
  uint32_t* HWY_RESTRICT ids = scratch.terms.rows.data();
  float* HWY_RESTRICT factors = scratch.terms.factors.data();
  uint32_t* HWY_RESTRICT documents = scratch.term_documents.resize(count);
  for (const PartitionedTerms& partition : partitions) {
    for (const PartitionedTerms::Term& term : get_owned_terms(partition)) {
      *ids++ = term.id;
      *factors++ = term.factor;
      *documents++ = term.document;
    }
  }
}

// A feature's terms in one batch, as a linked list that starts at `head` and continues through
// `links`. Both hold a term's index plus 1, and 0 ends the list.
struct Group {
  uint32_t id;
  uint32_t head;
};

// Most features occur once in a batch. They are listed separately to avoid branch mispredictions.
struct Groups {
  std::span<const Group> single;
  std::span<const Group> multiple;
};

Groups group_by_feature(int64_t feature_count, Scratch& scratch) {
  const int64_t count = scratch.terms.rows.size();
  uint32_t* HWY_RESTRICT ids = scratch.terms.rows.resize(count + kPrefetchDistance);
  std::fill_n(ids + count, kPrefetchDistance, 0);
  uint32_t* HWY_RESTRICT heads = scratch.heads.resize(feature_count);
  uint32_t* HWY_RESTRICT links = scratch.links.resize(count);
#pragma GCC unroll 4
  for (int64_t term = 0; term < count; ++term) {
    hwy::Prefetch(heads + ids[term + kPrefetchDistance]);
    links[term] = std::exchange(heads[ids[term]], term + 1);
  }
  uint32_t* HWY_RESTRICT features = scratch.touched.resize(count);
  const int64_t distinct = compress_where_zero(ids, links, count, features);

  const int64_t capacity = distinct + kPrefetchDistance;
  uint32_t* HWY_RESTRICT group_heads = scratch.ends.resize(distinct);
  uint32_t* HWY_RESTRICT second_terms = scratch.flags.resize(distinct);
#pragma GCC unroll 4
  for (int64_t i = 0; i < distinct; ++i) group_heads[i] = std::exchange(heads[features[i]], 0);
#pragma GCC unroll 4
  for (int64_t i = 0; i < distinct; ++i) second_terms[i] = links[group_heads[i] - 1];
  auto* const single = reinterpret_cast<Group*>(scratch.ranks.resize(2 * capacity));
  Group* const multiple = single + capacity;
  size_t single_count = 0;
  for (int64_t i = 0; i < distinct; ++i) {
    single[single_count] = multiple[i - single_count] = {features[i], group_heads[i]};
    single_count += second_terms[i] == 0 ? 1 : 0;
  }
  std::fill_n(single + single_count, kPrefetchDistance, Group{});
  std::fill_n(multiple + distinct - single_count, kPrefetchDistance, Group{});
  return {{single, single_count}, {multiple, distinct - single_count}};
}

// A row's gradient is factor * gradient.
struct RowGradient {
  const float* gradient;
  float squared_norm;
  float factor;
};

// find_gradient(group.head) returns a RowGradient.
template <class FindGradient>
HWY_INLINE void update_rows(const SparseLinearUpdate& op, std::span<const Group> groups,
                            const FindGradient& find_gradient) {
  const int64_t stride = op.weights.stride();
  Half* const weights = op.weights.data;
  float* const accumulators = op.accumulators;
  const float rate = op.learning_rate;
  for (const Group& group : groups) {
    const uint32_t prefetched_id = (&group)[kPrefetchDistance].id;
    prefetch_for_write(weights + prefetched_id * stride, stride);
    prefetch_for_write(accumulators + prefetched_id, 1);
    const auto [gradient, squared_norm, factor] = find_gradient(group.head);
    const Vector step = splat(factor * compute_adagrad_step(accumulators[group.id],
                                                            factor * factor * squared_norm, rate));
    Half* row = weights + group.id * stride;
    for (int64_t first = 0; first < stride; first += kRowAlignment) {
      for (int64_t i = first; i < first + kRowAlignment; i += kLanes) {
        store(hn::NegMulAdd(step, load(gradient + i), load(row + i)), row + i);
      }
    }
  }
}

// Updates the weight rows of the listed terms.
// Mapping: a worker owns a partition of the features; a lane owns a unit.
// Order:   a feature adds its documents from last to first, whichever worker owns it.
void update_features(const SparseLinearUpdate& op, const float* norms, Scratch& scratch) {
  const MatrixView grad_preactivation = op.gradient.grad_preactivation;
  const int64_t stride = grad_preactivation.stride();
  const Groups groups = group_by_feature(op.weights.rows, scratch);
  const uint32_t* documents = scratch.term_documents.data();
  const float* factors = scratch.terms.factors.data();
  const uint32_t* links = scratch.links.data();
  float* const sums = scratch.sums.resize(stride);
  update_rows(op, groups.single, [&](uint32_t head) HWY_ATTR {
    const uint32_t document = documents[head - 1];
    return RowGradient{grad_preactivation.data + document * stride, norms[document],
                       factors[head - 1]};
  });
  update_rows(op, groups.multiple, [&](uint32_t head) HWY_ATTR {
    sum_terms(
        stride,
        [&](int64_t column, int64_t, const auto& add) HWY_ATTR {
          const float* part = grad_preactivation.data + column;
          for (int64_t term = head; term != 0; term = links[term - 1]) {
            add(part + documents[term - 1] * stride, factors[term - 1]);
          }
        },
        sums);
    return RowGradient{sums, sum_squares(sums, stride), 1};
  });
}

void update_sparse_bias(const SparseLinearUpdate& op, Scratch& scratch) {
  update_bias(op.gradient, 0, op.gradient.grad_preactivation.stride(), op.bias, op.optimiser,
              scratch);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(list_terms);
HWY_EXPORT(partition_terms);
HWY_EXPORT(collect_terms);
HWY_EXPORT(update_features);
HWY_EXPORT(update_sparse_bias);

// The batch is grouped by feature in each step, after dropout and without the rows whose loss is 0,
// so the CPU needs no BatchIndex.
void CpuBackend::run(const SparseLinearUpdate& op) {
  const int64_t document_count = op.x.rows.count;
  float* norms = partial_sums_.resize(document_count);
  const int owner_count = pool_.get_thread_count();
  partitions_.resize(owner_count);
  pool_.run(owner_count, [&](int64_t part, int worker) {
    HWY_DYNAMIC_DISPATCH(list_terms)
    (op, get_partition_start(document_count, owner_count, part),
     get_partition_start(document_count, owner_count, part + 1), norms, scratch_[worker]);
    if (owner_count > 1)
      HWY_DYNAMIC_DISPATCH(partition_terms)(owner_count, scratch_[worker], partitions_[part]);
  });
  // The bias is the last task, which the first idle worker takes.
  pool_.run(owner_count + 1, [&](int64_t owner, int worker) {
    if (owner == owner_count) return HWY_DYNAMIC_DISPATCH(update_sparse_bias)(op, scratch_[worker]);
    if (owner_count > 1) HWY_DYNAMIC_DISPATCH(collect_terms)(partitions_, owner, scratch_[worker]);
    HWY_DYNAMIC_DISPATCH(update_features)(op, norms, scratch_[worker]);
  });
}

}  // namespace nnsim::cpu
#endif
