// A network's architecture, and the syntax of --layers.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/image_shape.h"
#include "common/ops/loss.h"

namespace nnsim {

// The values of --loss and --optimiser.
constexpr std::string_view kLossNames[] = {"hinge", "softmax", "sigmoid"};
constexpr std::string_view kOptimiserNames[] = {"adam", "sgd"};

// One item of --layers. Each type reads the members that apply to it.
struct LayerConfig {
  std::string_view type = "dense";  // the name of a LayerType
  int unit_count = 0;               // filters, for a convolution
  Activation activation = Activation::kRelu;
  int kernel_size = 1;
  bool same_padding = true;
  float dropout_rate = 0;
};

using LayerConfigs = std::vector<LayerConfig>;

struct NetworkConfig {
  int feature_count = 0;  // of sparse input
  ImageShape shape = {};  // of dense input; empty for sparse input
  bool is_uint8 = false;
  LayerConfigs hidden = {};
  int label_count = 0;
  Loss loss = Loss::kHinge;

  bool has_sparse_input() const { return shape.size() == 0; }
};

class NetworkBuilder;
using LayerArguments = std::span<const std::string_view>;

// A kind of item in --layers, such as "pool:3". Its layer's file defines it.
struct LayerType {
  std::string_view name;
  std::string_view syntax;  // for error messages
  bool needs_image;
  // Reads the words after the name. Returns false if they are invalid.
  bool (*parse)(LayerArguments arguments, LayerConfig& config);
  // The inverse of parse: each word with a colon before it.
  std::string (*format)(const LayerConfig& config);
  void (*append)(const LayerConfig& config, NetworkBuilder& builder);
};

#define NN_FOR_EACH_LAYER_TYPE(X) X(kDenseType) X(kConv2dType) X(kPoolType) X(kDropoutType)

#define NN_DECLARE_TYPE(name) extern const LayerType name;
NN_FOR_EACH_LAYER_TYPE(NN_DECLARE_TYPE)
#undef NN_DECLARE_TYPE

// Returns null if no type has this name.
const LayerType* find_layer_type(std::string_view name);

// Parses a list such as "conv:32,pool,dense:64:tanh". Throws UsageError.
LayerConfigs parse_layer_configs(std::string_view list);
std::string format_layer(const LayerConfig& layer);
std::string format_layers(const LayerConfigs& layers);

// Helpers for LayerType. The parsers return false if the word is invalid.
bool parse_unit_count(std::string_view word, int max_count, LayerConfig& config);
bool parse_kernel_size(std::string_view word, LayerConfig& config);  // "5" or "5x5"
bool parse_activation(std::string_view word, LayerConfig& config);
std::string format_activation(const LayerConfig& config);

}  // namespace nnsim
