#include "common/layers/network_builder.h"

#include <fmt/format.h>

#include <numbers>

namespace nnsim {

NetworkBuilder::NetworkBuilder(const NetworkConfig& network_config)
    : config(network_config),
      shape(config.shape),
      real_channel_count_(shape.channels),
      is_image_(shape.get_pixel_count() > 1) {
  std::span<const LayerConfig> hidden = config.hidden;
  if (config.has_sparse_input()) {
    const LayerConfig& first = hidden.front();
    if (first.type != kDenseType.name || first.unit_count > kMaxSparseUnits) {
      throw UsageError(fmt::format("--layers: '{}' is not dense:N with N from 1 to {}",
                                   format_layer(first), kMaxSparseUnits),
                       "Text and sparse rows need such a layer first.");
    }
    append_weighted(create_sparse_linear_layer(config.feature_count, first), first.unit_count,
                    {1, 1, first.unit_count});
    hidden = hidden.subspan(1);
  } else {
    layers.emplace_back(create_standardise_layer(shape.size(), config.is_uint8));
  }
  for (const LayerConfig& layer : hidden) find_layer_type(layer.type)->append(layer, *this);
}

// The sparse layer's weights start at zero, so above it every document starts with the same input.
LinearLayerConfig NetworkBuilder::make_linear_config(std::string name, int unit_count,
                                                     Activation activation) const {
  return {.name = std::move(name),
          .input = shape,
          .real_channel_count = real_channel_count_,
          .fan_in = shape.size(),
          .unit_count = unit_count,
          .output = {1, 1, unit_count},
          .activation = activation,
          .has_sparse_gradient = config.has_sparse_input() && config.loss == Loss::kHinge,
          .initial_input_mean = initial_output_mean_};
}

LinearLayerConfig NetworkBuilder::make_hidden_config(const LayerConfig& layer) const {
  LinearLayerConfig linear =
      make_linear_config(format_layer(layer), layer.unit_count, layer.activation);
  if (config.has_sparse_input()) {
    linear.initial_preactivation = get_initial_hidden_bias(layer.activation);
  } else if (layer.activation == Activation::kRelu) {
    linear.weight_gain = std::numbers::sqrt2_v<float>;
  }
  return linear;
}

void NetworkBuilder::append_weighted(std::unique_ptr<Layer> layer, int unit_count,
                                     ImageShape output) {
  const Activation activation = layer->get_activation();
  initial_output_mean_ =
      activate(activation, config.has_sparse_input() ? get_initial_hidden_bias(activation) : 0);
  shape = output;
  real_channel_count_ = unit_count;
  layers.emplace_back(std::move(layer));
}

void NetworkBuilder::require_image(const LayerConfig& layer, int min_side) const {
  if (!is_image_) {
    throw UsageError(fmt::format("--layers: '{}' needs an image", format_layer(layer)),
                     "Omit it or, for a table of pixels, give --image-size.");
  }
  if (std::min(shape.height, shape.width) < min_side) {
    throw UsageError(fmt::format("--layers: '{}' is too large for its input of {}x{}",
                                 format_layer(layer), shape.width, shape.height),
                     "Pool less often, or raise --image-size.");
  }
}

}  // namespace nnsim
