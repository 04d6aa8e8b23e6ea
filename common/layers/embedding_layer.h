// The first layer of a fastText model, for inference only.
#pragma once

#include "common/layers/layer.h"

namespace nnsim {

class EmbeddingLayer final : public Layer {
 public:
  explicit EmbeddingLayer(EmbeddingShape table_shape)
      : Layer("embedding:" + std::to_string(table_shape.columns), table_shape.rows,
              table_shape.columns),
        shape(table_shape) {}

  int64_t get_parameter_count() const override { return int64_t{shape.rows} * shape.columns; }

  std::vector<Tensor> get_tensors() override {
    constexpr int kCentroidCount = EmbeddingShape::kCentroidCount;
    std::vector<Tensor> tensors;
    if (shape.is_quantised()) {
      tensors.push_back({"codes", "U8", {shape.rows, shape.get_subvector_count()}, &codes});
      tensors.push_back({"centroids", "F32", {kCentroidCount, shape.columns}, &centroids});
    } else {
      tensors.push_back(
          {"values", "F32", {shape.rows + shape.get_padding_row_count(), shape.columns}, &values});
    }
    if (shape.has_norms) {
      tensors.push_back({"norm_codes", "U8", {shape.rows}, &norm_codes});
      tensors.push_back({"norms", "F32", {kCentroidCount}, &norms});
    }
    if (shape.summed_row_count > 0)
      tensors.push_back({"sums",
                         "F32",
                         {shape.summed_row_count + shape.get_padding_row_count(), shape.columns},
                         &sums});
    return tensors;
  }

  void forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const override {
    ops.emplace_back(EmbeddingForward{input.batch.rows, get_table(), out});
  }

  void compute_attributions(RowsView rows, MatrixView grad_preactivation, float* attributions,
                            std::vector<Op>& ops) const override {
    ops.emplace_back(EmbeddingAttribution{rows, get_table(), grad_preactivation, attributions});
  }

  EmbeddingTable get_table() const {
    return {shape,        values.get_bytes().data(), sums.get_bytes().data(),
            codes.data(), centroids.data(),          norm_codes.data(),
            norms.data()};
  }

  // The layer's creator fills these.
  EmbeddingShape shape;
  Buffer values;
  Buffer sums;
  Array<uint8_t> codes;
  Array<float> centroids;
  Array<uint8_t> norm_codes;
  Array<float> norms;
};

}  // namespace nnsim
