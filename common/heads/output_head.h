#pragma once

#include <optional>

#include "common/heads/calibrator.h"
#include "common/layers/linear_layer.h"
#include "common/layers/network_pass.h"

namespace nnsim {

// How a sampled head chooses negative labels, and the values of --negatives.
enum class NegativeSampling : uint8_t { kLsh, kUniform, kAll };
constexpr std::string_view kNegativeSamplingNames[] = {"lsh", "uniform", "all"};

// How a sampled head finds the best labels, and the values of --top-k. kAuto uses the shortlist if
// LabelIndexConfig::is_default.
enum class RankingMode : uint8_t { kAuto, kExact, kShortlist };
constexpr std::string_view kRankingModeNames[] = {"auto", "exact", "shortlist"};

// An inverted-file index over a sampled head's labels, whose probes give a shortlist.
struct LabelIndexConfig {
  static constexpr int kMeasuredRanks = 5;
  static constexpr double kMinRecall = 0.99;

  bool is_default() const { return recall >= kMinRecall && scored_fraction <= 0.5; }

  int centroid_count = 0;
  int probe_count = 0;  // 0 if there is no index
  double recall = 0;    // of the kMeasuredRanks best labels
  double scored_fraction = 0;
};

struct SampledHeadConfig {
  NegativeSampling negatives = NegativeSampling::kAll;
  LabelIndexConfig index = {};
};

// The buffers of one batch, for the layers and the head.
struct Workspace : NetworkPass {
  using NetworkPass::NetworkPass;

  LayerInput get_head_input() const { return get_input(get_layer_count()); }
  MatrixView get_head_grad_input() { return get_gradient(get_layer_count() - 1); }
  std::vector<Op>& begin_head_section(Pass pass) {
    return get_ops().begin_section(get_layer_count(), pass);
  }

  Array<float> scores{get_backend().get_device_memory()};
  Array<float> grad_scores{get_backend().get_device_memory()};
  Array<float> probabilities{get_backend().get_device_memory()};
  Array<uint64_t> rank_keys{get_backend().get_device_memory()};
};

struct LossArguments {
  RaggedView targets;
  int64_t target_count;  // in all rows
  int64_t step;
  float* losses;
  std::optional<LearningRates> rates;  // empty to leave the weights unchanged
};

// Maps the last layer's activations to labels. Each call that takes a Workspace follows its
// forward, and appends ops to it.
class OutputHead {
 public:
  virtual ~OutputHead() = default;

  // The head's parameters, or null if it has none.
  virtual Module* get_module() = 0;
  const Module* get_module() const { return const_cast<OutputHead*>(this)->get_module(); }
  virtual std::optional<SampledHeadConfig> get_sampled_config() const { return {}; }
  // Throws CorruptFieldError unless the loaded tensors are safe to use.
  virtual void validate_tensors() const {}
  virtual void move_to(Memory& /*memory*/) {}  // the arrays that are not tensors
  // How many rows to process together if each yields value_count values.
  virtual int64_t get_batch_rows(int64_t default_rows, int64_t /*value_count*/) const {
    return default_rows;
  }

  // Throws unless the head supports the mode.
  virtual void validate_ranking_mode(RankingMode mode) const;
  virtual void predict(Workspace& workspace, const Calibration& calibration, RankingMode mode,
                       PredictionRows out) const = 0;
  // After predict, propagates a gradient with respect to the scores to the last layer.
  virtual void backward(Workspace& workspace, Gradient grad_scores) const = 0;

  // Writes the losses and the last layer's gradient.
  virtual void compute_loss(Workspace& workspace, const LossArguments& arguments) = 0;
  virtual void update(Workspace& /*workspace*/, const LossArguments& /*arguments*/) {}
  // The mean weight that the loss gives a target.
  virtual double get_mean_target_weight(const RaggedArray& /*targets*/) const { return 1; }
  // Builds what inference needs from the final weights and a sample of training rows.
  virtual void build_index(Workspace& /*workspace*/, std::span<const uint32_t> /*label_counts*/) {}

  // These two execute the ops. The first returns each row's k best make_rank_key values. The second
  // passes each row's scores, plus any shifts, to the calibrator; row 0 has targets[first_row].
  virtual std::vector<uint64_t> rank_scores(Workspace& workspace, int k) const = 0;
  virtual void add_scores(Workspace& workspace, const RaggedArray& targets, int64_t first_row,
                          std::span<const float> shifts, Calibrator& calibrator) const = 0;
};

// `output` is a linear layer from the last layer's activations to the labels. label_counts, the
// documents of each label, is needed only to continue training.
std::unique_ptr<OutputHead> create_head(LinearLayerConfig output, Loss loss,
                                        std::optional<SampledHeadConfig> sampled,
                                        std::vector<uint32_t> label_counts = {});

}  // namespace nnsim
