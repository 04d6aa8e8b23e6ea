#include <fmt/format.h>

#include "common/layers/network_builder.h"

namespace nnsim {
namespace {

constexpr int kDefaultPoolSize = 2;

class PoolLayer final : public Layer {
 public:
  PoolLayer(std::string name, Pool2dShape shape)
      : Layer(std::move(name), shape.input.size(), shape.get_output_shape().size()),
        shape_(shape) {}

  void forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const override {
    ops.emplace_back(PoolForward{input.x, shape_, out});
  }
  void backward(const LayerInput& input, MatrixView out, Gradient gradient, MatrixView grad_input,
                std::vector<Op>& ops) const override {
    ops.emplace_back(PoolBackward{input.x, input.x_activation, shape_, out,
                                  gradient.grad_preactivation, grad_input});
  }

 private:
  Pool2dShape shape_;
};

bool parse_pool(LayerArguments words, LayerConfig& config) {
  config.kernel_size = kDefaultPoolSize;
  return words.empty() || (words.size() == 1 && parse_kernel_size(words[0], config));
}

std::string format_pool(const LayerConfig& config) {
  return config.kernel_size == kDefaultPoolSize ? "" : fmt::format(":{}", config.kernel_size);
}

void append_pool(const LayerConfig& config, NetworkBuilder& builder) {
  builder.require_image(config, config.kernel_size);
  const Pool2dShape shape{builder.shape, config.kernel_size};
  builder.layers.emplace_back(std::make_unique<PoolLayer>(format_layer(config), shape));
  builder.shape = shape.get_output_shape();
}

}  // namespace

const LayerType kPoolType{"pool", "pool[:SIZE]", true, parse_pool, format_pool, append_pool};

}  // namespace nnsim
