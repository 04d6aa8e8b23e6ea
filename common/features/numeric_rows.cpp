#include "common/features/numeric_rows.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace nnsim {
namespace {

// Sparse rows within these limits are treated as a table whose zeros were omitted.
constexpr uint32_t kMaxDenseColumns = 4096;
constexpr double kMinDensity = 0.1;

using Entries = std::span<const IndexedValue>;

Entries as_entries(std::string_view row) {
  return {reinterpret_cast<const IndexedValue*>(row.data()), row.size() / sizeof(IndexedValue)};
}

uint64_t make_index_key(uint32_t index) {
  return make_key(combine_hashes(0, index), FeatureKind::kToken);
}

// Log scaling keeps one large value from dominating a row. L2 normalisation follows, so the row's
// maximum can map to 1. Rounds to nearest, and flushes FP16 subnormals to 0.
Half scale_logarithmically(float value, float log_max) {
  const float magnitude = std::log1p(std::abs(value)) / log_max;
  if (magnitude < 0x1p-14F) return 0;
  const uint32_t bits = (std::bit_cast<uint32_t>(magnitude) - (112U << 23) + 0x1000) >> 13;
  return static_cast<Half>(bits | (value < 0 ? 0x8000 : 0));
}

void append_dense(std::span<const std::string_view> dense_rows, const InputSchema& schema,
                  Rows& rows) {
  std::vector<RowSpan> spans;
  std::string bytes;
  bytes.reserve(dense_rows.size() * schema.get_row_bytes());
  for (const std::string_view row : dense_rows) {
    spans.push_back({rows.dense_bytes.size() + std::ssize(bytes),
                     static_cast<int32_t>(schema.get_row_bytes()), 1});
    // An invalid record has no bytes, and becomes a row of zeros.
    bytes.append(row).resize(spans.size() * schema.get_row_bytes());
  }
  rows.spans.append(spans);
  rows.dense_bytes.append(bytes);
}

// Calls consume(dense_rows) for each chunk of rows.
template <class GetRow, class Consume>
void densify_rows(int64_t count, const GetRow& get_row, int columns, const Consume& consume) {
  constexpr int64_t kChunkRows = 256;
  for (int64_t first = 0; first < count; first += kChunkRows) {
    std::vector<float> values(kChunkRows * columns);
    std::vector<std::string_view> dense_rows;
    for (int64_t row = first; row < std::min(count, first + kChunkRows); ++row) {
      float* dense = &values[(row - first) * columns];
      for (const IndexedValue entry : get_row(row)) {
        if (entry.index < static_cast<uint32_t>(columns)) dense[entry.index] = entry.value;
      }
      dense_rows.emplace_back(reinterpret_cast<const char*>(dense), columns * sizeof(float));
    }
    consume(dense_rows);
  }
}

// find_id(key) may return kNoFeature. id_cache holds its result plus 2 for each small index, since
// that takes one load where the vocabulary takes a hash and two loads.
template <class GetRow, class FindId>
void append_sparse(int64_t count, const GetRow& get_row, const FindId& find_id,
                   Array<uint32_t>& id_cache, Rows& rows) {
  constexpr size_t kChunkEntries = 1 << 18;
  constexpr uint32_t kMaxCachedIndices = 1 << 22;
  const auto get_id = [&](uint32_t index) -> uint32_t {
    if (index >= kMaxCachedIndices) return find_id(make_index_key(index));
    if (index >= id_cache.size()) id_cache.resize(index + 1);
    if (id_cache[index] == 0) id_cache[index] = find_id(make_index_key(index)) + 2;
    return id_cache[index] - 2;
  };
  std::vector<RowSpan> spans;
  std::vector<uint32_t> ids;
  std::vector<Half> values;
  for (int64_t row = 0; row < count; ++row) {
    RowSpan& span = spans.emplace_back(RowSpan{rows.get_entry_count() + std::ssize(ids), 0, 0});
    float max_magnitude = 0;
    for (const IndexedValue entry : get_row(row))
      max_magnitude = std::max(max_magnitude, std::abs(entry.value));
    const float log_max = std::log1p(max_magnitude);
    float last_value = 0;
    Half last_half = 0;
    for (const IndexedValue entry : get_row(row)) {
      const uint32_t id = get_id(entry.index);
      if (id == kNoFeature) continue;
      if (entry.value != last_value)
        last_half = scale_logarithmically(last_value = entry.value, log_max);
      ids.push_back(id);
      values.push_back(last_half);
      ++span.size;
    }
    if (ids.size() < kChunkEntries && row + 1 < count) continue;
    rows.ids.append(ids);
    rows.values.append(values);
    ids.clear();
    values.clear();
  }
  rows.spans.append(spans);
}

}  // namespace

void index_on_host(Vocabulary& vocabulary, int64_t first_id) {
  if (2 * vocabulary.size() >= vocabulary.slots.size()) {
    vocabulary.reset_slots(4 * vocabulary.size());
    first_id = 0;
  }
  for (int64_t id = first_id; id < vocabulary.size(); ++id)
    vocabulary.view().insert_unsynchronised(id);
}

NumericRowCollector::NumericRowCollector(InputSchema schema, bool is_schema_fixed)
    : schema_(std::move(schema)), is_schema_fixed_(is_schema_fixed) {}

void NumericRowCollector::add(const Documents& documents, Rows& rows) {
  if (schema_.kind != InputSchema::kSparse) return add_dense(documents.numeric_rows, rows);
  for (const std::string_view row : documents.numeric_rows) {
    entries_.append(as_entries(row));
    row_ends_.push_back(entries_.size());
  }
}

void NumericRowCollector::add_dense(std::span<const std::string_view> dense_rows, Rows& rows) {
  append_dense(dense_rows, schema_, rows);
  const int channels = schema_.shape.channels;
  sums_.resize(channels);
  for (const std::string_view row : dense_rows) {
    for (int channel = 0; channel < channels && schema_.is_uint8; ++channel) {
      uint64_t sum = 0;
      uint64_t squares = 0;
      for (size_t i = channel; i < row.size(); i += channels) {
        const uint32_t value = static_cast<uint8_t>(row[i]);
        sum += value;
        squares += value * value;
      }
      sums_[channel].count += schema_.shape.get_pixel_count();
      sums_[channel].sum += static_cast<double>(sum);
      sums_[channel].squares += static_cast<double>(squares);
    }
    for (int i = 0, channel = 0; i < schema_.shape.size() && !schema_.is_uint8; ++i) {
      float value = 0;
      std::memcpy(&value, row.data() + i * sizeof value, sizeof value);
      Sums& sums = sums_[channel];
      channel = channel + 1 == channels ? 0 : channel + 1;
      if (!std::isfinite(value)) continue;
      if (sums.count++ == 0) sums.origin = value;
      sums.sum += value - sums.origin;
      sums.squares += (value - sums.origin) * (value - sums.origin);
    }
  }
}

void NumericRowCollector::finish(Vocabulary& vocabulary, Rows& rows) {
  if (schema_.kind != InputSchema::kSparse) return;
  const auto get_row = [&](int64_t row) {
    return Entries(entries_.data() + (row == 0 ? 0 : row_ends_[row - 1]),
                   entries_.data() + row_ends_[row]);
  };
  const int64_t count = std::ssize(row_ends_);
  uint32_t max_index = 0;
  for (int64_t row = 0; row < count; ++row)
    max_index = get_row(row).empty() ? max_index : std::max(max_index, get_row(row).back().index);
  if (!is_schema_fixed_ && max_index < kMaxDenseColumns &&
      static_cast<double>(entries_.size()) >=
          kMinDensity * max_index * static_cast<double>(count)) {
    schema_.shape = {1, 1, static_cast<int>(max_index + 1)};
  }
  if (schema_.is_dense()) {
    densify_rows(
        count, get_row, schema_.shape.size(),
        [&](std::span<const std::string_view> dense_rows) { add_dense(dense_rows, rows); });
  } else {
    Vocabulary host_vocabulary;
    index_on_host(host_vocabulary, 0);
    const auto find_id = [&](uint64_t key) {
      if (const uint32_t id = host_vocabulary.view().find(key); id != kNoFeature) return id;
      host_vocabulary.keys.append({&key, 1});
      index_on_host(host_vocabulary, host_vocabulary.size() - 1);
      return static_cast<uint32_t>(host_vocabulary.size() - 1);
    };
    Array<uint32_t> id_cache;
    append_sparse(count, get_row, find_id, id_cache, rows);
    vocabulary.keys.assign(
        {host_vocabulary.keys.data(), static_cast<size_t>(host_vocabulary.size())});
  }
  entries_ = Array<IndexedValue>();
}

NormalisationStats NumericRowCollector::compute_statistics() const {
  NormalisationStats statistics;
  for (int i = 0; i < schema_.shape.size(); ++i) {
    const Sums& sums = sums_[i % sums_.size()];
    const double mean = sums.count > 0 ? sums.sum / sums.count : 0;
    const double variance = sums.count > 0 ? sums.squares / sums.count - mean * mean : 0;
    statistics.means.push_back(static_cast<float>(sums.origin + mean));
    statistics.scales.push_back(variance > 1e-70 ? static_cast<float>(1 / std::sqrt(variance)) : 0);
  }
  return statistics;
}

void encode_dense_rows(const Documents& documents, const InputSchema& schema, Rows& rows) {
  rows.resize(0, 0);
  rows.dense_bytes.resize(0);
  const auto append = [&](std::span<const std::string_view> dense_rows) {
    append_dense(dense_rows, schema, rows);
  };
  if (schema.kind != InputSchema::kSparse) return append(documents.numeric_rows);
  densify_rows(
      documents.size(), [&](int64_t row) { return as_entries(documents.numeric_rows[row]); },
      schema.shape.size(), append);
}

void encode_sparse_rows(const Documents& documents, VocabularyView host_vocabulary,
                        Array<uint32_t>& id_cache, Rows& rows) {
  rows.resize(0, 0);
  append_sparse(
      documents.size(), [&](int64_t row) { return as_entries(documents.numeric_rows[row]); },
      [&](uint64_t key) { return host_vocabulary.find(key); }, id_cache, rows);
}

}  // namespace nnsim
