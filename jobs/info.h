#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/features/fasttext_encoder.h"
#include "common/inference/device_model.h"

namespace nnsim {

constexpr int kDefaultWordsPerLabel = 8;

struct ModelInfo : ModelMetadata {
  int64_t size_bytes;
  EncoderConfig encoder;
  int64_t parameter_count;
  std::vector<std::vector<std::string>> strongest_words;  // of each label, the strongest first
  std::optional<FastTextConfig> fasttext;
  std::optional<SampledHeadConfig> sampled_head;
  std::vector<uint32_t> label_counts;  // may be empty
};

ModelInfo describe_model(const std::string& path, int words_per_label);
// For a model that is prepared on the host.
ModelInfo describe_model(const DeviceModel& device_model, int words_per_label);

}  // namespace nnsim
