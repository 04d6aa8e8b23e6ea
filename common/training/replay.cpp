#include "common/training/replay.h"

#include <algorithm>
#include <cmath>

namespace nnsim {
namespace {

constexpr int32_t kMaxReplayEntries = 2000;
constexpr int64_t kMaxGroupedFeatures = 1 << 15;
constexpr double kTopicalFraction = 0.3;
// The fraction of the vocabulary that is assumed to occur in any corpus.
constexpr double kCommonFraction = 0.05;

// The offset of the Zipf-Mandelbrot law: about this many features occur in nearly every document.
constexpr double kZipfOffset = 20;
// The frequency rank of a feature in fewer documents is noise.
constexpr uint32_t kMinRankedFrequency = 2;

// Rows of term frequencies on the host.
struct SyntheticRows {
  std::vector<RowSpan> spans;
  std::vector<uint32_t> ids;
  std::vector<uint16_t> counts;
  std::vector<uint32_t> last_rows;  // by feature: 1 plus the index of the last row with it

  void begin_row() { spans.push_back({std::ssize(ids), 0, 0}); }

  // Ignores a feature that the current row already has.
  void add(uint32_t id, uint16_t count) {
    if (id >= last_rows.size()) last_rows.resize(2 * size_t{id} + 1);
    if (std::exchange(last_rows[id], spans.size()) == spans.size()) return;
    ids.push_back(id);
    counts.push_back(count);
    ++spans.back().size;
  }

  void append_to(Rows& rows) const {
    std::vector<RowSpan> shifted = spans;
    for (RowSpan& span : shifted) span.start += rows.get_entry_count();
    rows.spans.append(shifted);
    rows.ids.append(ids);
    rows.values.append(counts);
  }

  Rows encode_for(const Predictor& predictor) const {
    Rows rows(predictor.get_backend().get_device_memory());
    append_to(rows);
    const Encoder& encoder = *predictor.get_model().encoder;
    predictor.get_backend().get_feature_extractor().apply_tfidf(
        rows.view(), {encoder.vocabulary.keys.data(), encoder.feature_weights.data()});
    return rows;
  }
};

class ReplaySampler {
 public:
  explicit ReplaySampler(uint64_t seed) : seed_(seed) {}

  size_t next_index(size_t count) {
    return static_cast<size_t>(next_uniform() * static_cast<double>(count));
  }
  // Feature ids are in descending order of frequency, so they are sampled by Zipf's law.
  uint32_t next_feature(int64_t feature_count) {
    return static_cast<uint32_t>(
        kZipfOffset *
        (std::pow(1 + static_cast<double>(feature_count) / kZipfOffset, next_uniform()) - 1));
  }

  double next_uniform() { return random_uniform(seed_, counter_++); }

 private:
  uint64_t seed_;
  uint64_t counter_ = 0;
};

// Samples features by frequency, and groups them by the label that each alone would be given.
std::vector<std::vector<uint32_t>> group_features_by_label(Predictor& predictor,
                                                           ReplaySampler& sampler) {
  const int64_t feature_count = predictor.get_model().encoder->vocabulary.size();
  SyntheticRows singles;
  for (int64_t i = 0; i < std::min(kMaxGroupedFeatures, 4 * feature_count); ++i) {
    singles.begin_row();
    singles.add(sampler.next_feature(feature_count), 1);
  }
  const std::vector<Prediction> best =
      predictor.predict(singles.encode_for(predictor).view(), 1).download();
  std::vector<std::vector<uint32_t>> by_label(predictor.get_model().labels.size());
  for (size_t i = 0; i < best.size(); ++i) by_label[best[i].label].push_back(singles.ids[i]);
  std::erase_if(by_label, [](const std::vector<uint32_t>& list) { return list.empty(); });
  return by_label;
}

// Estimates, for each of the model's features, the fraction of its occurrences in the dataset that
// the model's original corpus would also have had. Both number features by descending frequency.
std::vector<float> estimate_retention(const Dataset& dataset,
                                      std::span<const uint32_t> new_ids_plus_1,
                                      int64_t feature_count) {
  const double common = kCommonFraction * static_cast<double>(feature_count);
  std::vector<float> retention(feature_count);
  for (int64_t id = 0; id < feature_count; ++id)
    retention[id] = static_cast<float>(common / (common + static_cast<double>(id)));
  const std::vector<uint32_t> counts = dataset.document_counts.download();
  for (size_t rank = 0; rank < counts.size(); ++rank) {
    const uint32_t id = new_ids_plus_1[rank] - 1;
    if (id < feature_count && counts[rank] >= kMinRankedFrequency)
      retention[id] =
          static_cast<float>((kZipfOffset + static_cast<double>(rank)) / (kZipfOffset + id));
  }
  return retention;
}

// Appends a copy of a dataset row without its over-represented features, so that the model cannot
// distinguish new documents from replay samples by style. Those features are replaced with one
// label's topical features, and with others sampled by frequency.
void add_replay_row(Dataset& dataset, RowSpan span, std::span<const float> retention,
                    std::span<const uint32_t> topical, ReplaySampler& sampler,
                    SyntheticRows& samples) {
  std::vector<uint32_t> ids(std::min(span.size, kMaxReplayEntries));
  std::vector<uint16_t> counts(ids.size());
  Memory& memory = dataset.rows.ids.get_memory();
  memory.download(ids.data(), dataset.rows.ids.data() + span.start,
                  std::ssize(ids) * sizeof(uint32_t));
  memory.download(counts.data(), dataset.rows.values.data() + span.start,
                  std::ssize(ids) * sizeof(uint16_t));
  samples.begin_row();
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] < retention.size() && sampler.next_uniform() < retention[ids[i]]) {
      samples.add(ids[i], counts[i]);
    } else {
      samples.add(sampler.next_uniform() < kTopicalFraction
                      ? topical[sampler.next_index(topical.size())]
                      : sampler.next_feature(std::ssize(retention)),
                  1);
    }
  }
}

// A sample's targets are the labels that the initial model predicts. Its margins demand no more
// than that model's scores, so the sample has no loss until the scores change.
void add_replay_targets(Predictor& predictor, RowsView rows, RaggedArray& labels) {
  constexpr int kMaxTargets = 64;
  const Model& model = predictor.get_model();
  const int k = std::min(kMaxTargets, model.get_label_count());
  model.for_each_batch(predictor.get_workspace(), rows, k, [&](int64_t) {
    const std::vector<uint64_t> keys = model.head->rank_scores(predictor.get_workspace(), k);
    for (size_t first = 0; first < keys.size(); first += k) {
      Margins& margins = labels.margins.emplace_back();
      for (const uint64_t key : std::span(keys).subspan(first, k)) {
        const float score = get_ranked_score(key);
        if (score == get_ranked_score(keys[first]) ||
            (model.calibration.multi_label && score > 0)) {
          labels.values.push_back(get_ranked_label(key));
          margins.positive = std::min(margins.positive, score);
        } else {
          margins.negative = std::min(margins.negative, -score);
        }
      }
      labels.finish_row();
    }
  });
}

}  // namespace

int64_t get_default_replay_count(const Model& initial, int64_t document_count) {
  return std::min(initial.hyperparameters.document_count,
                  std::clamp<int64_t>(5 * document_count, 1000, 50000));
}

void add_replay_samples(Predictor& predictor, Dataset& dataset, int64_t holdout_count,
                        int64_t count, std::span<const uint32_t> new_ids_plus_1, uint64_t seed) {
  const Model& model = predictor.get_model();
  ReplaySampler sampler(derive_seed(seed, RandomStream::kReplay, 0));
  const std::vector<std::vector<uint32_t>> by_label = group_features_by_label(predictor, sampler);
  const std::vector<RowSpan> spans = dataset.rows.spans.download();
  const std::vector<float> retention =
      estimate_retention(dataset, new_ids_plus_1, model.encoder->vocabulary.size());
  SyntheticRows samples;
  for (int64_t i = 0; i < count; ++i) {
    add_replay_row(dataset, spans[holdout_count + sampler.next_index(spans.size() - holdout_count)],
                   retention, by_label[i % by_label.size()], sampler, samples);
  }

  dataset.labels.margins.resize(dataset.labels.size());
  add_replay_targets(predictor, samples.encode_for(predictor).view(), dataset.labels);
  samples.append_to(dataset.rows);
}

}  // namespace nnsim
