#include "common/inference/explainer.h"

namespace nnsim {
namespace {

// The gradient of the best label's score minus the probability-weighted mean of the others' scores.
// Under a softmax it is proportional to the gradient of the best label's log-odds.
void write_score_gradient(std::span<const Prediction> ranked, float* grad_scores) {
  grad_scores[ranked[0].label] = 1;
  const std::span<const Prediction> others = ranked.subspan(1);
  float total = 0;
  for (const Prediction& other : others) total += other.probability;
  if (total > 0) {
    for (const Prediction& other : others) grad_scores[other.label] = -other.probability / total;
  } else if (!others.empty()) {
    grad_scores[others[0].label] = -1;
  }
}

}  // namespace

Explainer::Explainer(Predictor& predictor)
    : predictor_(predictor),
      grad_scores_(predictor.get_backend().get_device_memory()),
      losses_(grad_scores_.get_memory()),
      attributions_(grad_scores_.get_memory()) {
  create_attributors();
}

void Explainer::create_attributors() {
  attributed_model_ = &predictor_.get_model();
  attributors_.resize(predictor_.get_pool().get_thread_count());
  for (auto& attributor : attributors_)
    attributor = attributed_model_->encoder->create_attributor();
}

std::vector<Explanation> Explainer::explain(const Documents& documents, int max_count) {
  constexpr int64_t kDocumentsPerTask = 16;
  std::vector<Explanation> explanations(documents.size());
  const RowsView rows = predictor_.encode(documents);
  if (attributed_model_ != &predictor_.get_model()) create_attributors();
  attributions_.resize(predictor_.get_rows().get_entry_count());
  const int64_t batch_rows = attributed_model_->get_batch_rows(predictor_.get_backend());
  for (int64_t first = 0; first < rows.count; first += batch_rows) {
    const int64_t count = std::min(batch_rows, rows.count - first);
    compute_attributions(rows.slice(first, first + count),
                         std::span(explanations).subspan(first, count));
  }

  const std::span<const std::string_view> fields = predictor_.get_fields();
  const Array<RowSpan> spans = predictor_.get_rows().spans.to_host();
  const Array<uint32_t> ids = predictor_.get_rows().ids.to_host();
  const Array<float> attributions = attributions_.to_host();
  predictor_.get_pool().run_ranges(
      rows.count, kDocumentsPerTask, [&](int64_t begin, int64_t end, int worker) {
        for (int64_t i = begin; i < end; ++i) {
          const auto size = static_cast<size_t>(spans[i].size);
          explanations[i].attributions =
              attributors_[worker]->attribute({documents.texts[i],
                                               fields.empty() ? std::string_view() : fields[i],
                                               {ids.data() + spans[i].start, size},
                                               {attributions.data() + spans[i].start, size}},
                                              max_count);
        }
      });
  return explanations;
}

void Explainer::compute_attributions(RowsView rows, std::span<Explanation> explanations) {
  constexpr int kComparedLabels = 5;
  const Model& model = predictor_.get_model();
  const int64_t stride = pad_columns(model.get_label_count());
  const int k =
      model.calibration.multi_label ? 1 : std::min(kComparedLabels, model.get_label_count());
  const std::vector<Prediction> ranked = predictor_.predict(rows, k).download();
  std::vector<float> grad_scores(rows.count * stride);
  for (int64_t i = 0; i < rows.count; ++i) {
    explanations[i].best = ranked[i * k];
    write_score_gradient(std::span(ranked).subspan(i * k, k), &grad_scores[i * stride]);
  }
  grad_scores_.assign(grad_scores);
  losses_.assign(std::vector<float>(rows.count, 1));  // backward skips a row whose loss is 0

  Workspace& workspace = predictor_.get_workspace();
  model.head->backward(
      workspace, {{grad_scores_.data(), rows.count, model.get_label_count()}, losses_.data()});
  workspace.backward(losses_.data());
  model.layers.front()->compute_attributions(rows, workspace.get_gradient(0), attributions_.data(),
                                             workspace.get_ops().ops);
  workspace.execute();
}

}  // namespace nnsim
