#include "common/layers/linear_layer.h"

#include <fmt/format.h>

#include "common/layers/network_builder.h"

namespace nnsim {
namespace {

// Offsets within a row, and within a layer's weights on a GPU, must fit in 32 bits.
int get_validated_output_size(const LinearLayerConfig& config) {
  constexpr double kMaxRowFloats = 1 << 26;
  constexpr double kMaxWeights = 1 << 30;
  if (1.0 * config.output.get_pixel_count() * config.output.channels > kMaxRowFloats ||
      1.0 * config.fan_in * config.unit_count > kMaxWeights) {
    throw UsageError(fmt::format("--layers: '{}' is too large", config.name),
                     "Give it fewer units, or pool before it.");
  }
  return config.output.size();
}

}  // namespace

const LayerType kDenseType{
    .name = "dense",
    .syntax = "dense:UNITS (up to 65536)",
    .needs_image = false,
    .parse =
        [](LayerArguments words, LayerConfig& config) {
          return !words.empty() && parse_unit_count(words[0], 1 << 16, config) &&
                 std::ranges::all_of(words.subspan(1),
                                     [&](auto word) { return parse_activation(word, config); });
        },
    .format =
        [](const LayerConfig& config) {
          return fmt::format(":{}{}", config.unit_count, format_activation(config));
        },
    .append =
        [](const LayerConfig& config, NetworkBuilder& builder) {
          const LinearLayerConfig linear = builder.make_hidden_config(config);
          builder.append_weighted(std::make_unique<LinearLayer>(linear), linear.unit_count,
                                  linear.output);
        }};

LinearLayer::LinearLayer(LinearLayerConfig config)
    : Layer(config.name, config.input.size(), get_validated_output_size(config), config.activation),
      config_(std::move(config)),
      stride_(pad_columns(config_.unit_count)) {}

OpCost LinearLayer::estimate_cost(Pass pass, double row_count, double /*entry_count*/) const {
  if (pass == Pass::kLoss)
    return {row_count * get_unit_count(), 2 * sizeof(float) * row_count * get_unit_count()};
  const auto weight_count = static_cast<double>(get_real_fan_in() * config_.unit_count);
  // An update reads and writes each weight and its two moments.
  const double floats =
      row_count * ((pass == Pass::kBackward ? 2.0 : 1.0) * get_input_count() + get_unit_count()) +
      (pass == Pass::kUpdate ? 6 : 1) * weight_count;
  return {2 * row_count * config_.output.get_pixel_count() * weight_count, sizeof(float) * floats};
}

std::vector<Tensor> LinearLayer::get_tensors() {
  return {{"weights", "F32", {config_.fan_in, stride_}, &weights_},
          {"bias", "F32", {stride_}, &bias_}};
}

void LinearLayer::set_weights(Memory& memory, std::span<const float> host_weights) {
  weights_ = Array<float>(memory, host_weights);
  if (!config_.has_sparse_gradient) return;
  const int64_t transposed_stride = pad_columns(config_.fan_in);
  std::vector<float> transposed(config_.unit_count * transposed_stride);
  for (int64_t unit = 0; unit < config_.unit_count; ++unit) {
    for (int64_t input = 0; input < config_.fan_in; ++input)
      transposed[unit * transposed_stride + input] = host_weights[input * stride_ + unit];
  }
  transposed_weights_ = Array<float>(memory, transposed);
}

void LinearLayer::begin_training(Backend& backend, uint64_t seed) {
  std::vector<float> weights(config_.fan_in * stride_);
  std::vector<float> bias(stride_);
  std::fill_n(bias.begin(), config_.unit_count, config_.initial_preactivation);
  const float deviation = config_.weight_gain / std::sqrt(static_cast<float>(get_real_fan_in()));
  for (int64_t input = 0; input < config_.fan_in; ++input) {
    if (input % config_.input.channels >= config_.real_channel_count) continue;
    for (int64_t unit = 0; unit < config_.unit_count; ++unit) {
      const float weight = deviation * random_normal(seed, unit * config_.fan_in + input);
      weights[input * stride_ + unit] = weight;
      bias[unit] -= config_.initial_input_mean * weight;
    }
  }
  set_weights(backend.get_device_memory(), weights);
  bias_ = Array<float>(backend.get_device_memory(), bias);
  weight_moments_ = Moments(get_trained_weights());
  bias_moments_ = Moments(bias_);
}

void LinearLayer::copy_weights_from(Backend& backend, const Module& source) {
  const auto& trained = static_cast<const LinearLayer&>(source);
  const Array<float> trained_weights = trained.weights_.to_host();
  std::vector<float> weights = weights_.download();
  for (int64_t input = 0; input < config_.fan_in; ++input)
    std::copy_n(&trained_weights[input * trained.stride_], trained.config_.unit_count,
                &weights[input * stride_]);
  set_weights(backend.get_device_memory(), weights);
  std::vector<float> bias = bias_.download();
  std::copy_n(trained.bias_.download().begin(), trained.config_.unit_count, bias.begin());
  bias_.assign(bias);
}

std::vector<Tensor> LinearLayer::get_training_state() {
  std::vector<Tensor> state;
  if (config_.has_sparse_gradient) state.push_back(get_tensors().front());
  weight_moments_.append_tensors(config_.has_sparse_gradient ? "by_unit" : "weights",
                                 get_trained_weights(), state);
  bias_moments_.append_tensors("bias", bias_, state);
  return state;
}

void LinearLayer::end_training(Backend& /*backend*/) {
  transposed_weights_ = Array<float>();
  weight_moments_ = Moments();
  bias_moments_ = Moments();
}

void LinearLayer::forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const {
  ops.push_back(
      make_op(LinearForward{input.x, get_weights(), bias_.data(), get_activation(), out}));
}

void LinearLayer::backward(const LayerInput& input, MatrixView /*out*/, Gradient gradient,
                           MatrixView grad_input, std::vector<Op>& ops) const {
  ops.push_back(make_op(LinearBackward{
      input.x, input.x_activation, gradient, get_weights(),
      as_matrix(transposed_weights_, config_.unit_count, config_.fan_in), grad_input}));
}

void LinearLayer::update(const LayerInput& input, Gradient gradient, const LearningRates& rates,
                         std::vector<Op>& ops) {
  const LinearUpdate op{input.x,
                        gradient,
                        weight_moments_.view(get_trained_weights()),
                        config_.has_sparse_gradient,
                        get_weights(),
                        bias_moments_.view(bias_),
                        rates.dense};
  ops.push_back(make_op(op));
}

}  // namespace nnsim
