// Text to rows of feature counts.
// Mapping: a worker takes a few kilobytes of whole documents through each pass in turn.
// Bound:   mispredicted branches and cache misses, so each pass is a loop without branches on the
//   data, whose loads do not wait for each other.
#include <algorithm>
#include <atomic>
#include <bit>

#include "common/backend/shared_features.h"
#include "common/ops/tokenise.h"
#include "common/text/text_ranges.h"
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tokenise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/find_ids-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Writes the offset of each token's first byte (direction -1) or last byte (1), and returns the
// count.
int64_t find_token_edges(const uint8_t* HWY_RESTRICT bytes, int64_t size, int direction,
                         Array<uint8_t>& flags, Array<uint32_t>& edges) {
  uint8_t* HWY_RESTRICT is_edge = flags.resize(size);
  for (int64_t i = 0; i < size; ++i)
    is_edge[i] = is_token_edge(bytes[i], bytes[i + direction]) ? 0xFF : 0;
  return find_flag_positions(flags, edges);
}

// Fills keys and key_starts. It also prefetches the keys' slots.
template <bool UsesCharNgrams>
HWY_FLATTEN void extract_keys_with(TextView text, VocabularyView vocabulary, TextScratch& scratch) {
  const uint8_t* bytes = text.bytes + text.starts[0];
  const int64_t size = text.get_document_bytes();
  const int64_t token_count =
      find_token_edges(bytes, size, -1, scratch.edges, scratch.token_starts);
  find_token_edges(bytes, size, 1, scratch.edges, scratch.token_lasts);
  const uint32_t* starts = scratch.token_starts.data();
  const uint32_t* lasts = scratch.token_lasts.data();

  uint64_t* const keys = scratch.keys.resize(UsesCharNgrams ? size * get_max_features_per_byte(true)
                                                            : 5 * token_count + 1);
  int64_t* key_starts = scratch.key_starts.resize(text.document_count + 1);
  uint64_t* out = keys;
  const auto emit = [&out, vocabulary](uint64_t key) HWY_ATTR {
    *out = key;
    out += key != 0 ? 1 : 0;
    hwy::Prefetch(vocabulary.slots + vocabulary.get_home_slot(key));
  };
  int64_t token = 0;
  for (int64_t document = 0; document < text.document_count; ++document) {
    key_starts[document] = out - keys;
    const int64_t end = text.starts[document + 1] - text.starts[0];

    for (TokenContext context; token < token_count && starts[token] < end; ++token) {
      const uint8_t* first = bytes + starts[token];
      const int64_t length = lasts[token] - starts[token] + 1;
      const bool is_last = token + 1 == token_count || starts[token + 1] >= end;
      context = context.advance(first, length, is_last);
      for_each_feature(context, UsesCharNgrams, emit);
    }
  }
  key_starts[text.document_count] = out - keys;
  scratch.keys.resize(out - keys);
}

void extract_keys(TextView text, bool use_char_ngrams, VocabularyView vocabulary,
                  TextScratch& scratch) {
  (use_char_ngrams ? extract_keys_with<true> : extract_keys_with<false>)(text, vocabulary, scratch);
}

// Returns the indices of the keys that have no id.
std::span<const uint32_t> find_missing_keys(TextScratch& scratch) {
  uint32_t* missing = scratch.pending.resize(scratch.ids.size());
  return {missing,
          missing + compress_indices(scratch.ids.data(), kNoFeature, scratch.ids.size(), missing)};
}

constexpr int64_t kPrefetchDistance = 48;

// Compacts the known ids, and adjusts key_starts.
void drop_unknown_ids(TextScratch& scratch) {
  const uint32_t* all_ids = scratch.ids.data();
  uint32_t* HWY_RESTRICT ids = scratch.pending.resize(scratch.ids.size() + kPrefetchDistance);
  int64_t known_count = 0;
  for (int64_t document = 1, begin = 0; document < scratch.key_starts.size(); ++document) {
    const int64_t end = scratch.key_starts[document];
    for (int64_t i = begin; i < end; i += kLanes) {
      const auto vector = hn::LoadU(Words(), all_ids + i);
      const Compressor found(
          hn::And(hn::Ne(vector, hn::Set(Words(), kNoFeature)), hn::FirstN(Words(), end - i)));
      found.store(vector, ids + known_count);
      known_count += found.count();
    }
    begin = std::exchange(scratch.key_starts[document], known_count);
  }
  std::fill_n(ids + known_count, kPrefetchDistance, 0);
  std::swap(scratch.ids, scratch.pending);
}

// A worker has a counter for each id below this. An unpruned vocabulary may have tens of millions
// more, all rare, which are remapped before they are counted.
constexpr uint32_t kMaxDirectIds = 1 << 21;

// Replaces each of the first `count` ids that is at least kMaxDirectIds by kMaxDirectIds plus its
// slot in overflow_ids, an open-addressing table.
void remap_overflow_ids(int64_t count, TextScratch& scratch) {
  uint32_t* ids = scratch.ids.data();
  uint32_t* overflow_indices = scratch.pending.resize(count);
  int64_t overflow_count = 0;
  for (int64_t i = 0; i < count; ++i) {
    overflow_indices[overflow_count] = i;
    overflow_count += ids[i] >= kMaxDirectIds ? 1 : 0;
  }
  const int bits = std::bit_width<uint64_t>(2 * overflow_count + 1);
  uint32_t* table = scratch.overflow_ids.resize(int64_t{1} << bits);
  std::fill_n(table, scratch.overflow_ids.size(), 0);
  for (const uint32_t index : std::span(overflow_indices, overflow_count)) {
    uint32_t slot = ids[index] * kGolden32 >> (32 - bits);
    while (table[slot] != 0 && table[slot] != ids[index]) slot = (slot + 1) & ((1U << bits) - 1);
    table[slot] = std::exchange(ids[index], kMaxDirectIds + slot);
  }
}

// Writes the distinct ids, in order of first occurrence, with their counts. Returns how many there
// are.
int64_t count_distinct_ids(const uint32_t* HWY_RESTRICT ids, int64_t known_count,
                           TextScratch& scratch, uint32_t* row, uint16_t* HWY_RESTRICT counts) {
  // Compaction is a separate pass, so that no address here depends on a loaded count.
  uint16_t* HWY_RESTRICT seen = scratch.seen.data();
  uint32_t* HWY_RESTRICT previous_counts = scratch.previous_counts.resize(known_count);
  const auto count = [&](const auto& increment) HWY_ATTR {
#pragma GCC unroll 4
    for (int64_t i = 0; i < known_count; ++i) {
      hwy::Prefetch(seen + ids[i + kPrefetchDistance]);
      seen[ids[i]] = increment(previous_counts[i] = seen[ids[i]]);
    }
  };
  if (known_count <= kMaxTermFrequency) {
    count([](uint32_t previous) { return previous + 1; });
  } else {
    count([](uint32_t previous) { return min(previous + 1, kMaxTermFrequency); });
  }
  const int64_t distinct_count = compress_where_zero(ids, previous_counts, known_count, row);
#pragma GCC unroll 4
  for (int64_t i = 0; i < distinct_count; ++i) counts[i] = std::exchange(seen[row[i]], 0);
  return distinct_count;
}

// Writes a row for each document, at entries claimed from `next_entry`.
void write_rows(TextScratch& scratch, int64_t feature_count, RowsView rows,
                std::atomic<int64_t>& next_entry) {
  uint32_t* ids = scratch.row_ids.resize(scratch.ids.size());
  uint16_t* counts = scratch.row_counts.resize(scratch.ids.size());
  drop_unknown_ids(scratch);
  const bool has_overflow = feature_count > kMaxDirectIds;
  if (has_overflow) remap_overflow_ids(scratch.key_starts[rows.count], scratch);
  scratch.seen.resize(has_overflow ? kMaxDirectIds + scratch.overflow_ids.size() : feature_count);
  int64_t size = 0;
  for (int64_t document = 0; document < rows.count; ++document) {
    const int64_t first = scratch.key_starts[document];
    const int64_t distinct_count =
        count_distinct_ids(scratch.ids.data() + first, scratch.key_starts[document + 1] - first,
                           scratch, ids + size, counts + size);
    rows.spans[document] = {size, static_cast<int32_t>(distinct_count), 0};
    size += distinct_count;
  }
  for (int64_t i = 0; i < size && has_overflow; ++i) {
    const bool is_overflow = ids[i] >= kMaxDirectIds;
    const uint32_t original = scratch.overflow_ids[is_overflow ? ids[i] - kMaxDirectIds : 0];
    ids[i] = is_overflow ? original : ids[i];
  }
  const int64_t base = next_entry.fetch_add(size, std::memory_order_relaxed);
  for (int64_t document = 0; document < rows.count; ++document) rows.spans[document].start += base;
  std::copy_n(ids, size, rows.ids + base);
  std::copy_n(counts, size, rows.values + base);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(extract_keys);
HWY_EXPORT(find_ids);
HWY_EXPORT(find_missing_keys);
HWY_EXPORT(write_rows);

namespace {

constexpr int64_t kPartitionBytes = 4 << 10;
constexpr uint32_t kIdBlockSize = 64;

// Assigns ids to the keys that were not found. If another worker has inserted the same key first,
// its id is used. An unused id has the key 0.
void insert_missing_keys(VocabularyView vocabulary, std::atomic<uint32_t>& next_ids,
                         TextScratch& scratch) {
  uint32_t* ids = scratch.ids.data();
  for (const uint32_t index : HWY_DYNAMIC_DISPATCH(find_missing_keys)(scratch)) {
    if (scratch.next_id == scratch.end_id) {
      scratch.next_id = next_ids.fetch_add(kIdBlockSize, std::memory_order_relaxed);
      scratch.end_id = scratch.next_id + kIdBlockSize;
    }
    const uint64_t key = scratch.keys[index];
    vocabulary.keys[scratch.next_id] = key;
    for (uint32_t slot = vocabulary.get_home_slot(key);; slot = vocabulary.get_next_slot(slot)) {
      const std::atomic_ref atomic_slot(vocabulary.slots[slot]);
      uint32_t entry = atomic_slot.load(std::memory_order_acquire);
      if (entry == 0 &&
          atomic_slot.compare_exchange_strong(entry, vocabulary.make_entry(key, scratch.next_id))) {
        ids[index] = scratch.next_id++;
        break;
      }
      if (vocabulary.matches_key(entry, key)) {
        ids[index] = vocabulary.get_entry_id(entry);
        vocabulary.keys[scratch.next_id] = 0;
        break;
      }
    }
  }
}

// The passes above take up to 200 bytes of scratch memory for each byte of a document.
constexpr int64_t kLongDocumentBytes = 256 << 10;
constexpr int64_t kLongDocumentKeys = 4 << 10;  // that are looked up together

// Calls visit(documents) for each run of short documents, of about max_bytes at most, and
// visit_long(document) for each long one.
void for_each_run(TextView text, int64_t max_bytes, const auto& visit, const auto& visit_long) {
  while (text.document_count > 0) {
    const int64_t limit =
        text.count_documents_within(std::min(max_bytes, text.get_document_bytes()));
    int64_t count = 0;
    while (count < limit && text.starts[count + 1] - text.starts[count] <= kLongDocumentBytes)
      ++count;
    count > 0 ? visit(text.slice(0, count)) : visit_long(text.slice(0, 1));
    text = text.slice(std::max<int64_t>(count, 1), text.document_count);
  }
}

// Leaves a long document's row in row_ids and row_counts. find_ids() fills scratch.ids for
// scratch.keys, and returns the number of ids that exist.
void count_long_document(TextView document, bool use_char_ngrams, TextScratch& scratch,
                         const auto& find_ids) {
  uint64_t* const keys = scratch.keys.resize(kLongDocumentKeys);
  int64_t key_count = 0;
  int64_t entry_count = 0;
  const auto count_keys = [&] {
    scratch.keys.resize(key_count);
    const int64_t id_count = find_ids();
    uint16_t* seen = scratch.seen.resize(id_count);
    uint32_t* row = scratch.row_ids.resize(entry_count + key_count);
    for (const uint32_t id : std::span(scratch.ids.data(), std::exchange(key_count, 0))) {
      if (id == kNoFeature) continue;
      row[entry_count] = id;
      entry_count += seen[id] == 0 ? 1 : 0;
      seen[id] = min(seen[id] + 1U, kMaxTermFrequency);
    }
  };
  const uint8_t* const end = document.bytes + document.starts[1];
  const auto skip_spaces = [end](const uint8_t* byte) {
    return std::find_if(byte, end, [](uint8_t value) { return value != ' '; });
  };
  TokenContext context;
  for (const uint8_t* next = skip_spaces(document.bytes + document.starts[0]); next < end;) {
    const uint8_t* token = next;
    const int64_t size_bytes = get_token_bytes(token);
    next = skip_spaces(token + size_bytes);
    context = context.advance(token, size_bytes, next == end);
    for_each_feature(context, use_char_ngrams, [&](uint64_t key) {
      keys[key_count] = key;
      key_count += key != 0 ? 1 : 0;
      if (key_count == kLongDocumentKeys) count_keys();
    });
  }
  count_keys();
  const uint32_t* row = scratch.row_ids.resize(entry_count);
  uint16_t* counts = scratch.row_counts.resize(entry_count);
  for (int64_t i = 0; i < entry_count; ++i) counts[i] = std::exchange(scratch.seen[row[i]], 0);
}

RowSpan store_long_row(const TextScratch& scratch, Rows& rows, std::atomic<int64_t>& next_entry) {
  const RowSpan span{next_entry.fetch_add(scratch.row_ids.size()),
                     static_cast<int32_t>(scratch.row_ids.size()), 0};
  std::copy_n(scratch.row_ids.data(), span.size, rows.ids.data() + span.start);
  std::copy_n(scratch.row_counts.data(), span.size, rows.values.data() + span.start);
  return span;
}

}  // namespace

// Writes each document's row at entries claimed from next_entry. Unknown keys get ids from next_id,
// or are dropped if that is null. The arrays must have capacity for all that the text could add.
void CpuBackend::write_text_rows(TextView text, bool use_char_ngrams, const Vocabulary& vocabulary,
                                 std::atomic<uint32_t>* next_id, RowsView rows,
                                 std::atomic<int64_t>& next_entry) {
  for_each_text_range(pool_, text, kPartitionBytes, [&](int64_t begin, int64_t end, int worker) {
    TextScratch& scratch = scratch_[worker].text;
    HWY_DYNAMIC_DISPATCH(extract_keys)(text.slice(begin, end), use_char_ngrams, vocabulary.view(),
                                       scratch);
    HWY_DYNAMIC_DISPATCH(find_ids)(vocabulary.view(), scratch);
    if (next_id != nullptr) insert_missing_keys(vocabulary.view(), *next_id, scratch);
    const int64_t id_count =
        next_id != nullptr ? next_id->load(std::memory_order_relaxed) : vocabulary.size();
    HWY_DYNAMIC_DISPATCH(write_rows)(scratch, id_count, rows.slice(begin, end), next_entry);
  });
}

// The table cannot grow while threads fill it, so capacity is reserved for one batch of text at a
// time.
void CpuBackend::collect_shared_features(TextView text, bool use_char_ngrams,
                                         SharedFeatures& features, RowSpan* spans) {
  const int64_t batch_bytes = 8 * kPartitionBytes * pool_.get_thread_count();
  const int64_t unused_id_count = int64_t{kIdBlockSize} * pool_.get_thread_count() + 2;
  for (Scratch& scratch : scratch_) scratch.text.next_id = scratch.text.end_id = 0;
  const auto collect_batch = [&](TextView batch) {
    const SharedFeatures::Reservation reservation(
        features,
        batch.get_document_bytes() * get_max_features_per_byte(use_char_ngrams) + unused_id_count);
    write_text_rows(batch, use_char_ngrams, features.vocabulary, &features.next_id,
                    {spans + (batch.starts - text.starts), features.rows.ids.data(),
                     features.rows.values.data(), batch.document_count},
                    features.next_entry);
  };
  for_each_run(text, batch_bytes, collect_batch, [&](TextView document) {
    TextScratch& scratch = scratch_[0].text;
    count_long_document(document, use_char_ngrams, scratch, [&] {
      const SharedFeatures::Reservation reservation(features, kLongDocumentKeys + unused_id_count);
      HWY_DYNAMIC_DISPATCH(find_ids)(features.vocabulary.view(), scratch);
      insert_missing_keys(features.vocabulary.view(), features.next_id, scratch);
      return int64_t{features.next_id};
    });
    const SharedFeatures::Reservation reservation(features, scratch.row_ids.size());
    spans[document.starts - text.starts] =
        store_long_row(scratch, features.rows, features.next_entry);
  });
}

void CpuBackend::collect_features(TextView text, bool use_char_ngrams, Vocabulary& vocabulary,
                                  Rows& rows) {
  SharedFeatures features(vocabulary, rows, *this, 1);
  const int64_t first_row = rows.spans.size();
  collect_shared_features(text, use_char_ngrams, features,
                          rows.spans.resize(first_row + text.document_count) + first_row);
  features.finish();
}

void CpuBackend::look_up_features(TextView text, bool use_char_ngrams, const Vocabulary& vocabulary,
                                  Rows& rows) {
  std::atomic<int64_t> next_entry = 0;
  const auto look_up_run = [&](TextView run) {
    rows.resize(text.document_count,
                next_entry + run.get_document_bytes() * get_max_features_per_byte(use_char_ngrams));
    const int64_t first_row = run.starts - text.starts;
    write_text_rows(run, use_char_ngrams, vocabulary, nullptr,
                    rows.view().slice(first_row, first_row + run.document_count), next_entry);
  };
  for_each_run(text, INT64_MAX, look_up_run, [&](TextView document) {
    TextScratch& scratch = scratch_[0].text;
    count_long_document(document, use_char_ngrams, scratch, [&] {
      HWY_DYNAMIC_DISPATCH(find_ids)(vocabulary.view(), scratch);
      return vocabulary.size();
    });
    rows.resize(text.document_count, next_entry + scratch.row_ids.size());
    rows.spans[document.starts - text.starts] = store_long_row(scratch, rows, next_entry);
  });
  rows.resize(text.document_count, next_entry);
}

}  // namespace nnsim::cpu
#endif
