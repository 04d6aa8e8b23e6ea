// Metrics that need more than a document's five best labels, and the confusion counter.
#include "common/evaluation/evaluator.h"

#include <algorithm>
#include <map>

#include "common/evaluation/confusion_counter.h"
#include "tests/support/models.h"

namespace nnsim::test {
namespace {

NN_BACKEND_TEST("micro-F1 counts every selected label, however many a document has") {
  constexpr int kLabelCount = 45;
  Random random(1);
  std::vector<Example> examples = make_topic_examples(12, 3, 1, 1);
  for (size_t i = 0; i < examples.size(); ++i) {
    examples[i].labels.clear();
    for (int label = 0; label < std::array{2, 12, kLabelCount}[i % 3]; ++label)
      examples[i].labels.push_back(std::to_string(label));
  }
  const DeviceModel device_model(train_on(backend, pool, examples, {{}, 3, 6}), backend);
  const Model& model = *device_model.get_model();
  for (Example& example : examples)
    example.labels[0] = std::to_string(random.next_int(2 * kLabelCount));
  Predictor predictor(backend, pool, device_model);
  const Documents documents = make_documents(examples);
  const std::vector<Prediction> ranked = predict_documents(predictor, documents, kLabelCount);

  // Thresholds that the first document passes with one label, with 20 and with 43.
  for (const int depth : {1, 20, 43}) {
    const double threshold = ranked[depth - 1].probability;
    double correct_count = 0;
    double selected_count = 0;
    for (size_t i = 0; i < ranked.size(); ++i) {
      if (!reaches_threshold(ranked[i].probability, threshold)) continue;
      ++selected_count;
      correct_count +=
          std::ranges::contains(examples[i / kLabelCount].labels, model.labels[ranked[i].label]);
    }
    Evaluator evaluator(predictor, {threshold, false});
    evaluator.add(documents);
    const Evaluation result = evaluator.compute_result();
    double target_count = 0;
    for (const LabelScore& label : result.per_label)
      target_count += static_cast<double>(label.support);
    CHECK(result.coverage[0].document_count == documents.size());
    CHECK(result.micro_precision == doctest::Approx(correct_count / selected_count));
    CHECK(result.micro_f1 == doctest::Approx(2 * correct_count / (selected_count + target_count)));
  }
}

TEST_CASE(
    "confusion counts are exact within capacity, and otherwise within the reported undercount") {
  for (const int64_t capacity : {1000, 20}) {
    ConfusionCounter confusions(capacity);
    std::map<std::pair<int32_t, int32_t>, int64_t> exact;
    Random random(1);
    for (int i = 0; i < 3000; ++i) {
      const auto pair =
          i % 4 == 0 ? std::pair(7, 9) : std::pair(random.next_int(30), random.next_int(30));
      confusions.add(pair.first, pair.second);
      ++exact[pair];
    }
    const std::vector<Confusion> sorted = confusions.get_sorted_confusions();
    CHECK(std::ssize(sorted) <= capacity);
    CHECK((confusions.get_max_undercount() == 0) == (capacity == 1000));
    CHECK((sorted[0].target == 7 && sorted[0].predicted == 9));
    for (const Confusion& confusion : sorted)
      exact[{confusion.target, confusion.predicted}] -= confusion.document_count;
    for (const auto& [pair, undercount] : exact)
      CHECK((undercount >= 0 && undercount <= confusions.get_max_undercount()));
  }
}

}  // namespace
}  // namespace nnsim::test
