// Networks with every layer type against a reference in double precision, and their gradients
// against its finite differences.
#include <algorithm>
#include <map>

#include "common/model/model_factory.h"
#include "common/training/train_step.h"
#include "tests/support/backends.h"
#include "tests/support/half.h"

namespace nnsim::test::networks {
namespace {

using Values = std::vector<double>;

struct NetworkSpec {
  const char* layers;
  ImageShape shape;  // empty for sparse rows
  Loss loss;
  int document_count;
  int label_count;
};

constexpr int kSparseFeatures = 9;

const NetworkSpec kNetworkSpecs[] = {
    {"dense:20", {1, 1, 7}, Loss::kSoftmax, 5, 3},
    {"dense:17:tanh,dense:33:sigmoid,dense:5:linear", {1, 1, 70}, Loss::kSigmoid, 3, 18},
    {"dropout:0.25,dense:9:sigmoid,dropout,dense:70", {1, 1, 16}, Loss::kHinge, 19, 2},
    {"conv:5,pool,conv:18,pool,dense:8", {9, 8, 1}, Loss::kSoftmax, 3, 4},
    {"conv:3:5:tanh,conv:4:2:valid:sigmoid,dropout:0.2,pool:3", {7, 5, 3}, Loss::kSigmoid, 2, 2},
    {"pool,conv:17:1,conv:2:valid:tanh,pool", {8, 11, 2}, Loss::kSoftmax, 5, 3},
    {"dense:5:sigmoid,dropout:0.3,dense:20:tanh", {}, Loss::kHinge, 6, 3},
    {"dense:16:tanh", {}, Loss::kSoftmax, 4, 5}};

double apply_activation(Activation activation, double preactivation) {
  if (activation == Activation::kRelu) return std::max(preactivation, 0.0);
  if (activation == Activation::kSigmoid) return 1 / (1 + std::exp(-preactivation));
  return activation == Activation::kTanh ? std::tanh(preactivation) : preactivation;
}

// Values in HWC order, with the product's channel padding.
struct Image {
  ImageShape shape;
  Values values = Values(shape.size());

  double& get_value(int y, int x, int channel) {
    return values[(y * shape.width + x) * shape.channels + channel];
  }
};

struct Reference {
  NetworkConfig config;
  std::vector<Image> inputs;
  RaggedArray labels;
  std::map<std::string, Values> tensors;
  uint64_t dropout_seed = 77;

  // A dense layer is a convolution of a 1x1 image.
  Image apply_linear(Image in, const LayerConfig& layer, size_t layer_index) {
    const bool is_convolution = layer.type == "conv";
    if (!is_convolution) in.shape = {1, 1, in.shape.size()};
    const Values& weights = tensors.at("layers." + std::to_string(layer_index) + ".weights");
    const Values& bias = tensors.at("layers." + std::to_string(layer_index) + ".bias");
    const int padding = layer.same_padding ? layer.kernel_size / 2 : 0;
    const int shrinkage = layer.same_padding ? 0 : layer.kernel_size - 1;
    Image out{{in.shape.height - shrinkage, in.shape.width - shrinkage,
               is_convolution ? pad_columns(layer.unit_count) : layer.unit_count}};
    for (int pixel = 0; pixel < out.shape.get_pixel_count(); ++pixel) {
      for (int unit = 0; unit < layer.unit_count; ++unit) {
        double preactivation = bias[unit];
        for (int tap = 0; tap < layer.kernel_size * layer.kernel_size; ++tap) {
          const int y = pixel / out.shape.width + tap / layer.kernel_size - padding;
          const int x = pixel % out.shape.width + tap % layer.kernel_size - padding;
          if (y < 0 || x < 0 || y >= in.shape.height || x >= in.shape.width) continue;
          for (int c = 0; c < in.shape.channels; ++c)
            preactivation +=
                in.get_value(y, x, c) *
                weights[(tap * in.shape.channels + c) * pad_columns(layer.unit_count) + unit];
        }
        out.get_value(0, pixel, unit) = apply_activation(layer.activation, preactivation);
      }
    }
    return out;
  }

  static Image apply_pool(Image in, int size) {
    Image out{{in.shape.height / size, in.shape.width / size, in.shape.channels}};
    std::ranges::fill(out.values, -1e300);
    for (int y = 0; y < out.shape.height * size; ++y) {
      for (int x = 0; x < out.shape.width * size; ++x) {
        for (int c = 0; c < in.shape.channels; ++c)
          out.get_value(y / size, x / size, c) =
              std::max(out.get_value(y / size, x / size, c), in.get_value(y, x, c));
      }
    }
    return out;
  }

  Values compute_scores(int64_t document) {
    Image image = inputs[document];
    size_t layer_index = config.has_sparse_input() ? 0 : 1;
    for (const LayerConfig& layer : config.hidden) {
      if (layer.type == "dropout") {
        const DropoutMask mask =
            DropoutMask::from_rate(layer.dropout_rate, combine_hashes(dropout_seed, ~layer_index));
        for (size_t i = 0; i < image.values.size(); ++i)
          image.values[i] *=
              mask.is_retained(mask.get_salt(document), i) ? 1 / (1.0 - layer.dropout_rate) : 0;
      } else {
        image = layer.type == "pool" ? apply_pool(image, layer.kernel_size)
                                     : apply_linear(image, layer, layer_index);
      }
      ++layer_index;
    }
    return apply_linear(image, {"dense", config.label_count, Activation::kNone}, layer_index)
        .values;
  }

  double compute_loss(int64_t document) {
    const Values all = compute_scores(document);
    double total = 0;
    for (const double score : all) total += std::exp(score);
    double sum = 0;
    for (size_t label = 0; label < all.size(); ++label) {
      const bool is_positive = std::ranges::contains(labels[document], label);
      const double signed_score = is_positive ? all[label] : -all[label];
      if (config.loss == Loss::kHinge) sum += std::pow(std::max(0.0, 1 - signed_score), 2) / 2;
      if (config.loss == Loss::kSigmoid) sum += std::log(1 + std::exp(-signed_score));
      if (config.loss == Loss::kSoftmax && is_positive)
        sum -=
            std::log(std::exp(all[label]) / total) / static_cast<double>(labels[document].size());
    }
    return sum;
  }

  // The derivative of the batch's mean loss.
  double compute_derivative(double& weight) {
    constexpr double kStep = 1e-7;
    const double original = weight;
    double difference = 0;
    for (const int sign : {-1, 1}) {
      weight = original + sign * kStep;
      for (int64_t document = 0; document < labels.size(); ++document)
        difference += sign * compute_loss(document);
    }
    weight = original;
    return difference / (2 * kStep) / static_cast<double>(labels.size());
  }
};

// A network after one step of gradient descent with a learning rate of 1.
class TrainedNetwork {
 public:
  TrainedNetwork(Backend& backend, const NetworkSpec& spec, Profile* profile = nullptr)
      : rows_(backend.get_device_memory()) {
    reference.config = {kSparseFeatures,          spec.shape,
                        spec.shape.channels == 3, parse_layer_configs(spec.layers),
                        spec.label_count,         spec.loss};
    const NetworkConfig& config = reference.config;
    model_ = create_model({.labels = std::vector<std::string>(spec.label_count),
                           .hidden_layers = config.hidden,
                           .loss = spec.loss},
                          {{config.has_sparse_input() ? InputSchema::kSparse : InputSchema::kImages,
                            spec.shape, config.is_uint8},
                           kSparseFeatures},
                          {});
    for (uint64_t seed = 0; Module* module : model_.get_modules())
      module->begin_training(backend, seed++);
    for (int document = 0; document < spec.document_count; ++document) {
      for (int i = 0; i <= document % 2; ++i)
        reference.labels.values.push_back(random_.next_int(spec.label_count));
      reference.labels.finish_row();
    }
    spec.shape.size() > 0 ? make_dense_rows(spec) : make_sparse_rows(spec);
    reference.tensors.merge(download_weights());

    DeviceRaggedArray labels(backend.get_device_memory());
    labels.assign(reference.labels);
    Array<float> device_losses(backend.get_device_memory(), spec.document_count);
    const auto index = model_.layers[0]->create_batch_index(
        backend, rows_.view(), std::vector<int64_t>{0, spec.document_count});
    TrainStep(backend, model_, profile)
        .run({rows_.view(), DropoutMask::from_rate(0, reference.dropout_seed), index.get()},
             {labels.view(), std::ssize(reference.labels.values), 0, device_losses.data(),
              LearningRates{0, Optimiser::make_momentum(spec.document_count, 1)}});
    losses = device_losses.download();
  }

  std::map<std::string, Values> download_weights() {
    std::map<std::string, Values> all;
    for (const Tensor& tensor : model_.get_module_tensors(&Module::get_tensors)) {
      if (!tensor.name.ends_with("weights") && !tensor.name.ends_with("bias")) continue;
      const std::vector<float> values = static_cast<Array<float>*>(tensor.buffer)->download();
      all[tensor.name] = {values.begin(), values.end()};
    }
    return all;
  }

  Reference reference;
  std::vector<float> losses;

 private:
  void make_dense_rows(const NetworkSpec& spec) {
    const int size = spec.shape.size();
    const bool is_uint8 = reference.config.is_uint8;
    std::vector<float> means;
    std::vector<float> scales;
    for (int i = 0; i < size; ++i) {
      means.push_back(random_.next_float(100, 150));
      scales.push_back(random_.next_float(0.005, 0.02));
    }
    model_.layers[0]->get_float_tensor("means") = Array<float>(rows_.ids.get_memory(), means);
    model_.layers[0]->get_float_tensor("scales") = Array<float>(rows_.ids.get_memory(), scales);
    std::string row_bytes;
    std::vector<RowSpan> spans;
    for (int document = 0; document < spec.document_count; ++document) {
      spans.push_back({std::ssize(row_bytes), size, 1});
      Image& image = reference.inputs.emplace_back(Image{spec.shape});
      for (int i = 0; i < size; ++i) {
        const bool missing = !is_uint8 && i == document;
        const float value = is_uint8  ? static_cast<float>(random_.next_int(256))
                            : missing ? NAN
                                      : random_.next_float(0, 255);
        if (is_uint8) row_bytes += static_cast<char>(static_cast<uint8_t>(value));
        if (!is_uint8) row_bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        image.values[i] = missing ? 0 : (double{value} - means[i]) * scales[i];
      }
    }
    rows_.spans.assign(spans);
    rows_.dense_bytes.assign(row_bytes);
  }

  void make_sparse_rows(const NetworkSpec& spec) {
    for (int document = 0; document < spec.document_count; ++document) {
      Image& image = reference.inputs.emplace_back(Image{{1, 1, kSparseFeatures}});
      rows_.spans.append(std::array{RowSpan{rows_.get_entry_count(), 2, 1}});
      for (const uint32_t id : {document, document + 3}) {
        rows_.ids.append(std::array{id});
        rows_.values.append(std::array{encode_half(0.5)});
        image.values[id] = 0.5;
      }
    }
    const int unit_count = reference.config.hidden[0].unit_count;
    std::vector<Half> weights_fp16(size_t{kSparseFeatures} * pad_columns(unit_count));
    for (size_t i = 0; i < weights_fp16.size(); ++i) {
      if (static_cast<int>(i) % pad_columns(unit_count) < unit_count)
        weights_fp16[i] = encode_half(random_.next_float(-1, 1));
      reference.tensors["layers.0.weights"].push_back(decode_half(weights_fp16[i]));
    }
    model_.layers[0]->get_training_state()[0].buffer->overwrite(
        std::as_bytes(std::span(weights_fp16)));
  }

  Random random_{11};
  Model model_;
  Rows rows_;
};

// No sum here has over 300 terms, nor a sum of magnitudes over 16, and five layers compound them.
constexpr double kTolerance = 5 * 17 * 16 * 0x1p-24;  // errors grow as the square root of the terms

NN_BACKEND_TEST("a network's losses and gradients match those of one in double precision") {
  Random random(2);
  for (const NetworkSpec& spec : kNetworkSpecs) {
    INFO(spec.layers);
    TrainedNetwork network(backend, spec);
    for (int document = 0; document < spec.document_count; ++document)
      REQUIRE(std::abs(network.losses[document] - network.reference.compute_loss(document)) <
              kTolerance);
    for (const auto& tensor : network.download_weights()) {
      const auto& [name, after] = tensor;
      Values& before = network.reference.tensors.at(name);
      std::vector<size_t> nonzero_indices;
      for (size_t i = 0; i < after.size(); ++i) {
        if (after[i] != 0) nonzero_indices.push_back(i);
      }
      double max_magnitude = 0;
      for (int sample = 0; sample < 10; ++sample) {
        const size_t index = sample == 0 ? nonzero_indices.front()
                             : sample == 1
                                 ? nonzero_indices.back()
                                 : nonzero_indices[random.next_int(std::ssize(nonzero_indices))];
        const double derivative = network.reference.compute_derivative(before[index]);
        INFO(tensor.first, " at ", index);
        REQUIRE(std::abs(before[index] - after[index] - derivative) < kTolerance);
        max_magnitude = std::max(max_magnitude, std::abs(derivative));
      }
      REQUIRE(max_magnitude > 10 * kTolerance);
    }
  }
}

NN_BACKEND_TEST("a profiled step gives the same weights, and a line for each layer and pass") {
  for (const NetworkSpec& spec : {kNetworkSpecs[0], kNetworkSpecs[6]}) {
    Profile profile;
    const auto profiled = TrainedNetwork(backend, spec, &profile).download_weights();
    for (const auto& [name, values] : TrainedNetwork(backend, spec).download_weights()) {
      REQUIRE(std::ranges::equal(values, profiled.at(name),
                                 [](double a, double b) { return std::abs(a - b) < kTolerance; }));
    }
    if (spec.shape.size() == 0) continue;
    std::string passes;
    for (const Profile::Line& line : profile.lines)
      passes += std::to_string(line.layer) + line.pass[0];
    CHECK(passes == "0f1f2f2l2b1u2u");
    CHECK(profile.lines[1].cost.flops == 2 * 5 * 7 * 20);
  }
}

TEST_CASE("the activations follow their definitions, and propagate NaN") {
  for (int step = -3900; step <= 3900; ++step) {
    const float x = static_cast<float>(step) / 100;
    REQUIRE(std::abs(fast_exp(x) / std::exp(double{x}) - 1) < 3e-7);
    for (const Activation activation : {Activation::kRelu, Activation::kSigmoid, Activation::kTanh})
      REQUIRE(std::abs(activate(activation, x) - apply_activation(activation, x)) < 4e-7);
  }
  CHECK(activate(Activation::kTanh, -INFINITY) == -1);
  CHECK(std::isnan(activate(Activation::kSigmoid, NAN)));
}

}  // namespace
}  // namespace nnsim::test::networks
