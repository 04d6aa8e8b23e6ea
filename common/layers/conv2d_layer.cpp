#include <fmt/format.h>

#include "common/layers/network_builder.h"

namespace nnsim {
namespace {

constexpr int kDefaultKernelSize = 3;

class Conv2dLayer final : public LinearLayer {
 public:
  Conv2dLayer(LinearLayerConfig config, Conv2dShape shape)
      : LinearLayer(std::move(config)), shape_(shape) {}

 private:
  Op make_op(const LinearForward& op) const override { return Conv2dForward{op, shape_}; }
  Op make_op(const LinearBackward& op) const override { return Conv2dBackward{op, shape_}; }
  Op make_op(const LinearUpdate& op) const override { return Conv2dUpdate{op, shape_}; }

  Conv2dShape shape_;
};

bool parse_conv2d(LayerArguments words, LayerConfig& config) {
  config.kernel_size = kDefaultKernelSize;
  if (words.empty() || !parse_unit_count(words[0], 1 << 12, config)) return false;
  for (const std::string_view word : words.subspan(1)) {
    config.same_padding &= word != "valid";
    if (word != "valid" && !parse_activation(word, config) && !parse_kernel_size(word, config))
      return false;
  }
  if (!config.same_padding || config.kernel_size % 2 == 1) return true;
  throw UsageError(fmt::format("--layers: '{}' cannot keep an image's size", format_layer(config)),
                   "Give an odd kernel size, or add :valid.");
}

std::string format_conv2d(const LayerConfig& config) {
  return fmt::format(
      ":{}{}{}{}", config.unit_count,
      config.kernel_size == kDefaultKernelSize ? "" : fmt::format(":{}", config.kernel_size),
      config.same_padding ? "" : ":valid", format_activation(config));
}

void append_conv2d(const LayerConfig& config, NetworkBuilder& builder) {
  builder.require_image(config, config.same_padding ? 1 : config.kernel_size);
  const Conv2dShape shape{builder.shape, config.kernel_size,
                          config.same_padding ? config.kernel_size / 2 : 0};
  LinearLayerConfig linear = builder.make_hidden_config(config);
  linear.fan_in = shape.get_patch_size();
  linear.output = shape.get_output_shape(config.unit_count);
  // Max-pooling zeroes most of the gradient. Skipping zeros is faster if channels fill vectors.
  linear.has_sparse_gradient =
      builder.is_followed_by(config, kPoolType) && shape.input.channels % kRowAlignment == 0;
  builder.append_weighted(std::make_unique<Conv2dLayer>(linear, shape), config.unit_count,
                          linear.output);
}

}  // namespace

const LayerType kConv2dType{"conv",        "conv:FILTERS[:SIZE][:valid] (up to 4096)",
                            true,          parse_conv2d,
                            format_conv2d, append_conv2d};

}  // namespace nnsim
