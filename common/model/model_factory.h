// Creates a model's encoder, layers and head from its configuration, with empty tensors.
#pragma once

#include "common/features/fasttext_encoder.h"
#include "common/model/model.h"

namespace nnsim {

// Throws UsageError if the layers do not fit the input. See create_head for label_counts.
Model create_model(ModelMetadata metadata, EncoderConfig encoder,
                   std::optional<SampledHeadConfig> sampled,
                   std::vector<uint32_t> label_counts = {});

// Throws CorruptFieldError if a value of `config` is impossible or exceeds a limit.
Model create_fasttext_model(ModelMetadata metadata, FastTextConfig config, int64_t word_list_bytes);
// `projection` is null if the output matrix is merged into the embeddings.
std::unique_ptr<OutputHead> create_fasttext_head(const FastTextConfig& config,
                                                 std::unique_ptr<Layer> projection);

// A sampled head needs sparse input, the hinge loss and a narrow last hidden layer.
bool supports_sampled_head(const LayerConfigs& hidden_layers, Loss loss);

// Returns a model that borrows the tensors of one on the host. It can be moved to a GPU, or have
// its parts replaced, while others use the source.
Model borrow_model(const std::shared_ptr<const Model>& source);

}  // namespace nnsim
