#pragma once

#include "common/heads/output_head.h"

namespace nnsim {

// A linear layer that scores every label.
class DenseHead : public OutputHead {
 public:
  // If projection is null, the last layer's activations are the scores.
  DenseHead(std::unique_ptr<Layer> projection, Loss loss)
      : projection_(std::move(projection)), loss_(loss) {}

  Module* get_module() override { return projection_.get(); }
  MatrixView compute_scores(Workspace& workspace) const;

  void predict(Workspace& workspace, const Calibration& calibration, RankingMode mode,
               PredictionRows out) const override;
  void backward(Workspace& workspace, Gradient grad_scores) const override;
  void compute_loss(Workspace& workspace, const LossArguments& arguments) override;
  void update(Workspace& workspace, const LossArguments& arguments) override;
  std::vector<uint64_t> rank_scores(Workspace& workspace, int k) const override;
  void add_scores(Workspace& workspace, const RaggedArray& targets, int64_t first_row,
                  std::span<const float> shifts, Calibrator& calibrator) const override;

 protected:
  // Where compute_scores writes, and a matrix of the same shape for their gradient.
  MatrixView get_scores(Workspace& workspace) const;
  MatrixView get_grad_scores(Workspace& workspace) const;

 private:
  // Executes the ops, and calls visit(row, its scores on the host) for each row.
  void for_each_row_scores(Workspace& workspace,
                           const std::function<void(int64_t, std::span<float>)>& visit) const;

  Owned<Layer> projection_;
  Loss loss_;
};

}  // namespace nnsim
