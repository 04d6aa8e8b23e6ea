#include "jobs/verify/mistakes.h"

#include <algorithm>

namespace nnsim {
namespace {

constexpr size_t kMaxRetainedCount = 50;
constexpr int kAttributionsPerSide = 5;

Location get_location(const RecordBatch& batch, int64_t document) {
  const Record& record = batch.records[document];
  if (batch.file_schema->format == InputFormat::kDocuments ||
      (record.line == 0 && !record.id.empty()))
    return {std::string(record.id)};
  return {batch.file_schema->name, record.line};
}

}  // namespace

void Mistakes::add(const RecordBatch& batch, const RaggedArray& labels,
                   std::span<const Prediction> best) {
  const Documents& documents = batch.documents;
  for (int64_t i = 0; i < labels.size(); ++i) {
    const std::span<const int32_t> targets = labels[i];
    if (std::ranges::binary_search(targets, best[i].label)) continue;
    for (const int32_t label : targets) confusions_.add(label, best[i].label);

    if (most_confident_.size() == kMaxRetainedCount) {
      if (best[i].probability <= most_confident_.back().best.probability) continue;
      most_confident_.pop_back();
    }
    const auto rank =
        std::ranges::upper_bound(most_confident_, best[i].probability, std::greater(),
                                 [](const Mistake& mistake) { return mistake.best.probability; });
    most_confident_.insert(rank, {get_location(batch, i),
                                  std::string(documents.texts[i]),
                                  documents.fields.empty() ? "" : std::string(documents.fields[i]),
                                  {targets.begin(), targets.end()},
                                  best[i]});
  }
}

void Mistakes::explain(Predictor& predictor) {
  if (most_confident_.empty() || predictor.get_model().get_schema().kind != InputSchema::kText)
    return;
  Documents documents;
  for (const Mistake& mistake : most_confident_) {
    documents.add(mistake.text);
    documents.fields.emplace_back(mistake.fields);
  }
  std::vector<Explanation> explanations =
      Explainer(predictor).explain(documents, kAttributionsPerSide);
  for (size_t i = 0; i < most_confident_.size(); ++i)
    most_confident_[i].attributions = std::move(explanations[i].attributions);
}

}  // namespace nnsim
