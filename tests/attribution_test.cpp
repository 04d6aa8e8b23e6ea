#include "tests/support/backends.h"
#include "tests/support/half.h"

namespace nnsim::test {
namespace {

constexpr int kFeatureCount = 50;
constexpr float kSentinel = 7;

NN_BACKEND_TEST("each entry's attribution is its value times its weight row times the gradient") {
  Random random(1);
  for (const int unit_count : {1, 15, 16, 17, 64, 65, 130}) {
    const int stride = pad_columns(unit_count);
    std::vector<int8_t> weights(kFeatureCount * stride);
    std::vector<float> row_scales;
    for (int id = 0; id < kFeatureCount; ++id) {
      row_scales.push_back(random.next_float(0.001, 0.02));
      for (int unit = 0; unit < unit_count; ++unit)
        weights[id * stride + unit] = static_cast<int8_t>(random.next_int(255) - 127);
    }

    // The rows are stored in reverse order, each after a gap.
    std::vector<RowSpan> spans;
    std::vector<uint32_t> ids;
    std::vector<Half> values;
    for (const int size : {0, 1, 15, 16, 17, 31, 32, 33, 100}) {
      spans.insert(spans.begin(), {std::ssize(ids) + 1, size, random.next_float(0.1, 0.3)});
      for (int i = 0; i <= size; ++i) {
        ids.push_back(random.next_int(kFeatureCount));
        values.push_back(encode_half(random.next_float(0.2, 2)));
      }
    }
    std::vector<float> gradient(spans.size() * stride);
    for (size_t i = 0; i < gradient.size(); ++i)
      gradient[i] = static_cast<int>(i % stride) < unit_count ? random.next_float(-1, 1) : 0;

    Memory& memory = backend.get_device_memory();
    Rows rows(memory);
    rows.spans.assign(spans);
    rows.ids.assign(ids);
    rows.values.assign(values);
    const Array<int8_t> device_weights(memory, weights);
    const Array<float> device_scales(memory, row_scales);
    Array<float> device_gradient(memory, gradient);
    Array<float> device_attributions(memory, std::vector(ids.size(), kSentinel));
    backend.execute(SparseLinearAttribution{rows.view(),
                                            {device_weights.data(), kFeatureCount, unit_count},
                                            device_scales.data(),
                                            {device_gradient.data(), std::ssize(spans), unit_count},
                                            device_attributions.data()});
    const std::vector<float> attributions = device_attributions.download();

    for (size_t document = 0; document < spans.size(); ++document) {
      const RowSpan span = spans[document];
      INFO(unit_count, " units, ", span.size, " entries");
      REQUIRE(attributions[span.start - 1] == kSentinel);
      for (int64_t entry = span.start; entry < span.start + span.size; ++entry) {
        double expected = 0;
        double magnitude = 0;
        for (int unit = 0; unit < unit_count; ++unit) {
          const double term = decode_half(values[entry]) * span.scale * row_scales[ids[entry]] *
                              weights[ids[entry] * stride + unit] *
                              gradient[document * stride + unit];
          expected += term;
          magnitude += std::abs(term);
        }
        // A term has a relative rounding error of 2^-24 from each of its four products and from
        // each addition.
        REQUIRE(std::abs(attributions[entry] - expected) <= (unit_count + 4) * 0x1p-24 * magnitude);
      }
    }
  }
}

}  // namespace
}  // namespace nnsim::test
