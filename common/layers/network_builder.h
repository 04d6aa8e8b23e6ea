#pragma once

#include "common/base/error.h"
#include "common/layers/linear_layer.h"
#include "common/layers/network_config.h"

namespace nnsim {

// Creates the hidden layers of a NetworkConfig, without weights, and tracks the shape between them.
// Throws UsageError if the layers do not fit the input or each other.
class NetworkBuilder {
 public:
  explicit NetworkBuilder(const NetworkConfig& network_config);

  // A linear layer that reads the current output, with default initialisation.
  LinearLayerConfig make_linear_config(std::string name, int unit_count,
                                       Activation activation) const;
  LinearLayerConfig make_hidden_config(const LayerConfig& layer) const;
  // Appends a layer with weights, whose output has this shape.
  void append_weighted(std::unique_ptr<Layer> layer, int unit_count, ImageShape output);
  void require_image(const LayerConfig& layer, int min_side) const;
  bool is_followed_by(const LayerConfig& layer, const LayerType& type) const {
    return &layer != &config.hidden.back() && (&layer)[1].type == type.name;
  }

  const NetworkConfig& config;
  Network layers;
  ImageShape shape;  // of the last layer's output

 private:
  int real_channel_count_;  // in shape, without padding
  bool is_image_;
  float initial_output_mean_ = 0;
};

// A hidden unit above sparse input is initially active. A linear unit has no initial bias, since a
// component common to all documents would let a step for one document move the scores of all.
constexpr float get_initial_hidden_bias(Activation activation) {
  return activation == Activation::kNone ? 0 : 0.1F;
}

std::unique_ptr<Layer> create_sparse_linear_layer(int feature_count, const LayerConfig& config);
// Its creator fills the tensors "means" and "scales".
std::unique_ptr<Layer> create_standardise_layer(int feature_count, bool is_uint8);

}  // namespace nnsim
