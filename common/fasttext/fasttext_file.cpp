#include "common/fasttext/fasttext_file.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <set>

#include "common/base/checksum.h"
#include "common/layers/embedding_layer.h"
#include "common/model/model_factory.h"

namespace nnsim {
namespace {

using ByteSpan = std::span<const std::byte>;

constexpr int32_t kFastTextMagic = 793712314;
constexpr int32_t kMaxFastTextVersion = 12;
constexpr int32_t kSupervised = 3;
// Words are in descending order of count. This many are retained for `info` and for precompute.
constexpr uint32_t kMaxListedWords = 1 << 15;
constexpr uint32_t kMaxListedWordsWithSubwords = 1 << 18;

struct FastTextArguments {
  int32_t dimension, window, epoch_count, min_count, negatives, max_word_ngram, loss, kind,
      bucket_count, min_subword_length, max_subword_length, update_rate;
  double sampling;
};

template <class T>
Array<T> copy_aligned(ByteSpan bytes) {
  Array<T> copy(get_host_memory(), std::ssize(bytes) / int64_t{sizeof(T)});
  copy.overwrite(bytes);
  return copy;
}

// Every output format requires UTF-8, so each invalid byte is escaped as \xNN.
std::string escape_invalid_utf8(std::string_view label) {
  std::string escaped;
  while (!label.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(label.data()), std::ssize(label), &code);
    escaped += size > 0 ? std::string(label.substr(0, size))
                        : fmt::format("\\x{:02X}", static_cast<uint8_t>(label[0]));
    label.remove_prefix(max<utf8proc_ssize_t>(size, 1));
  }
  return escaped;
}

class FastTextReader {
 public:
  FastTextReader(const std::string& path, ByteSpan file)
      : path_(path), file_(file), unread_(file) {}

  Model read() {
    read_arguments();
    read_dictionary();
    section_ = "input matrix";
    const bool is_quantised = read_flag();
    require(is_quantised || config_.tokeniser.retained_bucket_count < 0,
            "it is pruned but not quantised");
    EmbeddingLayer input = read_matrix(is_quantised, config_.tokeniser.get_row_count());
    config_.subvector_size = input.shape.subvector_size;
    config_.has_norms = input.shape.has_norms;
    // Any training changes the output matrix, so the checksum can skip the large input matrix.
    metadata_.checksum =
        Checksum().add(file_.first(sizeof(FastTextArguments))).add(unread_).get_digest() +
        file_.size();
    section_ = "output matrix";
    const EmbeddingLayer output =
        read_matrix(read_flag() && is_quantised, std::ssize(metadata_.labels));
    require(unread_.empty(), "it has trailing bytes after its output matrix");
    const int64_t word_list_bytes = words_.size();
    Model model = create_fasttext_model(std::move(metadata_), config_, word_list_bytes);
    auto& encoder = static_cast<FastTextEncoder&>(*model.encoder);
    encoder.vocabulary.keys = std::move(keys_);
    encoder.words = std::move(words_);
    encoder.retained_pairs = std::move(retained_pairs_);
    encoder.finish_loading();
    model.layers.front() = std::make_unique<EmbeddingLayer>(std::move(input));
    fill_output_layer(output.get_table(), *model.head->get_module());
    return model;
  }

  InputError make_corruption_error(const std::string& cause) const {
    return {{path_}, "the fastText model is corrupt: " + cause, "Copy it again from its source."};
  }

 private:
  void require(bool condition, const char* cause) const {
    if (!condition) throw make_corruption_error(cause);
  }

  void require_bytes(int64_t count, int64_t item_bytes) const {
    if (count < 0 || count > std::ssize(unread_) / item_bytes)
      throw make_corruption_error(fmt::format("it ends inside its {}", section_));
  }

  void require_size(bool is_consistent) const {
    if (!is_consistent)
      throw make_corruption_error(fmt::format("the sizes of its {} are inconsistent", section_));
  }

  ByteSpan read_bytes(int64_t count, int64_t item_bytes) {
    require_bytes(count, item_bytes);
    return std::exchange(unread_, unread_.subspan(count * item_bytes)).first(count * item_bytes);
  }

  template <class T>
  T read_value() {
    T value{};
    std::memcpy(&value, read_bytes(1, sizeof value).data(), sizeof value);
    return value;
  }

  bool read_flag() {
    const auto flag = read_value<uint8_t>();
    require_size(flag <= 1);
    return flag == 1;
  }

  void read_arguments() {
    read_value<int32_t>();
    const auto version = read_value<int32_t>();
    if (version > kMaxFastTextVersion) {
      throw InputError({path_},
                       fmt::format("the fastText model has format version {}, and this nnsim reads "
                                   "up to version {}",
                                   version, kMaxFastTextVersion),
                       "Use a newer nnsim.");
    }
    const auto arguments = read_value<FastTextArguments>();
    require(version > 0 && arguments.kind >= 1 && arguments.kind <= kSupervised &&
                arguments.dimension >= 1 && arguments.bucket_count >= 0,
            "its settings are out of range");
    if (arguments.kind != kSupervised) {
      throw InputError({path_}, "this fastText model holds word vectors, and has no labels",
                       "Name a classifier, which `fasttext supervised` makes.");
    }
    metadata_.format_version = version;
    metadata_.hyperparameters.epoch_count = arguments.epoch_count;
    config_.loss = arguments.loss;
    config_.dimension = arguments.dimension;
    config_.tokeniser.bucket_count = arguments.bucket_count;
    config_.tokeniser.max_word_ngram = std::max(arguments.max_word_ngram, 1);
    config_.tokeniser.min_subword_length = arguments.min_subword_length;
    // Classifiers of version 11 were trained without subwords, whatever maxn is stored.
    config_.tokeniser.max_subword_length = version == 11 ? 0 : arguments.max_subword_length;
  }

  // An entry is its text, a NUL, a count of 8 bytes and its type.
  static constexpr int64_t kEntryTailBytes = 10;

  std::string_view read_entry(bool is_label) {
    const auto* text = reinterpret_cast<const char*>(unread_.data());
    const auto size = static_cast<int64_t>(strnlen(text, unread_.size()));
    require_bytes(size + kEntryTailBytes, 1);
    require_size(size > 0 && text[size + kEntryTailBytes - 1] == (is_label ? 1 : 0));
    unread_ = unread_.subspan(size + kEntryTailBytes);
    return {text, static_cast<size_t>(size)};
  }

  void read_dictionary() {
    section_ = "dictionary";
    const int64_t entry_count = read_value<int32_t>();
    const int64_t word_count = read_value<int32_t>();
    const int64_t label_count = read_value<int32_t>();
    read_value<int64_t>();
    const auto retained_bucket_count = read_value<int64_t>();
    require_size(word_count >= 0 && label_count >= 0 && word_count + label_count == entry_count &&
                 retained_bucket_count >= -1 &&
                 retained_bucket_count <= config_.tokeniser.bucket_count);
    require_bytes(entry_count, 1 + kEntryTailBytes);
    if (label_count == 0 || label_count > kMaxLabels) {
      throw InputError({path_}, fmt::format("the fastText model has {} labels", label_count),
                       fmt::format("Name a classifier with 1 to {}.", kMaxLabels));
    }
    config_.tokeniser.word_count = word_count;
    config_.tokeniser.retained_bucket_count = static_cast<int32_t>(retained_bucket_count);

    uint64_t* keys = keys_.resize(entry_count);
    const int64_t listed_count = min<int64_t>(word_count, config_.tokeniser.max_subword_length > 0
                                                              ? kMaxListedWordsWithSubwords
                                                              : kMaxListedWords);
    std::string list;
    for (int64_t id = 0; id < entry_count; ++id) {
      const std::string_view text = read_entry(id >= word_count);
      keys[id] = hash_token(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text));
      if (id < listed_count) list.append(text) += ' ';
      if (id >= word_count) add_label(text);
    }
    require(std::ranges::count(list, ' ') == listed_count, "a word contains a space");
    words_.assign(list);
    strip_label_prefix();
    retained_pairs_ = copy_aligned<uint32_t>(
        read_bytes(max<int64_t>(retained_bucket_count, 0), 2 * sizeof(uint32_t)));
  }

  void add_label(std::string_view entry) {
    metadata_.labels.push_back(escape_invalid_utf8(entry));
    if (config_.loss != FastTextConfig::kHierarchicalSoftmax) return;
    std::memcpy(&config_.label_counts.emplace_back(), entry.data() + entry.size() + 1,
                sizeof(int64_t));
  }

  void strip_label_prefix() {
    constexpr std::string_view kPrefix = kFastTextLabelPrefix;
    std::vector<std::string>& labels = metadata_.labels;
    require(std::set<std::string_view>(labels.begin(), labels.end()).size() == labels.size(),
            "a label occurs twice");
    const auto has_prefix = [&](const std::string& label) { return label.starts_with(kPrefix); };
    if (!std::ranges::all_of(labels, has_prefix)) return;
    config_.label_prefix = kPrefix;
    for (std::string& label : labels) label.erase(0, kPrefix.size());
  }

  EmbeddingLayer read_matrix(bool is_quantised, int64_t rows) {
    EmbeddingShape shape{0, config_.dimension};
    shape.has_norms = is_quantised && read_flag();
    require_size(read_value<int64_t>() == rows && read_value<int64_t>() == shape.columns &&
                 rows <= FastTextConfig::kMaxRows &&
                 shape.columns <= FastTextConfig::kMaxDimension);
    shape.rows = static_cast<int>(rows);
    EmbeddingLayer matrix(shape);
    if (!is_quantised) {
      const int64_t row_bytes = shape.columns * int64_t{sizeof(float)};
      const ByteSpan values = read_bytes(rows, row_bytes);
      const size_t padded_bytes = values.size() + shape.get_padding_row_count() * row_bytes;
      if (padded_bytes <= values.size() + unread_.size()) {
        matrix.values.mirror({values.data(), padded_bytes});
      } else {
        Array<float> copy = copy_aligned<float>(values);
        copy.resize(static_cast<int64_t>(padded_bytes / sizeof(float)));
        matrix.values = std::move(copy);
      }
      return matrix;
    }
    matrix.codes.Buffer::mirror(read_bytes(read_value<int32_t>(), 1));
    matrix.shape.subvector_size = read_centroids(shape.columns, matrix.centroids);
    require_size(matrix.codes.size() == rows * matrix.shape.get_subvector_count());
    if (shape.has_norms) {
      matrix.norm_codes.Buffer::mirror(read_bytes(rows, 1));
      read_centroids(1, matrix.norms);
    }
    return matrix;
  }

  // The file stores the centroids by subvector. Returns the subvector size.
  int read_centroids(int columns, Array<float>& centroids) {
    const auto [total_columns, subvector_count, stored_size, last_size] =
        read_value<std::array<int32_t, 4>>();
    const int subvector_size = std::min(stored_size, columns);
    require_size(total_columns == columns && subvector_size >= 1 &&
                 subvector_count == ceil_div(columns, subvector_size) &&
                 last_size == columns - (subvector_count - 1) * subvector_size);
    require_bytes(columns, EmbeddingShape::kCentroidCount * sizeof(float));
    centroids.resize(int64_t{EmbeddingShape::kCentroidCount} * columns);
    for (int first = 0; first < columns; first += subvector_size) {
      for (int code = 0; code < EmbeddingShape::kCentroidCount; ++code) {
        const ByteSpan subvector =
            read_bytes(std::min(subvector_size, columns - first), sizeof(float));
        std::memcpy(&centroids[code * columns + first], subvector.data(), subvector.size());
      }
    }
    require_finite(centroids);
    return subvector_size;
  }

  void require_finite(const Array<float>& values) const {
    require(std::all_of(values.data(), values.data() + values.size(),
                        [](float value) { return std::isfinite(value); }),
            "a weight is not finite");
  }

  void fill_output_layer(const EmbeddingTable& output, Module& layer) const {
    constexpr int64_t kMaxWeightsPerByte = 64;
    const int64_t stride = pad_columns(output.rows);
    require(output.columns * stride <= kMaxWeightsPerByte * std::ssize(file_),
            "its output matrix would decode to over 256 times the file's size");
    Array<float>& weights = layer.get_float_tensor("weights");
    weights.resize(output.columns * stride);
    for (int label = 0; label < output.rows; ++label) {
      for (int column = 0; column < output.columns; ++column)
        weights[column * stride + label] = output.get_value(label, column);
    }
    require_finite(weights);
    layer.get_float_tensor("bias").resize(stride);
  }

  const std::string& path_;
  ByteSpan file_;
  ByteSpan unread_;
  const char* section_ = "header";
  ModelMetadata metadata_;
  FastTextConfig config_;
  Array<uint64_t> keys_;
  Array<char> words_;
  Array<uint32_t> retained_pairs_;
};

}  // namespace

bool is_fasttext_file(const FileBytes& file) {
  return std::ranges::starts_with(file.bytes, std::as_bytes(std::span(&kFastTextMagic, 1)));
}

void validate_not_word_vectors(const FileBytes& file) {
  constexpr size_t kMaxHeaderBytes = 32;
  const std::string_view start(reinterpret_cast<const char*>(file.bytes.data()),
                               std::min(file.bytes.size(), kMaxHeaderBytes));
  const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
  if (line.find_first_not_of("0123456789 ") != line.npos || std::ranges::count(line, ' ') != 1)
    return;
  throw InputError({file.name},
                   "this is not an nnsim model: it holds word vectors, and is not a classifier",
                   "Name a .nnsim file, or the .bin or .ftz of `fasttext supervised`.");
}

Model read_fasttext_file(const FileBytes& file) {
  FastTextReader reader(file.name, file.bytes);
  try {
    Model model = reader.read();
    model.storage = file.owner;
    model.mapping = file.mapping;
    return model;
  } catch (const CorruptFieldError& error) {
    throw reader.make_corruption_error(error.what());
  }
}

}  // namespace nnsim
