#include "common/layers/network_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <utility>

#include "common/base/error.h"

namespace nnsim {
namespace {

constexpr int kMaxKernelSize = 15;
constexpr size_t kMaxHiddenLayers = 256;
constexpr std::string_view kActivationNames[] = {"linear", "relu", "sigmoid", "tanh"};

#define NN_LIST_TYPE(name) &(name),
constexpr const LayerType* kLayerTypes[] = {NN_FOR_EACH_LAYER_TYPE(NN_LIST_TYPE)};
#undef NN_LIST_TYPE

std::vector<std::string_view> split_text(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; begin <= text.size(); begin += parts.back().size() + 1)
    parts.push_back(text.substr(begin, text.find(separator, begin) - begin));
  return parts;
}

bool parse_count(std::string_view word, int max_count, int& count) {
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  return error == std::errc() && end == word.end() && count >= 1 && count <= max_count;
}

}  // namespace

const LayerType* find_layer_type(std::string_view name) {
  const auto* found = std::ranges::find(kLayerTypes, name, &LayerType::name);
  return found == std::end(kLayerTypes) ? nullptr : *found;
}

bool parse_unit_count(std::string_view word, int max_count, LayerConfig& config) {
  return parse_count(word, max_count, config.unit_count);
}

bool parse_kernel_size(std::string_view word, LayerConfig& config) {
  const std::vector<std::string_view> sides = split_text(word, 'x');
  return sides.size() <= 2 && sides.front() == sides.back() &&
         parse_count(sides.front(), kMaxKernelSize, config.kernel_size);
}

bool parse_activation(std::string_view word, LayerConfig& config) {
  const auto* name = std::ranges::find(kActivationNames, word);
  if (name == std::end(kActivationNames)) return false;
  config.activation = static_cast<Activation>(name - kActivationNames);
  return true;
}

std::string format_activation(const LayerConfig& config) {
  if (config.activation == Activation::kRelu) return {};
  return fmt::format(":{}", kActivationNames[std::to_underlying(config.activation)]);
}

LayerConfigs parse_layer_configs(std::string_view list) {
  LayerConfigs layers;
  for (const std::string_view item : split_text(list, ',')) {
    // An activation may also be an item of its own, after its layer.
    if (!layers.empty() && layers.back().unit_count > 0 && parse_activation(item, layers.back()))
      continue;
    const std::vector<std::string_view> words = split_text(item, ':');
    const LayerType* type = find_layer_type(words[0]);
    LayerConfig layer{type != nullptr ? type->name : ""};
    if (type == nullptr || !type->parse(std::span(words).subspan(1), layer)) {
      throw UsageError(
          fmt::format("--layers: '{}' is not a layer", item),
          fmt::format("List {}, as in conv:32,pool,dense:64:tanh.",
                      fmt::join(kLayerTypes | std::views::transform(&LayerType::syntax), ", ")));
    }
    if (type->needs_image && std::ranges::contains(layers, kDenseType.name, &LayerConfig::type))
      throw UsageError(fmt::format("--layers: '{}' needs an image", item),
                       "Put it before any dense layer.");
    layers.push_back(layer);
  }
  if (layers.size() > kMaxHiddenLayers) {
    throw UsageError(
        fmt::format("--layers: {} layers exceed the limit of {}", layers.size(), kMaxHiddenLayers),
        "List fewer.");
  }
  return layers;
}

std::string format_layer(const LayerConfig& layer) {
  return std::string(layer.type) + find_layer_type(layer.type)->format(layer);
}

std::string format_layers(const LayerConfigs& layers) {
  return fmt::format("{}", fmt::join(layers | std::views::transform(format_layer), ","));
}

}  // namespace nnsim
