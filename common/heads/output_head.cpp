#include "common/heads/output_head.h"

#include "common/base/error.h"
#include "common/heads/dense_head.h"
#include "common/heads/sampled_head.h"

namespace nnsim {

void OutputHead::validate_ranking_mode(RankingMode mode) const {
  if (mode != RankingMode::kShortlist) return;
  throw Error("--top-k shortlist: only a multi-label model with a sampled output layer has one",
              "Leave it out.");
}

std::unique_ptr<OutputHead> create_head(LinearLayerConfig output, Loss loss,
                                        std::optional<SampledHeadConfig> sampled,
                                        std::vector<uint32_t> label_counts) {
  // Scores start just past the hinge's margin, so that only a document's positive labels have a
  // loss. At -1, the many negative labels would push every hidden unit below zero.
  constexpr float kInitialHingeScore = -1.3F;
  // A sampled head updates each label rarely, so the noise of its weights must stay below -1.
  constexpr float kInitialSampledScore = -1.6F;
  output.weight_gain = 0.75F;  // smaller weights leave less noise in the scores
  if (sampled) {
    output.initial_preactivation = kInitialSampledScore;
    return std::make_unique<SampledHead>(std::move(output), *sampled, std::move(label_counts));
  }
  if (loss == Loss::kHinge) output.initial_preactivation = kInitialHingeScore;
  if (loss == Loss::kSigmoid)
    output.initial_preactivation = -std::log(static_cast<float>(output.unit_count));
  return std::make_unique<DenseHead>(std::make_unique<LinearLayer>(std::move(output)), loss);
}

}  // namespace nnsim
