// The layers' ops against a network in double precision, and its finite differences.
#include <algorithm>

#include "tests/support/backends.h"
#include "tests/support/half.h"

namespace nnsim::test {
namespace {

using Vector = std::vector<double>;
using Rows2d = std::vector<Vector>;

// Sizes on both sides of each vector, warp and tile edge.
struct NetworkShape {
  int document_count, feature_count;
  std::vector<int> unit_counts;  // the last is the label count
};
const NetworkShape kShapes[] = {{1, 1, {1, 2}},         {5, 40, {15, 17}},  {33, 70, {64, 3}},
                                {7, 300, {65, 33, 49}}, {3, 20, {130, 70}}, {2, 1100, {3, 2}},
                                {90, 9, {270, 2}}};

// In weights[layer], the last row is the bias.
struct Reference {
  Rows2d inputs;  // after dropout
  RaggedArray labels;
  std::vector<Rows2d> weights;

  Vector compute_scores(size_t document) const {
    Vector values = inputs[document];
    for (const Rows2d& layer : weights) {
      Vector preactivation = layer.back();
      for (size_t input = 0; input < values.size(); ++input) {
        for (size_t unit = 0; unit < preactivation.size() && values[input] != 0; ++unit)
          preactivation[unit] += values[input] * layer[input][unit];
      }
      for (double& value : preactivation)
        value = &layer == &weights.back() ? value : std::max(value, 0.0);
      values = preactivation;
    }
    return values;
  }

  double compute_loss(size_t document) const {
    const Vector all = compute_scores(document);
    double sum = 0;
    for (size_t label = 0; label < all.size(); ++label) {
      const double sign =
          std::ranges::contains(labels[static_cast<int64_t>(document)], label) ? 1 : -1;
      sum += std::pow(std::max(0.0, 1 - sign * all[label]), 2) / 2;
    }
    return sum;
  }

  double compute_derivative(size_t layer, size_t row, size_t unit) {
    constexpr double kStep = 1e-7;
    double& weight = weights[layer][row][unit];
    const double original = weight;
    double difference = 0;
    for (const int side : {-1, 1}) {
      weight = original + side * kStep;
      for (size_t document = 0; document < inputs.size(); ++document)
        difference += side * compute_loss(document);
    }
    weight = original;
    return difference / (2 * kStep);
  }
};

// Parameters with Adam's moments, which start at zero.
struct Parameters {
  Parameters(Memory& memory, const std::vector<float>& first)
      : values(memory, first), means(memory, values.size()), squares(memory, values.size()) {}

  ParameterState view() { return {values.data(), means.data(), squares.data()}; }

  Array<float> values, means, squares;
};

std::vector<float> flatten(std::span<const Vector> table, bool transposed = false) {
  const auto columns = static_cast<int>(transposed ? table.size() : table[0].size());
  std::vector<float> flat((transposed ? table[0].size() : table.size()) * pad_columns(columns));
  for (size_t i = 0; i < table.size(); ++i) {
    for (size_t j = 0; j < table[i].size(); ++j) {
      flat[transposed ? j * pad_columns(columns) + i : i * pad_columns(columns) + j] =
          static_cast<float>(table[i][j]);
    }
  }
  return flat;
}

// One training step, op by op. The batch is the second of two.
class TrainingStepFixture {
 public:
  static constexpr float kSparseRate = 0.5F;
  static constexpr float kDenseRate = 0.01F;

  TrainingStepFixture(Backend& backend, const NetworkShape& shape)
      : backend_(backend), shape_(shape), memory_(backend.get_device_memory()) {
    make_rows();
    make_weights();
    run();
  }

  Reference reference;
  std::vector<float> scores, losses;
  Array<Half> weights_fp16;
  Array<float> accumulators;
  std::vector<Parameters> biases, transposed_weights;  // the latter from layer 1 on
  std::vector<Array<float>> dense_weights;

 private:
  void make_rows() {
    std::vector<RowSpan> spans = {{0, 1, 1}};
    std::vector<uint32_t> ids = {0};
    std::vector<Half> values = {encode_half(1)};
    for (int document = 0; document < shape_.document_count; ++document) {
      RowSpan span{std::ssize(ids), 0, random_.next_float(0.1, 0.3)};
      Vector& input = reference.inputs.emplace_back(shape_.feature_count);
      for (int id = 0; id < shape_.feature_count && document != 2; ++id) {
        if (id > 3 && random_.next_int(document == 0 ? 1 : 6) > 0) continue;
        ids.push_back(id);
        values.push_back(encode_half(random_.next_float(0.2, 2)));
        ++span.size;
        if (dropout_.is_retained(dropout_.get_salt(document), id))
          input[id] = decode_half(values.back()) * span.scale / (1 - 0.25);
      }
      spans.push_back(span);
      for (int i = 0; i <= document % 2; ++i)
        reference.labels.values.push_back(random_.next_int(shape_.unit_counts.back()));
      reference.labels.finish_row();
    }
    rows_.spans.assign(spans);
    rows_.ids.assign(ids);
    rows_.values.assign(values);
  }

  void make_weights() {
    for (size_t layer = 0; layer < shape_.unit_counts.size(); ++layer) {
      Rows2d& table = reference.weights.emplace_back(get_input_count(layer) + 1,
                                                     Vector(shape_.unit_counts[layer]));
      for (Vector& row : table) {
        for (double& weight : row) weight = decode_half(encode_half(random_.next_float(-0.5, 0.5)));
      }
      // Puts many labels past their margin, where they have no gradient.
      for (double& bias : table.back()) bias -= layer + 1 == shape_.unit_counts.size() ? 1 : 0;
      const std::span<const Vector> matrix(table.data(), get_input_count(layer));
      biases.emplace_back(memory_, flatten({&table.back(), 1}));
      dense_weights.emplace_back(memory_, flatten(matrix));
      transposed_weights.emplace_back(memory_, flatten(matrix, true));
    }
    std::vector<Half> bits;
    for (const float weight : dense_weights[0].download()) bits.push_back(encode_half(weight));
    weights_fp16 = Array<Half>(memory_, bits);
    accumulators = Array<float>(memory_, shape_.feature_count);
  }

  int get_input_count(size_t layer) const {
    return layer == 0 ? shape_.feature_count : shape_.unit_counts[layer - 1];
  }

  MatrixView allocate_matrix(size_t layer) {
    const int unit_count = shape_.unit_counts[layer];
    return {storage_.emplace_back(memory_, int64_t{shape_.document_count} * pad_columns(unit_count))
                .data(),
            shape_.document_count, unit_count};
  }

  void run() {
    const size_t layers = shape_.unit_counts.size();
    const std::vector<int64_t> bounds = {0, 1, 1 + shape_.document_count};
    const auto index = backend_.create_batch_index(rows_.view(), shape_.feature_count, bounds);
    const SparseBatch batch{rows_.view().slice(bounds[1], bounds[2]), dropout_, index.get(), 1};
    const auto get_weights = [&](size_t layer) {
      return MatrixView{dense_weights[layer].data(), get_input_count(layer),
                        shape_.unit_counts[layer]};
    };

    std::vector<MatrixView> outputs = {allocate_matrix(0)};
    // In two row ranges, as a backend may partition it.
    for (const auto& [begin, end] : {std::pair(0, 1), std::pair(1, shape_.document_count)}) {
      backend_.execute(
          SparseLinearForward{batch.slice(begin, end),
                              {weights_fp16.data(), shape_.feature_count, shape_.unit_counts[0]},
                              {},
                              nullptr,
                              biases[0].values.data(),
                              outputs[0].slice(begin, end)});
    }
    for (size_t layer = 1; layer < layers; ++layer) {
      outputs.push_back(allocate_matrix(layer));
      backend_.execute(LinearForward{
          outputs[layer - 1], get_weights(layer), biases[layer].values.data(),
          layer + 1 < layers ? Activation::kRelu : Activation::kNone, outputs[layer]});
    }
    scores = storage_.back().download();

    DeviceRaggedArray labels(memory_);
    labels.assign(reference.labels);
    Array<float> loss_array(memory_, shape_.document_count);
    Gradient gradient{allocate_matrix(layers - 1), loss_array.data()};
    backend_.execute(ComputeLoss{Loss::kHinge, outputs.back(), labels.view(),
                                 gradient.grad_preactivation, loss_array.data()});
    const Optimiser optimiser = Optimiser::make_adam(1, kDenseRate);
    for (size_t layer = layers - 1; layer > 0; --layer) {
      const MatrixView grad_input = allocate_matrix(layer - 1);
      backend_.execute(LinearBackward{outputs[layer - 1],
                                      Activation::kRelu,
                                      gradient,
                                      get_weights(layer),
                                      {transposed_weights[layer].values.data(),
                                       shape_.unit_counts[layer], get_input_count(layer)},
                                      grad_input});
      backend_.execute(LinearUpdate{outputs[layer - 1], gradient, transposed_weights[layer].view(),
                                    true, get_weights(layer), biases[layer].view(), optimiser});
      gradient.grad_preactivation = grad_input;
    }
    backend_.execute(
        SparseLinearUpdate{batch,
                           gradient,
                           {weights_fp16.data(), shape_.feature_count, shape_.unit_counts[0]},
                           accumulators.data(),
                           kSparseRate,
                           biases[0].view(),
                           optimiser});
    losses = loss_array.download();
  }

  Backend& backend_;
  const NetworkShape& shape_;
  Memory& memory_;
  Random random_{7};
  DropoutMask dropout_ = DropoutMask::from_rate(0.25F, 99);
  Rows rows_{memory_};
  std::vector<Array<float>> storage_;
};

// A sum of n terms in float is off by at most n * 2^-24 of their magnitudes' sum. Through all
// layers n is under 512 here, and that sum under 32 times the larger of 1 and the result.
bool is_close(double value, double expected) {
  return std::abs(value - expected) <= 512 * 0x1p-24 * 32 * std::max(1.0, std::abs(expected));
}

NN_BACKEND_TEST("scores and losses match the double-precision network") {
  for (const NetworkShape& shape : kShapes) {
    const TrainingStepFixture step(backend, shape);
    for (int document = 0; document < shape.document_count; ++document) {
      INFO(shape.feature_count, " features, document ", document);
      const auto first =
          step.scores.begin() + int64_t{document} * pad_columns(shape.unit_counts.back());
      REQUIRE(std::ranges::equal(std::span(first, shape.unit_counts.back()),
                                 step.reference.compute_scores(document), is_close));
      REQUIRE(is_close(step.losses[document], step.reference.compute_loss(document)));
    }
  }
}

// After the first step, Adam's mean is a tenth of the gradient, and the weight has moved by the
// learning rate.
void check_adam(const Parameters& trained, size_t index, double before, double derivative) {
  REQUIRE(is_close(10 * trained.means.download()[index], derivative));
  if (std::abs(derivative) < 0.01) return;
  REQUIRE(std::abs(before - std::copysign(TrainingStepFixture::kDenseRate, derivative) -
                   trained.values.download()[index]) < 1e-5);
}

void check_sparse_row(TrainingStepFixture& step, int id) {
  const Vector before = step.reference.weights[0][id];
  Vector derivatives;
  double squares = 0;
  for (size_t unit = 0; unit < before.size(); ++unit)
    squares +=
        std::pow(derivatives.emplace_back(step.reference.compute_derivative(0, id, unit)), 2);
  REQUIRE(is_close(step.accumulators.download()[id], squares));
  const std::vector<Half> weights_fp16 = step.weights_fp16.download();
  for (size_t unit = 0; unit < before.size(); ++unit) {
    const double expected = before[unit] - TrainingStepFixture::kSparseRate * derivatives[unit] /
                                               std::sqrt(squares + 4);
    // An FP16 value below 1 has an error of at most 2^-11, even if it is truncated.
    REQUIRE(std::abs(decode_half(
                         weights_fp16[id * pad_columns(static_cast<int>(before.size())) + unit]) -
                     expected) < 0x1p-11 + 1e-5);
  }
}

NN_BACKEND_TEST("every layer's step follows the loss's finite differences") {
  Random random(3);
  for (const NetworkShape& shape : kShapes) {
    TrainingStepFixture step(backend, shape);
    for (const int id : {0, shape.feature_count / 2, shape.feature_count - 1})
      check_sparse_row(step, id);
    for (size_t layer = 0; layer < shape.unit_counts.size(); ++layer) {
      const Rows2d before = step.reference.weights[layer];
      const auto inputs = static_cast<int>(before.size() - 1);
      const int unit_count = shape.unit_counts[layer];
      for (int sample = 0; sample < 12; ++sample) {
        const int unit = sample == 0 ? unit_count - 1 : random.next_int(unit_count);
        const int input = sample == 0 ? inputs - 1 : random.next_int(inputs);
        INFO(shape.feature_count, " features, layer ", layer, ", unit ", unit, ", input ", input);
        check_adam(step.biases[layer], unit, before.back()[unit],
                   step.reference.compute_derivative(layer, inputs, unit));
        if (layer == 0) continue;
        const size_t index = unit * pad_columns(inputs) + input;
        check_adam(step.transposed_weights[layer], index, before[input][unit],
                   step.reference.compute_derivative(layer, input, unit));
        REQUIRE(step.dense_weights[layer].download()[input * pad_columns(unit_count) + unit] ==
                step.transposed_weights[layer].values.download()[index]);
      }
    }
  }
}

NN_BACKEND_TEST(
    "int8 weights are within half a quantisation step, as the forward pass reads them") {
  Random random(5);
  for (const int unit_count : {1, 17, 64, 130, kMaxSparseUnits}) {
    constexpr int64_t kFeatureCount = 9;
    Memory& memory = backend.get_device_memory();
    const int64_t stride = pad_columns(unit_count);
    std::vector<Half> bits(kFeatureCount * stride);
    for (int64_t id = 1; id < kFeatureCount; ++id) {
      for (int unit = 0; unit < unit_count; ++unit)
        bits[id * stride + unit] =
            encode_half(std::ldexp(random.next_float(-1, 1), -static_cast<int>(id)));
    }
    const Array<Half> weights_fp16(memory, bits);
    Array<int8_t> weights_int8(memory, weights_fp16.size());
    Array<float> scales(memory, kFeatureCount);
    backend.execute(QuantiseRows{{weights_fp16.data(), kFeatureCount, unit_count},
                                 {weights_int8.data(), kFeatureCount, unit_count},
                                 scales.data()});

    // Document i has only feature i, and a bias of 1 keeps the ReLU active.
    Rows rows(memory);
    std::vector<RowSpan> spans;
    std::vector<uint32_t> ids;
    for (int64_t id = 0; id < kFeatureCount; ++id) {
      spans.push_back({id, 1, 0.5F});
      ids.push_back(id);
    }
    rows.spans.assign(spans);
    rows.ids.assign(ids);
    rows.values.assign(std::vector<Half>(kFeatureCount, encode_half(2)));
    std::vector<float> ones(unit_count, 1);
    ones.resize(stride);
    const Array<float> bias(memory, ones);
    Array<float> out(memory, weights_fp16.size());
    backend.execute(SparseLinearForward{{rows.view()},
                                        {},
                                        {weights_int8.data(), kFeatureCount, unit_count},
                                        scales.data(),
                                        bias.data(),
                                        {out.data(), kFeatureCount, unit_count}});
    const std::vector<float> results = out.download();
    for (size_t i = 0; i < bits.size(); ++i) {
      const double max_magnitude = std::ldexp(1, -static_cast<int>(i / stride));
      REQUIRE(std::abs(results[i] - ones[i % stride] - decode_half(bits[i])) <=
              max_magnitude / 254 + 0x1p-22);
    }
  }
}

TEST_CASE("dropout drops at its rate, independently for each document and feature") {
  constexpr int kSide = 300;
  const DropoutMask dropout = DropoutMask::from_rate(0.4F, 12345);
  const auto get_mask = [&](int document, int id) {
    return dropout.is_retained(dropout.get_salt(document), id) ? 1.0 : 0.0;
  };
  double retained_count = 0;
  double feature_pairs = 0;
  double document_pairs = 0;
  for (int document = 0; document < kSide; ++document) {
    for (int id = 0; id < kSide; ++id) {
      retained_count += get_mask(document, id);
      feature_pairs += get_mask(document, id) * get_mask(document, id + 1);
      document_pairs += get_mask(document, id) * get_mask(document + 1, id);
    }
  }
  // Five standard deviations, each about 0.002.
  CHECK(std::abs(retained_count / (kSide * kSide) - 0.6) < 0.01);
  CHECK(std::abs(feature_pairs / (kSide * kSide) - 0.36) < 0.01);
  CHECK(std::abs(document_pairs / (kSide * kSide) - 0.36) < 0.01);
}

}  // namespace
}  // namespace nnsim::test
