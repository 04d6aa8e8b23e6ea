#pragma once

#include "common/layers/layer.h"

namespace nnsim {

// Ops that have not yet been executed, in a section for each layer and pass.
struct OpList {
  struct Section {
    size_t layer;  // the head comes after the layers
    Pass pass;
    size_t first_op;
  };

  std::vector<Op>& begin_section(size_t layer, Pass pass) {
    sections.push_back({layer, pass, ops.size()});
    return ops;
  }
  void clear() {
    ops.clear();
    sections.clear();
  }

  std::vector<Op> ops;
  std::vector<Section> sections;
};

// The activations and gradients of one batch in a network. forward, backward and update append
// ops, and nothing runs until execute.
class NetworkPass {
 public:
  explicit NetworkPass(Backend& backend) : backend_(backend) {}

  Backend& get_backend() const { return backend_; }
  OpList& get_ops() { return ops_; }
  void execute();
  // Must be called before the pass is used with layers of other sizes.
  void free_buffers() { buffers_.clear(); }

  // Begins a new list of ops.
  void forward(const Network& layers, const Batch& batch);
  // The input of a layer after forward. That of the head has the index get_layer_count().
  LayerInput get_input(size_t layer) const;
  size_t get_layer_count() const { return layers_->size(); }

  // The gradient with respect to a layer's pre-activations. It is empty below the lowest layer that
  // has parameters.
  MatrixView get_gradient(size_t layer);
  // Propagates the last layer's gradient, which the head writes, down to that layer.
  void backward(const float* losses);
  void update(Network& layers, const float* losses, const LearningRates& rates);

 private:
  struct LayerBuffers {
    Array<float> output;
    Array<float> gradient;
  };

  MatrixView get_output(size_t layer) const {
    return as_matrix(buffers_[layer].output, batch_.rows.count,
                     (*layers_)[layer]->get_unit_count());
  }

  Backend& backend_;
  const Network* layers_ = nullptr;
  size_t lowest_trainable_ = 0;
  Batch batch_;
  std::vector<LayerBuffers> buffers_;
  OpList ops_;
};

// Resizes the array to hold such a matrix. The padding stays zero while column_count is constant.
inline MatrixView resize_matrix(Array<float>& values, int64_t row_count, int column_count) {
  return {values.resize(row_count * pad_columns(column_count)), row_count, column_count};
}

}  // namespace nnsim
