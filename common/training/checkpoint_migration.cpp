// Checkpoints of versions 1 and 2 store no configuration, only their model's settings. Whatever
// this file leaves out is resolved by today's rules, so a change of such a rule must add its old
// value here. The checkpoints in tests/released/ guard that.
#include <utility>

#include "common/model/metadata.h"
#include "common/training/checkpoint.h"

namespace nnsim {

nlohmann::json migrate_checkpoint_config(const TensorFile& file) {
  const JsonField settings = file.get_field("settings");
  // Version 1 has a dense head however many labels there are.
  nlohmann::json architecture = {{"layers", settings["layers"].get<std::string>()},
                                 {"multi_label", settings["multi_label"].get<bool>()},
                                 {"has_sampled_head", settings.contains("wide")},
                                 {"feature_count", settings["features"].get<int>()},
                                 {"word_list_bytes", settings["word_bytes"].get<int>()}};
  nlohmann::json schedule = {{"max_cycle_count", 1}};
  if (settings.contains("wide")) {
    architecture["negatives"] =
        settings["wide"]["negatives"].get_choice<NegativeSampling>(kNegativeSamplingNames);
    const InputSchema schema = read_metadata(file).get_schema();
    if (schema.kind == InputSchema::kSparse && !schema.is_dense()) schedule["input_dropout"] = 0.2F;
  }
  return {
      {"architecture", architecture},
      {"data",
       {{"groups_near_duplicates", false}, {"value_idf_exponent", 0}, {"balance_prior_count", 0}}},
      {"schedule", schedule}};
}

}  // namespace nnsim
