// The scores of a few labels at a time stay in the cache, and only their errors, the few scores
// that violate a margin, are stored. Bound: the GEMM's multiply-adds.
#include <algorithm>
#include <numeric>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sampled_step.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Mapping: a worker owns a range of slots; a lane owns a document.
void find_errors(const SampledStep& op, const SampledStepScratch& batch, int64_t begin, int64_t end,
                 LabelErrors& errors, Scratch& scratch) {
  const int64_t document_count = op.x.rows;
  const int64_t stride = pad_columns(static_cast<int>(document_count));
  errors.labels.clear();
  for (int64_t slot = begin; slot < end; ++slot) {
    const int32_t label = op.sample.get_label(slot);
    if (label == kNoLabel) continue;
    errors.labels.push_back(label);
    hwy::Prefetch(op.parameters.bias + label);
  }
  errors.ends.clear();
  errors.term_labels.resize(0);
  if (errors.labels.empty()) return;
  float* const scores = scratch.sums.resize(std::ssize(errors.labels) * stride);
  run_gemm_serial(
      {{op.parameters.weights.data, {op.parameters.weights.stride(), errors.labels.data()}, {1}},
       {batch.transposed_x.data(), {stride}, {1}},
       std::ssize(errors.labels),
       document_count,
       op.x.columns,
       scores,
       stride},
      scratch);

  const float* const thresholds = batch.thresholds.data();
  auto target = std::ranges::lower_bound(batch.targets, std::pair(begin, int64_t{0}));
  int64_t count = 0;
  float* row = scores;
  for (const int32_t label : errors.labels) {
    errors.terms.resize(count + 2 * stride);
    uint32_t* const documents = errors.terms.rows.data();
    float* const gradients = errors.terms.factors.data();
    const float bias = op.parameters.bias[label];
    for (; target != batch.targets.end() && op.sample.get_label(target->first) == label; ++target) {
      const int64_t document = target->second;
      documents[count] = document;
      gradients[count] =
          hinge_gradient(row[document] + bias, 1, op.targets.get_margins(document).positive);
      count += gradients[count] != 0 ? 1 : 0;
      row[document] = -INFINITY;
    }
    for (int64_t first = 0; first < document_count; first += 64) {
      uint64_t satisfied = 0;
      const int64_t size = std::min<int64_t>(64, document_count - first);
      for (int64_t i = 0; i < size; i += kLanes) {
        const Vector score = hn::Add(load(row + first + i), splat(bias));
        satisfied |= get_mask_bits(Floats(), hn::Le(score, load(thresholds + first + i))) << i;
      }
      // NaN counts as an error, so that divergence shows in the loss.
      for (uint64_t violated = ~satisfied & ~uint64_t{0} >> (64 - size); violated != 0;
           violated &= violated - 1) {
        const int64_t document = first + std::countr_zero(violated);
        documents[count] = document;
        gradients[count++] = hinge_gradient(row[document] + bias, -1, -thresholds[document]);
      }
    }
    const int64_t old_count = errors.term_labels.size();
    int32_t* const term_labels = errors.term_labels.resize(count);
    // The last vector may extend into the array's padding.
    for (int64_t term = old_count; term < count; term += kLanes)
      hn::StoreU(hn::Set(Ints(), label), Ints(), term_labels + term);
    errors.ends.push_back(count);
    row += stride;
  }
}

// Mapping: a worker owns a range of documents. Order: a document adds its errors in slot order.
void propagate_errors(const SampledStep& op, std::span<const LabelErrors> tile, int64_t begin,
                      int64_t end, Scratch& scratch) {
  const int64_t stride = op.grad_input.stride();
  const auto for_each_error = [&](const auto& visit) HWY_ATTR {
    for (const LabelErrors& errors : tile) {
      for (int64_t term = 0; term < errors.term_labels.size(); ++term) {
        // Other workers' documents all map to one index past the end, which avoids a branch.
        visit(std::min<uint64_t>(errors.terms.rows[term] - begin, end - begin),
              errors.term_labels[term], errors.terms.factors[term]);
      }
    }
  };
  // A counting sort by document, so that each one's sums stay in registers.
  uint32_t* const starts = scratch.ends.resize(end - begin + 3);
  std::fill_n(starts, end - begin + 3, 0);
  for_each_error([&](uint64_t offset, int32_t, float) { ++starts[offset + 2]; });
  std::partial_sum(starts, starts + end - begin + 3, starts);
  scratch.terms.resize(starts[end - begin + 2]);
  uint32_t* const labels = scratch.terms.rows.data();
  float* const gradients = scratch.terms.factors.data();
  for_each_error([&](uint64_t offset, int32_t label, float gradient) {
    labels[starts[offset + 1]] = label;
    gradients[starts[offset + 1]++] = gradient;
  });

  float* const sums = scratch.sums.resize(stride);
  for (int64_t document = begin; document < end; ++document) {
    const uint32_t first = starts[document - begin];
    const uint32_t last = starts[document - begin + 1];
    const float weight = op.get_document_weight(document);
    sum_rows(op.parameters.weights, labels + first, gradients + first, last - first, sums);
    float* grad_input = op.grad_input.row(document);
    for (int64_t i = 0; i < stride; i += kLanes)
      store(hn::MulAdd(splat(weight), load(sums + i), load(grad_input + i)), grad_input + i);
    float squares = 0;
    for (uint32_t i = first; i < last; ++i) squares += gradients[i] * gradients[i];
    op.losses[document] += weight * squares / 2;
  }
}

// Mapping: as in find_errors. Order: a label adds its positive documents, then the negative ones.
void update_labels(const SampledStep& op, const SampledStepScratch& batch, LabelErrors& errors,
                   Scratch& scratch) {
  const int64_t stride = op.x.stride();
  float* const sums = scratch.sums.resize(stride);
  const uint32_t* const documents = errors.terms.rows.data();
  float* const gradients = errors.terms.factors.data();
  for (size_t i = 0, first = 0; i < errors.labels.size(); first = errors.ends[i++]) {
    if (first == errors.ends[i]) continue;
    float* row = op.parameters.weights.row(errors.labels[i]);
    float grad_bias = 0;
    for (size_t term = first; term < errors.ends[i]; ++term)
      grad_bias += gradients[term] *= batch.document_weights[documents[term]];
    sum_rows(op.x, documents + first, gradients + first, errors.ends[i] - first, sums);
    const Vector step =
        splat(op.update_bias(errors.labels[i], sum_squares(sums, stride), grad_bias));
    for (int64_t unit = 0; unit < stride; unit += kLanes)
      store(hn::NegMulAdd(step, load(sums + unit), load(row + unit)), row + unit);
  }
}

void finish_grad_input(const SampledStep& op) {
  apply_activation_backward(op.x_activation, op.x.data, op.grad_input.data,
                            op.x.rows * op.x.stride(), op.grad_input.data);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(find_errors);
HWY_EXPORT(propagate_errors);
HWY_EXPORT(update_labels);
HWY_EXPORT(finish_grad_input);

namespace {

void prepare_batch(const SampledStep& op, SampledStepScratch& batch) {
  const int64_t document_count = op.x.rows;
  const int64_t stride = pad_columns(static_cast<int>(document_count));
  float* transposed_x = batch.transposed_x.resize(op.x.columns * stride);
  for (int64_t first = 0; first < stride; first += kRowAlignment) {
    for (int input = 0; input < op.x.columns; ++input) {
      for (int64_t document = first; document < first + kRowAlignment; ++document)
        transposed_x[input * stride + document] =
            document < document_count ? op.x.row(document)[input] : 0;
    }
  }
  batch.thresholds.resize(stride);
  batch.document_weights.resize(document_count);
  batch.targets.clear();
  for (int64_t document = 0; document < document_count; ++document) {
    batch.thresholds[document] = op.get_score_threshold(document);
    batch.document_weights[document] = op.get_document_weight(document);
    for (int64_t i = op.targets.starts[document]; i < op.targets.starts[document + 1]; ++i)
      batch.targets.emplace_back(op.sample.get_slot(op.targets.values[i]), document);
  }
  std::ranges::sort(batch.targets);
  std::fill_n(op.losses, document_count, 0.0F);
  std::fill_n(op.grad_input.data, document_count * op.grad_input.stride(), 0.0F);
}

}  // namespace

void CpuBackend::run(const SampledStep& op) {
  constexpr int64_t kSlotsPerTask = 192;
  // Bounds the stored errors, in case every score violates its margin.
  constexpr int64_t kScoresPerTile = 1 << 22;
  prepare_batch(op, sampled_);
  const int64_t document_count = op.x.rows;
  const int64_t slot_count = op.sample.slot_count;
  const int64_t tile_slots =
      kSlotsPerTask * ceil_div(kScoresPerTile, kSlotsPerTask * document_count);
  for (int64_t first = 0; first < slot_count; first += tile_slots) {
    const int64_t count = std::min(tile_slots, slot_count - first);
    const int64_t task_count = ceil_div(count, kSlotsPerTask);
    if (std::ssize(sampled_.errors) < task_count) sampled_.errors.resize(task_count);
    pool_.run_ranges(count, kSlotsPerTask, [&](int64_t begin, int64_t end, int worker) {
      HWY_DYNAMIC_DISPATCH(find_errors)
      (op, sampled_, first + begin, first + end, sampled_.errors[begin / kSlotsPerTask],
       scratch_[worker]);
    });
    pool_.run_ranges(document_count, ceil_div(document_count, pool_.get_thread_count()),
                     [&](int64_t begin, int64_t end, int worker) {
                       HWY_DYNAMIC_DISPATCH(propagate_errors)
                       (op, std::span(sampled_.errors).first(task_count), begin, end,
                        scratch_[worker]);
                     });
    if (op.learning_rate == 0) continue;
    pool_.run(task_count, [&](int64_t task, int worker) {
      HWY_DYNAMIC_DISPATCH(update_labels)(op, sampled_, sampled_.errors[task], scratch_[worker]);
    });
  }
  HWY_DYNAMIC_DISPATCH(finish_grad_input)(op);
}

}  // namespace nnsim::cpu
#endif
