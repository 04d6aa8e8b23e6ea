// The list of all ops. Each is an argument struct in common/ops/, and has a kernel in the file of
// the same name in cpu/ and in gpu/.
#pragma once

#include <variant>

#include "common/ops/attribution.h"
#include "common/ops/blas.h"
#include "common/ops/conv2d.h"
#include "common/ops/dropout.h"
#include "common/ops/hierarchical_softmax.h"
#include "common/ops/label_ranking.h"
#include "common/ops/label_sampling.h"
#include "common/ops/metrics.h"
#include "common/ops/pool.h"
#include "common/ops/sparse_linear.h"
#include "common/ops/standardise.h"

namespace nnsim {

// clang-format off
#define NN_FOR_EACH_OP(X) \
  X(LinearForward) X(LinearBackward) X(LinearUpdate) \
  X(Conv2dForward) X(Conv2dBackward) X(Conv2dUpdate) \
  X(PoolForward) X(PoolBackward) \
  X(ApplyDropout) \
  X(Standardise) \
  X(SparseLinearForward) X(SparseLinearUpdate) X(QuantiseRows) X(DequantiseRows) \
  X(EmbeddingForward) \
  X(SparseLinearAttribution) X(EmbeddingAttribution) \
  X(HierarchicalSoftmaxForward) X(HierarchicalSoftmaxBackward) \
  X(ComputeLoss) \
  X(TopK) \
  X(CountMetrics) \
  X(BuildLshTables) X(SampleLabels) \
  X(SampledStep) \
  X(RankLabels) \
  X(Axpy) X(Dot) X(Gemv)
// clang-format on

#define NN_APPEND_TYPE(Name) , Name
using Op = std::variant<std::monostate NN_FOR_EACH_OP(NN_APPEND_TYPE)>;
#undef NN_APPEND_TYPE

// An op whose rows are independent. get_row_operands() lists the members that have one entry for
// each row, a matrix first, so that a backend can run the op on a range of rows.
template <class T>
concept RowwiseOp = requires(T op) { op.get_row_operands(); };

}  // namespace nnsim
