#include "jobs/info.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "common/inference/load_model.h"
#include "common/inference/predictor.h"
#include "common/model/model_file.h"
#include "common/text/word_sample.h"
#include "data/strings.h"
#include "jobs/execution_context.h"

namespace nnsim {
namespace {

constexpr int64_t kMaxScoredWords = 1 << 15;

// A word is as strong as the probability that it gets as a document by itself.
std::vector<std::vector<std::string>> find_strongest_words(const DeviceModel& device_model,
                                                           int count) {
  const Model& model = *device_model.get_model();
  const Encoder& encoder = *model.encoder;
  std::vector<std::vector<std::string>> strongest(model.labels.size());
  Documents words;
  for (const std::string_view word :
       split_words({encoder.words.data(), static_cast<size_t>(encoder.config.word_list_bytes)})) {
    if (is_utf8(word) && word != kEndOfSentence && words.size() < kMaxScoredWords) words.add(word);
  }
  if (count == 0 || words.size() == 0) return strongest;
  ExecutionContext context({DeviceChoice::kCpu}, {});
  Predictor predictor(context.get_backend(), context.get_pool(), device_model);
  const std::vector<Prediction> best = predictor.predict(predictor.encode(words), 1).download();
  std::vector<int64_t> order(best.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t word) { return best[word].probability; });
  for (const int64_t word : order) {
    std::vector<std::string>& list = strongest[best[word].label];
    if (std::ssize(list) < count) list.emplace_back(words.texts[word]);
  }
  return strongest;
}

}  // namespace

ModelInfo describe_model(const DeviceModel& device_model, int words_per_label) {
  const Model& model = *device_model.get_model();
  int64_t parameter_count = 0;
  for (const Module* module : model.get_modules()) parameter_count += module->get_parameter_count();
  const FastTextConfig* fasttext = model.encoder->get_fasttext_config();
  return {model,
          get_model_file_bytes(model),
          model.encoder->config,
          parameter_count,
          find_strongest_words(device_model, words_per_label),
          fasttext != nullptr ? std::optional(*fasttext) : std::nullopt,
          model.head->get_sampled_config(),
          model.label_counts.download()};
}

ModelInfo describe_model(const std::string& path, int words_per_label) {
  ExecutionContext context({DeviceChoice::kCpu}, {});
  ModelInfo info =
      describe_model(DeviceModel(load_model(path), context.get_backend()), words_per_label);
  info.size_bytes = static_cast<int64_t>(std::filesystem::file_size(path));
  return info;
}

}  // namespace nnsim
