#include <fmt/format.h>

#include <charconv>

#include "common/layers/network_builder.h"

namespace nnsim {
namespace {

class DropoutLayer final : public Layer {
 public:
  DropoutLayer(const LayerConfig& config, int unit_count, uint64_t layer_index)
      : Layer(format_layer(config), unit_count, unit_count),
        rate_(config.dropout_rate),
        layer_index_(layer_index) {}

  void forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const override {
    ops.emplace_back(ApplyDropout{input.x, get_mask(input), 0, input.x, Activation::kNone, out});
  }
  void backward(const LayerInput& input, MatrixView /*out*/, Gradient gradient,
                MatrixView grad_input, std::vector<Op>& ops) const override {
    ops.emplace_back(ApplyDropout{gradient.grad_preactivation, get_mask(input), 0, input.x,
                                  input.x_activation, grad_input});
  }

 private:
  DropoutMask get_mask(const LayerInput& input) const {
    const uint64_t seed = input.batch.dropout.seed;
    return seed == 0 ? DropoutMask()
                     : DropoutMask::from_rate(rate_, combine_hashes(seed, ~layer_index_));
  }

  float rate_;
  uint64_t layer_index_;
};

bool parse_dropout(LayerArguments words, LayerConfig& config) {
  float& rate = config.dropout_rate = 0.5F;
  if (words.size() != 1) return words.empty();
  const auto [end, error] = std::from_chars(words[0].begin(), words[0].end(), rate);
  return error == std::errc() && end == words[0].end() && rate >= 0 && rate <= 0.95F;
}

std::string format_dropout(const LayerConfig& config) {
  return fmt::format(":{}", config.dropout_rate);
}

void append_dropout(const LayerConfig& config, NetworkBuilder& builder) {
  builder.layers.emplace_back(
      std::make_unique<DropoutLayer>(config, builder.shape.size(), builder.layers.size()));
}

}  // namespace

const LayerType kDropoutType{"dropout",     "dropout[:RATE]", false,
                             parse_dropout, format_dropout,   append_dropout};

}  // namespace nnsim
