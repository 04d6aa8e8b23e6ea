#include "common/model/model_factory.h"

#include "common/heads/hierarchical_head.h"
#include "common/layers/embedding_layer.h"
#include "common/layers/network_builder.h"

namespace nnsim {
namespace {

// The names are those of fastText's flags.
void validate_fasttext_config(const FastTextConfig& config, int label_count) {
  const FastTextTokeniserConfig& tokeniser = config.tokeniser;
  require_range("minn", tokeniser.min_subword_length, 0, INT32_MAX);
  require_range("maxn", tokeniser.max_subword_length, 0, FastTextConfig::kMaxNgramLength);
  require_range("wordNgrams", tokeniser.max_word_ngram, 1, FastTextConfig::kMaxNgramLength);
  const bool uses_buckets =
      tokeniser.get_subword_length_count() > 0 || tokeniser.max_word_ngram > 1;
  require_range(
      "bucket", tokeniser.bucket_count, uses_buckets ? 1 : 0,
      tokeniser.retained_bucket_count < 0 ? UINT32_MAX : FastTextConfig::kMaxPrunedBuckets);
  require_range("the number of rows", tokeniser.get_row_count(), 1, FastTextConfig::kMaxRows);
  require_range("summed_words", tokeniser.summed_word_count, 0, tokeniser.word_count);
  require_range("loss", config.loss, FastTextConfig::kHierarchicalSoftmax,
                FastTextConfig::kOneVersusAll);
  require_range("dim", config.dimension, 1, FastTextConfig::kMaxDimension);
  require_range("dsub", config.subvector_size, config.has_norms ? 1 : 0,
                config.is_merged ? label_count : config.dimension);
  if (config.loss != FastTextConfig::kHierarchicalSoftmax) return;
  // Positive counts in descending order keep the Huffman tree shallow.
  require_range("the number of label counts", std::ssize(config.label_counts), label_count,
                label_count);
  for (int64_t previous = INT64_MAX / label_count; const int64_t count : config.label_counts)
    require_range("a label's count", count, 1, std::exchange(previous, count));
}

}  // namespace

Model create_model(ModelMetadata metadata, EncoderConfig encoder,
                   std::optional<SampledHeadConfig> sampled, std::vector<uint32_t> label_counts) {
  Model model{std::move(metadata)};
  const NetworkConfig config{encoder.feature_count,   encoder.schema.shape,
                             encoder.schema.is_uint8, model.hidden_layers,
                             model.get_label_count(), model.loss};
  NetworkBuilder builder(config);
  model.encoder = create_encoder(std::move(encoder));
  model.head =
      create_head(builder.make_linear_config("output", config.label_count, Activation::kNone),
                  model.loss, sampled, std::move(label_counts));
  model.layers = std::move(builder.layers);
  return model;
}

std::unique_ptr<OutputHead> create_fasttext_head(const FastTextConfig& config,
                                                 std::unique_ptr<Layer> projection) {
  if (config.loss == FastTextConfig::kHierarchicalSoftmax)
    return std::make_unique<HierarchicalHead>(std::move(projection), config.label_counts);
  return std::make_unique<DenseHead>(std::move(projection), Loss::kSoftmax);
}

Model create_fasttext_model(ModelMetadata metadata, FastTextConfig config,
                            int64_t word_list_bytes) {
  Model model{std::move(metadata)};
  const int label_count = model.get_label_count();
  const int dimension = config.dimension;
  validate_fasttext_config(config, label_count);
  model.layers.emplace_back(std::make_unique<EmbeddingLayer>(
      EmbeddingShape{static_cast<int>(config.tokeniser.get_row_count()),
                     config.is_merged ? label_count : dimension, config.subvector_size,
                     config.has_norms, config.tokeniser.summed_word_count}));
  const LinearLayerConfig output{"output",  {1, 1, dimension}, dimension,
                                 dimension, label_count,       {1, 1, label_count}};
  model.head = create_fasttext_head(
      config, config.is_merged ? nullptr : std::make_unique<LinearLayer>(output));
  const bool is_tree = config.loss == FastTextConfig::kHierarchicalSoftmax;
  const bool multi_label = !is_tree && config.loss != FastTextConfig::kSoftmax;
  model.calibration = {.multi_label = multi_label,
                       .link = is_tree       ? Calibration::kIdentity
                               : multi_label ? Calibration::kSigmoidTable
                                             : Calibration::kLogits,
                       .max_probability = model.calibration.max_probability};
  model.encoder =
      std::make_unique<FastTextEncoder>(std::move(config), label_count, word_list_bytes);
  return model;
}

bool supports_sampled_head(const LayerConfigs& hidden_layers, Loss loss) {
  int last_width = 0;
  for (const LayerConfig& layer : hidden_layers)
    last_width = layer.unit_count > 0 ? layer.unit_count : last_width;
  return loss == Loss::kHinge && last_width <= kMaxSparseUnits;
}

Model borrow_model(const std::shared_ptr<const Model>& source) {
  const Encoder& encoder = *source->encoder;
  const FastTextConfig* fasttext = encoder.get_fasttext_config();
  Model model = fasttext != nullptr
                    ? create_fasttext_model(*source, *fasttext, encoder.config.word_list_bytes)
                    : create_model(*source, encoder.config, source->head->get_sampled_config());
  const std::vector<Tensor> sources = source->get_tensors();
  for (size_t i = 0; const Tensor& tensor : model.get_tensors())
    tensor.buffer->mirror(sources[i++].buffer->get_bytes());
  model.storage = source;
  model.mapping = source->mapping;
  model.encoder->tag_table = encoder.tag_table;
  model.encoder->finish_loading();
  return model;
}

}  // namespace nnsim
