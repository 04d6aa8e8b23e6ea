#include "common/heads/dense_head.h"

namespace nnsim {

MatrixView DenseHead::get_scores(Workspace& workspace) const {
  const MatrixView x = workspace.get_head_input().x;
  return projection_ ? resize_matrix(workspace.scores, x.rows, projection_->get_unit_count()) : x;
}

MatrixView DenseHead::get_grad_scores(Workspace& workspace) const {
  const MatrixView scores = get_scores(workspace);
  return resize_matrix(workspace.grad_scores, scores.rows, scores.columns);
}

MatrixView DenseHead::compute_scores(Workspace& workspace) const {
  const MatrixView scores = get_scores(workspace);
  if (projection_)
    projection_->forward(workspace.get_head_input(), scores,
                         workspace.begin_head_section(Pass::kForward));
  return scores;
}

void DenseHead::predict(Workspace& workspace, const Calibration& calibration, RankingMode /*mode*/,
                        PredictionRows out) const {
  const MatrixView scores = compute_scores(workspace);
  workspace.get_ops().ops.emplace_back(TopK{scores, calibration, out});
}

void DenseHead::backward(Workspace& workspace, Gradient grad_scores) const {
  const MatrixView grad_input = workspace.get_head_grad_input();
  if (grad_input.data == nullptr) return;
  const LayerInput input = workspace.get_head_input();
  std::vector<Op>& ops = workspace.begin_head_section(Pass::kBackward);
  if (projection_) return projection_->backward(input, {}, grad_scores, grad_input, ops);
  // A dropout op with the default mask copies its input.
  ops.emplace_back(
      ApplyDropout{grad_scores.grad_preactivation, {}, 0, input.x, input.x_activation, grad_input});
}

void DenseHead::compute_loss(Workspace& workspace, const LossArguments& arguments) {
  const ComputeLoss loss{loss_, compute_scores(workspace), arguments.targets,
                         get_grad_scores(workspace), arguments.losses};
  workspace.begin_head_section(Pass::kLoss).emplace_back(loss);
  backward(workspace, {loss.gradient, arguments.losses});
}

void DenseHead::update(Workspace& workspace, const LossArguments& arguments) {
  projection_->update(workspace.get_head_input(), {get_grad_scores(workspace), arguments.losses},
                      *arguments.rates, workspace.begin_head_section(Pass::kUpdate));
}

void DenseHead::for_each_row_scores(
    Workspace& workspace, const std::function<void(int64_t, std::span<float>)>& visit) const {
  MatrixView scores = compute_scores(workspace);
  workspace.execute();
  std::vector<float> values(scores.rows * scores.stride());
  workspace.get_backend().get_device_memory().download(values.data(), scores.data,
                                                       std::ssize(values) * sizeof(float));
  scores.data = values.data();
  for (int64_t row = 0; row < scores.rows; ++row)
    visit(row, {scores.row(row), scores.row(row) + scores.columns});
}

std::vector<uint64_t> DenseHead::rank_scores(Workspace& workspace, int k) const {
  std::vector<uint64_t> best;
  for_each_row_scores(workspace, [&](int64_t row, std::span<float> scores) {
    for (int32_t label = 0; label < std::ssize(scores); ++label)
      best.push_back(make_rank_key(scores[label], label));
    std::partial_sort(best.begin() + row * k, best.begin() + (row + 1) * k, best.end(),
                      std::greater());
    best.resize((row + 1) * k);
  });
  return best;
}

void DenseHead::add_scores(Workspace& workspace, const RaggedArray& targets, int64_t first_row,
                           std::span<const float> shifts, Calibrator& calibrator) const {
  for_each_row_scores(workspace, [&](int64_t row, std::span<float> scores) {
    for (size_t label = 0; label < shifts.size(); ++label) scores[label] += shifts[label];
    calibrator.add(scores, targets[first_row + row]);
  });
}

}  // namespace nnsim
