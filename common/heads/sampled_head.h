#pragma once

#include "common/heads/label_index.h"
#include "common/heads/label_sampler.h"

namespace nnsim {

// The head for thousands of labels or more, under the squared hinge loss. A training step scores a
// sample of the labels, and no call materialises all scores for all rows.
class SampledHead final : public OutputHead, public Module {
 public:
  SampledHead(LinearLayerConfig output, SampledHeadConfig config,
              std::vector<uint32_t> label_counts)
      : Module(output.name, output.input.size(), output.unit_count),
        output_(std::move(output)),
        negatives_(config.negatives),
        index_{config.index},
        label_counts_(std::move(label_counts)) {}

  int64_t get_parameter_count() const override {
    return (int64_t{get_input_count()} + 1) * get_unit_count();
  }
  OpCost estimate_cost(Pass pass, double row_count, double entry_count) const override;
  std::vector<Tensor> get_tensors() override;
  void begin_training(Backend& backend, uint64_t seed) override;
  void copy_weights_from(Backend& backend, const Module& source) override;
  std::vector<Tensor> get_training_state() override;
  void end_training(Backend& backend) override;

  Module* get_module() override { return this; }
  std::optional<SampledHeadConfig> get_sampled_config() const override {
    return {{negatives_, index_.config}};
  }
  void validate_tensors() const override { index_.validate(get_unit_count()); }
  int64_t get_batch_rows(int64_t default_rows, int64_t value_count) const override;
  void validate_ranking_mode(RankingMode mode) const override;
  void predict(Workspace& workspace, const Calibration& calibration, RankingMode mode,
               PredictionRows out) const override;
  void backward(Workspace& workspace, Gradient grad_scores) const override;
  void compute_loss(Workspace& workspace, const LossArguments& arguments) override;
  double get_mean_target_weight(const RaggedArray& targets) const override;
  void build_index(Workspace& workspace, std::span<const uint32_t> label_counts) override;
  std::vector<uint64_t> rank_scores(Workspace& workspace, int k) const override;
  void add_scores(Workspace& workspace, const RaggedArray& targets, int64_t first_row,
                  std::span<const float> shifts, Calibrator& calibrator) const override;

 private:
  LabelWeights get_parameters() const {
    return {as_matrix(weights_, get_unit_count(), get_input_count()), as_matrix(bias_, 1, 1).data};
  }

  LinearLayerConfig output_;
  NegativeSampling negatives_;
  Array<float> weights_;  // one row for each label
  Array<float> bias_;
  LabelIndex index_;

  std::vector<uint32_t> label_counts_;
  Array<float> accumulators_;
  std::optional<LabelSampler> sampler_;
};

}  // namespace nnsim
