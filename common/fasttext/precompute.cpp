#include "common/fasttext/precompute.h"

#include <algorithm>
#include <numeric>

#include "common/heads/dense_head.h"
#include "common/layers/embedding_layer.h"
#include "common/model/model_factory.h"
#include "common/text/word_sample.h"

namespace nnsim {
namespace {

struct PrecomputePlan {
  explicit PrecomputePlan(const Model& model) {
    constexpr int64_t kMaxSumBytes = 64 << 20;
    // A table stays quantised if decoding would enlarge it by more than this factor.
    constexpr int64_t kMaxExpansion = 64;
    const FastTextConfig* config = model.encoder->get_fasttext_config();
    // Existing sums would not match a new table.
    if (config == nullptr || config->tokeniser.summed_word_count > 0) return;
    const EmbeddingShape& shape = static_cast<const EmbeddingLayer&>(*model.layers.front()).shape;
    const int label_count = model.get_label_count();
    const bool has_few_labels = !config->is_merged && 2 * label_count <= shape.columns;
    const int64_t row_bytes = sizeof(float) * (has_few_labels ? label_count : shape.columns);
    decodes = shape.is_quantised() && row_bytes <= kMaxExpansion * shape.get_subvector_count();
    merges = has_few_labels && (decodes || !shape.is_quantised());
    if (config->tokeniser.get_subword_length_count() > 0 &&
        model.encoder->config.word_list_bytes > 0) {
      max_summed_words =
          min<int64_t>(config->tokeniser.word_count,
                       kMaxSumBytes / (sizeof(float) * (merges ? label_count : shape.columns)));
    }
  }

  bool decodes = false;
  bool merges = false;
  int64_t max_summed_words = 0;
};

// Returns an unpadded table with the embedding, or the label scores, of row_count bags of ids.
// append_ids(row, ids) appends the ids of one bag.
Buffer compute_table(Backend& backend, const Model& model, bool has_scores, int64_t row_count,
                     const auto& append_ids) {
  const int column_count =
      has_scores ? model.get_label_count() : model.layers.front()->get_unit_count();
  Array<float> table(
      get_host_memory(),
      (row_count + EmbeddingShape{0, column_count}.get_padding_row_count()) * column_count);
  Workspace workspace(backend);
  Rows rows(backend.get_device_memory());
  std::vector<RowSpan> spans;
  std::vector<uint32_t> ids;
  std::vector<float> values;
  const int64_t batch_rows = model.get_batch_rows(backend);
  for (int64_t first = 0; first < row_count; first += batch_rows) {
    spans.clear();
    ids.clear();
    for (int64_t row = first; row < std::min(row_count, first + batch_rows); ++row) {
      const int64_t start = std::ssize(ids);
      append_ids(static_cast<uint32_t>(row), ids);
      spans.push_back({start, static_cast<int32_t>(ids.size() - start), 1});
    }
    rows.spans.assign(spans);
    rows.ids.assign(ids);
    workspace.forward(model.layers, {rows.view()});
    const MatrixView out =
        has_scores ? static_cast<const DenseHead&>(*model.head).compute_scores(workspace)
                   : workspace.get_head_input().x;
    workspace.execute();
    values.resize(out.rows * out.stride());
    backend.get_device_memory().download(values.data(), out.data,
                                         std::ssize(values) * sizeof(float));
    for (int64_t row = 0; row < out.rows; ++row)
      std::copy_n(&values[row * out.stride()], column_count, &table[(first + row) * column_count]);
  }
  table.move_to(backend.get_device_memory());
  return table;
}

void replace_embeddings(Backend& backend, Model& model, FastTextConfig& config, bool merges) {
  const Layer& previous = *model.layers.front();
  auto layer = std::make_unique<EmbeddingLayer>(EmbeddingShape{
      previous.get_input_count(), merges ? model.get_label_count() : previous.get_unit_count()});
  layer->values =
      compute_table(backend, model, merges, layer->shape.rows,
                    [](uint32_t row, std::vector<uint32_t>& ids) { ids.push_back(row); });
  model.layers.front() = std::move(layer);
  config.subvector_size = 0;
  config.has_norms = false;
  if (!merges) return;
  config.is_merged = true;
  model.head = create_fasttext_head(config, nullptr);
  model.head->move_to(backend.get_device_memory());
}

void sum_subwords(Backend& backend, Model& model, FastTextEncoder& encoder, int64_t max_words) {
  FastTextEncoder::HostTokeniser host = encoder.get_host_tokeniser();
  host.tokeniser.max_word_ngram = 1;
  const std::vector<char> list = encoder.words.download();
  std::vector<std::string_view> words = split_words({list.data(), list.size()});
  words.resize(std::min(std::ssize(words), max_words));
  if (words.empty()) return;
  std::vector<uint32_t> counts(words.size());
  auto& layer = static_cast<EmbeddingLayer&>(*model.layers.front());
  layer.sums = compute_table(
      backend, model, false, std::ssize(words), [&](uint32_t id, std::vector<uint32_t>& ids) {
        const RawWord word{reinterpret_cast<const uint8_t*>(words[id].data()),
                           static_cast<uint32_t>(words[id].size()), id};
        counts[id] =
            host.tokeniser.for_each_row(word, [&](uint32_t row, int) { ids.push_back(row); });
      });
  layer.shape.summed_row_count = encoder.fasttext.tokeniser.summed_word_count = words.size();
  encoder.summed_row_counts = Array<uint32_t>(backend.get_device_memory(), counts);
}

}  // namespace

int64_t get_precompute_break_even_bytes(const Model& model) {
  constexpr int64_t kBytesPerRow = 2;
  constexpr int64_t kBytesPerWordByte = 4;
  const PrecomputePlan plan(model);
  const EncoderConfig& config = model.encoder->config;
  const int64_t bytes =
      (plan.decodes || plan.merges ? kBytesPerRow * config.feature_count : 0) +
      (plan.max_summed_words > 0 ? kBytesPerWordByte * config.word_list_bytes : 0);
  return bytes > 0 ? bytes : INT64_MAX;
}

void precompute(Backend& backend, Model& model) {
  const PrecomputePlan plan(model);
  auto& encoder = static_cast<FastTextEncoder&>(*model.encoder);
  if (plan.decodes || plan.merges)
    replace_embeddings(backend, model, encoder.fasttext, plan.merges);
  if (plan.max_summed_words > 0) sum_subwords(backend, model, encoder, plan.max_summed_words);
}

}  // namespace nnsim
