#pragma once

#include "common/layers/layer.h"

namespace nnsim {

struct LinearLayerConfig {
  std::string name;
  ImageShape input;
  int real_channel_count;  // of input, without padding
  int fan_in;              // the rows of the weights; those of padding channels stay zero
  int unit_count;
  ImageShape output;
  Activation activation = Activation::kNone;
  // If true, training also keeps the transposed weights, so that backward can skip zeros.
  bool has_sparse_gradient = false;
  // The initial weights are normal, with deviation weight_gain / sqrt(fan-in). The initial biases
  // map inputs of initial_input_mean to pre-activations of initial_preactivation.
  float weight_gain = 1;
  float initial_input_mean = 0;
  float initial_preactivation = 0;
};

class LinearLayer : public Layer {
 public:
  // Throws UsageError if the layer is too large.
  explicit LinearLayer(LinearLayerConfig config);

  int64_t get_parameter_count() const override {
    return (get_real_fan_in() + 1) * config_.unit_count;
  }
  OpCost estimate_cost(Pass pass, double row_count, double entry_count) const override;
  std::vector<Tensor> get_tensors() override;
  void begin_training(Backend& backend, uint64_t seed) override;
  void copy_weights_from(Backend& backend, const Module& source) override;
  std::vector<Tensor> get_training_state() override;
  void end_training(Backend& backend) override;

  void forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const override;
  void backward(const LayerInput& input, MatrixView out, Gradient gradient, MatrixView grad_input,
                std::vector<Op>& ops) const override;
  void update(const LayerInput& input, Gradient gradient, const LearningRates& rates,
              std::vector<Op>& ops) override;

 private:
  // Conv2dLayer overrides these to add its geometry.
  virtual Op make_op(const LinearForward& op) const { return op; }
  virtual Op make_op(const LinearBackward& op) const { return op; }
  virtual Op make_op(const LinearUpdate& op) const { return op; }

  void set_weights(Memory& memory, std::span<const float> host_weights);
  MatrixView get_weights() const { return as_matrix(weights_, config_.fan_in, config_.unit_count); }
  Array<float>& get_trained_weights() {
    return config_.has_sparse_gradient ? transposed_weights_ : weights_;
  }
  int64_t get_real_fan_in() const {
    return config_.fan_in / config_.input.channels * config_.real_channel_count;
  }

  LinearLayerConfig config_;
  int64_t stride_;
  Array<float> weights_;
  Array<float> bias_;
  Array<float> transposed_weights_;
  Moments weight_moments_;
  Moments bias_moments_;
};

}  // namespace nnsim
