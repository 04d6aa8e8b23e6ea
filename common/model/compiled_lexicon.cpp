#include "common/model/compiled_lexicon.h"

#include "common/model/tensor_file.h"

namespace nnsim {
namespace {

using nlohmann::json;

constexpr TensorFileFormat kLexiconFormat{
    "nnsim lexicon", 2, "compiled lexicon",
    "Name a list of words, or an uncompressed file from: nnsim match LEXICON --compile FILE.",
    "Copy it again from its source, or compile it again."};

template <class T>
Tensor make_tensor(const char* name, Array<T>& array) {
  return {name, sizeof(T) == 8 ? "U64" : sizeof(T) == 4 ? "U32" : "U8", {array.size()}, &array};
}

std::vector<Tensor> list_arrays(PatternTable& table) {
  return {make_tensor("keys", table.vocabulary.keys),
          make_tensor("filter", table.filter),
          make_tensor("sieve", table.shift_or_filter),
          make_tensor("slots", table.vocabulary.slots),
          make_tensor("long_starts", table.long_starts),
          make_tensor("entry_starts", table.entry_starts),
          make_tensor("entries", table.entries),
          make_tensor("long_bytes", table.long_bytes),
          make_tensor("lines", table.lines)};
}

// These loops have no early exit, so that they vectorise.
bool is_offset_array(const Array<uint32_t>& starts, int64_t row_count, int64_t end) {
  if (starts.size() != row_count + 1) return false;
  uint32_t has_descent = 0;
  for (int64_t i = 0; i < row_count; ++i) has_descent |= starts[i] > starts[i + 1] ? 1 : 0;
  return has_descent == 0 && starts[row_count] == end;
}

bool are_all_below(const Array<uint32_t>& offsets, uint32_t size) {
  uint32_t out_of_range = 0;
  for (int64_t i = 0; i < offsets.size(); ++i) out_of_range |= offsets[i] >= size ? 1 : 0;
  return out_of_range == 0;
}

// Every entry must be a pattern's id, and a probe sequence needs an empty slot to terminate.
bool has_valid_slots(Vocabulary& vocabulary) {
  const VocabularyView view = vocabulary.view();
  const auto pattern_count = static_cast<uint32_t>(vocabulary.size());
  uint32_t has_empty_slot = 0;
  uint32_t out_of_range = 0;
  for (int64_t i = 0; i < vocabulary.slots.size(); ++i) {
    has_empty_slot |= view.slots[i] == 0 ? 1 : 0;
    out_of_range |= view.get_entry_id(view.slots[i]) >= pattern_count ? view.slots[i] : 0;
  }
  return has_empty_slot != 0 && out_of_range == 0;
}

bool is_valid_table(PatternTable& table) {
  const auto is_table_size = [](int64_t size) {
    return size >= kGroupSlots && std::has_single_bit<uint64_t>(size);
  };
  const int64_t line_bytes = table.lines.size();
  return table.get_pattern_count() > 0 && line_bytes > 0 && table.lines[line_bytes - 1] == '\n' &&
         is_table_size(table.filter.size()) &&
         (is_table_size(table.shift_or_filter.size()) ||
          (table.shift_or_filter.size() == 0 && !table.options.substrings)) &&
         is_table_size(table.vocabulary.slots.size()) && has_valid_slots(table.vocabulary) &&
         is_offset_array(table.long_starts, table.get_pattern_count(), table.long_bytes.size()) &&
         is_offset_array(table.entry_starts, table.get_pattern_count(), table.entries.size()) &&
         are_all_below(table.entries, line_bytes);
}

}  // namespace

void write_compiled_lexicon(PatternTable& table, const ByteSink& sink) {
  json settings = {{"case_sensitive", table.options.case_sensitive},
                   {"substrings", table.options.substrings},
                   {"shortest", table.min_pattern_bytes},
                   {"longest", table.max_pattern_bytes},
                   {"only_words_open", table.starts_with_words_only}};
  for (const Tensor& tensor : list_arrays(table)) settings["sizes"][tensor.name] = tensor.shape[0];
  write_tensor_file(kLexiconFormat, {{"settings", settings.dump()}}, list_arrays(table), sink);
}

PatternTable load_compiled_lexicon(FileBytes bytes) {
  const TensorFile file(kLexiconFormat, std::move(bytes));
  PatternTable table;
  std::vector<Tensor> tensors = list_arrays(table);
  file.read_checked([&] {
    const JsonField settings = file.get_field("settings");
    table.options = {settings["case_sensitive"].get<bool>(), settings["substrings"].get<bool>(),
                     file.get_version() > 1 ? TurkishI::kMerged : TurkishI::kDistinct};
    table.min_pattern_bytes = settings["shortest"].get<int>(1, kMaxPatternBytes);
    table.max_pattern_bytes = settings["longest"].get<int>(1, kMaxPatternBytes);
    table.starts_with_words_only = settings["only_words_open"].get<bool>();
    for (Tensor& tensor : tensors) tensor.shape = {settings["sizes"][tensor.name].get<uint32_t>()};
  });
  file.read_tensors(tensors, &Buffer::mirror);
  table.storage = file.get_file().owner;
  table.mapping = file.get_file().mapping;
  if (!is_valid_table(table)) {
    throw InputError({file.get_file().name},
                     "the compiled lexicon is corrupt: its tensors are inconsistent",
                     kLexiconFormat.corruption_hint);
  }
  return table;
}

}  // namespace nnsim
