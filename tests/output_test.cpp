#include <algorithm>
#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/logit.h"

namespace nnsim::test {
namespace {

constexpr int kDocuments = 11;

std::vector<Prediction> top_k(Backend& backend, const std::vector<float>& scores, int label_count,
                              Calibration calibration, int k) {
  Array<float> on_device(backend.get_device_memory(), scores);
  Array<Prediction> out(backend.get_device_memory(), int64_t{kDocuments} * k);
  backend.execute(TopK{{on_device.data(), kDocuments, label_count}, calibration, {out.data(), k}});
  return out.download();
}

void check_ranking(std::span<const float> scores, Calibration calibration,
                   std::span<const Prediction> ranked) {
  std::vector<int> order(scores.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(), [&](int label) { return scores[label]; });
  const auto odds = [&](float score) {
    return std::exp(compute_reference_logit(calibration, score));
  };
  double total = 0;
  for (const float score : scores) total += odds(score);
  for (size_t place = 0; place < ranked.size(); ++place) {
    const double own = odds(scores[order[place]]);
    REQUIRE(ranked[place].label == order[place]);
    // Each term of the total, and each exponential, adds a few roundings of 2^-24.
    REQUIRE(
        std::abs(ranked[place].probability - own / (calibration.multi_label ? 1 + own : total)) <
        static_cast<double>(scores.size() + 16) * 0x1p-24);
  }
}

NN_BACKEND_TEST("the best labels come in order, ties by number, with their probabilities") {
  Random random(1);
  for (const int label_count : {2, 15, 16, 17, 32, 33, 100}) {
    const size_t stride = pad_columns(label_count);
    std::vector<float> scores(kDocuments * stride);
    for (size_t i = 0; i < scores.size(); ++i) {
      // Many are equal, and those of the odd rows all lie below the padding's zeros.
      if (static_cast<int>(i % stride) < label_count)
        scores[i] = static_cast<float>(1 - i / stride % 2) -
                    0.25F * static_cast<float>(1 + random.next_int(i < stride ? 80 : 12));
    }
    for (const Calibration calibration :
         {Calibration{false, {3.5F, 5, 2, 1}}, Calibration{true, {2, 4, 3, 0.5F}, 0.25F}}) {
      for (const int k : {1, 2, label_count}) {
        INFO(label_count, " label_count, k ", k, ", multi-label ", calibration.multi_label);
        const std::vector<Prediction> out = top_k(backend, scores, label_count, calibration, k);
        for (size_t document = 0; document < kDocuments; ++document) {
          check_ranking(std::span(scores).subspan(document * stride, label_count), calibration,
                        std::span(out).subspan(document * k, k));
        }
      }
    }
  }
}

NN_BACKEND_TEST("the hinge asks of each document only its own margins") {
  RaggedArray labels;
  for (const int32_t label : {0, 0, 1}) labels.add(std::array{label});
  labels.margins = {{}, {0.25F, -0.5F}, {0.5F, 0.25F}};
  DeviceRaggedArray on_device(backend.get_device_memory());
  on_device.assign(labels);
  std::vector<float> all(size_t{2} * kRowAlignment);
  all[0] = all[kRowAlignment] = 0.25F;
  all[1] = all[kRowAlignment + 1] = 0.125F;
  Array<float> scores(backend.get_device_memory(), all);
  Array<float> gradient(backend.get_device_memory(), scores.size());
  Array<float> losses(backend.get_device_memory(), 2);
  backend.execute(ComputeLoss{Loss::kHinge,
                              {scores.data(), 2, 2},
                              on_device.view().slice(1, 3),
                              {gradient.data(), 2, 2},
                              losses.data()});
  CHECK(losses.download() == std::vector{0.0F, (0.5F * 0.5F + 0.375F * 0.375F) / 2});
  CHECK(gradient.download()[kRowAlignment] == 0.5F);
  CHECK(gradient.download()[kRowAlignment + 1] == -0.375F);
}

NN_BACKEND_TEST("scores that are not numbers still give labels of the model, and probabilities") {
  constexpr int kLabels = 3;
  const float odd[] = {NAN, -NAN, INFINITY, -INFINITY, 1};
  Random random(2);
  std::vector<float> scores(size_t{kDocuments} * kRowAlignment);
  for (float& score : scores) score = odd[random.next_int(5)];
  for (const Prediction one : top_k(backend, scores, kLabels, {}, kLabels)) {
    CHECK((one.label >= 0 && one.label < kLabels));
    CHECK((one.probability >= 0 && one.probability <= 1));
  }
}

}  // namespace
}  // namespace nnsim::test
