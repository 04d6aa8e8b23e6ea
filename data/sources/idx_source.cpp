// The source of MNIST's IDX format: an array of items in one file, and their labels in another.
#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "data/numbers/big_endian.h"
#include "data/numbers/pixels.h"
#include "data/numbers/schemas.h"
#include "data/sources/chunk_source.h"
#include "data/strings.h"

namespace nnsim {
namespace {

struct IdxType {
  char code;
  int64_t size_bytes;
  double (*read_value)(const char*);
};

template <class T>
constexpr IdxType make_idx_type(char code) {
  return {code, sizeof(T), [](const char* bytes) -> double { return read_big_endian<T>(bytes); }};
}

constexpr IdxType kIdxTypes[] = {make_idx_type<uint8_t>(0x08), make_idx_type<int8_t>(0x09),
                                 make_idx_type<int16_t>(0x0B), make_idx_type<int32_t>(0x0C),
                                 make_idx_type<float>(0x0D),   make_idx_type<double>(0x0E)};

// One IDX file, which is read item by item.
struct IdxArray {
  explicit IdxArray(InputStream input) : stream(std::move(input)) {
    std::string_view header = stream.peek(kMagicBytes);
    if (!starts_as_idx(header)) {
      throw stream.get_error()
          .value_or(ParseError{"this is not an IDX file", "Check the path."})
          .locate({stream.get_name()});
    }
    type = *std::ranges::find(kIdxTypes, header[2], &IdxType::code);
    const size_t header_bytes = kMagicBytes + 4 * header[3];
    header = stream.peek(header_bytes);
    if (header.size() < header_bytes) {
      throw InputError({stream.get_name()}, "the file is truncated in its header",
                       make_truncation_error().hint);
    }
    for (size_t offset = kMagicBytes; offset < header_bytes; offset += 4)
      dimensions.push_back(read_big_endian<uint32_t>(&header[offset]));
    stream.skip(header_bytes);
  }

  // Returns min_count to max_count items, as available, which are valid until the next call.
  // Returns none at the end. The complete items of a truncated file come before its error.
  std::string_view read_items(int64_t min_count, int64_t max_count, int64_t item_bytes) {
    max_count = std::min(max_count, dimensions[0] - read_count);
    // Reading past the last item also verifies a compressed file's checksum.
    if (max_count == 0 && !stream.peek(1).empty()) {
      throw InputError(
          {stream.get_name()},
          fmt::format("the header declares {} items, and more bytes follow them", dimensions[0]),
          "Pass files that were concatenated as separate inputs.");
    }
    if (max_count == 0 && !stream.get_error()) return {};
    const std::string_view bytes = stream.peek(min_count * item_bytes, max_count * item_bytes);
    const int64_t count = std::min(std::ssize(bytes) / item_bytes, max_count);
    read_count += count;
    stream.skip(count * item_bytes);
    if (count >= std::max<int64_t>(min_count, 1)) return bytes.substr(0, count * item_bytes);
    ParseError error = stream.get_error().value_or(make_truncation_error());
    error.cause += fmt::format(", after {} of the {} items that its header declares", read_count,
                               dimensions[0]);
    throw error.locate({stream.get_name()});
  }

  InputStream stream;
  IdxType type{};
  std::vector<int64_t> dimensions;  // the first is the item count
  int64_t read_count = 0;
};

// Maps train-images-idx3-ubyte.gz to train-labels-idx1-ubyte.gz. Either may be uncompressed.
// Returns an empty string if no such file exists.
std::string find_labels_file(const std::string& path) {
  std::filesystem::path sibling = path;
  std::string name = sibling.filename();
  const size_t offset = name.rfind("images");
  if (offset == std::string::npos) return {};
  name.replace(offset, 6, "labels");
  if (const size_t idx = name.find("idx", offset);
      idx != std::string::npos && is_digit(name[idx + 3]))
    name[idx + 3] = '1';
  const FileName parts(sibling.replace_filename(name));
  const std::string uncompressed = parts.stem + parts.extension;
  for (const std::string& candidate : {sibling.string(), uncompressed, uncompressed + ".gz"}) {
    std::error_code ignored;
    if (std::filesystem::exists(candidate, ignored)) return candidate;
  }
  return {};
}

// Throws ParseError.
ImageShape get_item_shape(std::span<const int64_t> dimensions) {
  if (dimensions.size() == 1) {
    throw ParseError{
        "this IDX file has one dimension, so it holds labels",
        "Pass only the file of images. Its labels are found beside it, or with --labels."};
  }
  if (dimensions.size() > 4) {
    throw ParseError{
        fmt::format("this IDX file has {} dimensions, above the limit of 4", dimensions.size()),
        "Write it as items, rows, columns and channels."};
  }
  const double value_count = std::ranges::fold_left(dimensions.subspan(1), 1.0, std::multiplies());
  if (value_count == 0)
    throw ParseError{"the header gives each item a size of 0", "Write the file again."};
  validate_feature_count(value_count);
  const auto get_size = [&](size_t axis) {
    return axis < dimensions.size() ? static_cast<int>(dimensions[axis]) : 1;
  };
  if (dimensions.size() == 2) return {1, 1, get_size(1)};
  return {get_size(1), get_size(2), get_size(3)};
}

// A record's line number is the number of its item, from 1.
class IdxSource final : public ChunkSource {
 public:
  explicit IdxSource(InputRun run)
      : options_(run.options), items_(run.open(run.inputs.front(), options_.encoding)) {
    *file_schema_ = {items_.stream.get_name(), InputFormat::kIdx};
    try {
      require_kind(options_, InputSchema::kImages);
      item_shape_ = get_item_shape(items_.dimensions);
      file_schema_->schema = std::make_shared<InputSchema>(resolve_schema());
    } catch (const ParseError& error) {
      throw error.locate({file_schema_->name});
    }
    if (options_.labelled) open_labels(run.inputs.front());
  }

  ParseTask cut(int64_t size_bytes, Chunk& chunk) override {
    constexpr int64_t kRecordOverheadBytes = 64;
    const int64_t item_bytes = item_shape_.size() * items_.type.size_bytes;
    const int64_t row_bytes = file_schema_->schema->get_row_bytes();
    const int64_t first_line = items_.read_count + 1;
    const int64_t max_count =
        ceil_div(size_bytes, std::max({item_bytes, row_bytes, kRecordOverheadBytes}));
    chunk.bytes = items_.read_items(1, max_count, item_bytes);
    const int64_t count = std::ssize(chunk.bytes) / item_bytes;
    std::string labels;
    if (labels_) labels = labels_->read_items(count, count, labels_->type.size_bytes);
    chunk.file_bytes = items_.stream.take_progress_bytes();
    chunk.file_schema = file_schema_;
    chunk.documents.schema = file_schema_->schema.get();
    chunk.first_document = first_line - 1;
    chunk.is_last = count == 0;
    if (chunk.is_last) chunk.report.file_schemas.push_back(*file_schema_);
    return [=, this, labels = std::move(labels)](Chunk& out) {
      ParsedRecord parsed;
      for (int64_t i = 0; i < count; ++i) {
        parsed.reset(first_line + i);
        const double label =
            labels_ ? labels_->type.read_value(&labels[i * labels_->type.size_bytes]) : NAN;
        // Adding 0.0 turns -0 into 0.
        if (!std::isnan(label))
          parsed.labels.push_back(out.arena.copy_string(fmt::format("{}", label + 0.0)));
        try {
          parsed.numbers = convert_item(&out.bytes[i * item_bytes], out.arena);
          out.add(options_, file_schema_->name, parsed);
        } catch (const ParseError& error) {
          out.add_bad(options_, file_schema_->name, parsed.record, error);
        }
      }
    };
  }

 private:
  // Returns the schema that items are converted to, and sets resizes_. Throws ParseError.
  InputSchema resolve_schema() {
    const bool is_flat = items_.dimensions.size() == 2;
    const bool is_uint8 = items_.type.code == kIdxTypes[0].code;
    InputSchema schema{.kind = InputSchema::kImages, .shape = item_shape_, .is_uint8 = is_uint8};
    if (options_.schema) {
      schema = *options_.schema;
    } else if (is_flat) {
      schema.shape = get_row_shape(item_shape_.size(), options_);
    } else if (options_.image_size) {
      schema.shape = *options_.image_size;
      if (schema.shape.channels == 0) schema.shape.channels = item_shape_.channels;
      validate_feature_count(1.0 * schema.shape.get_pixel_count() * schema.shape.channels);
    }
    const bool are_images = !is_flat && schema.shape.get_pixel_count() > 1;
    resizes_ = are_images ? schema.shape != item_shape_ : schema.shape.size() != item_shape_.size();
    const bool can_resize = are_images && schema.is_uint8 && is_grey_or_rgb(item_shape_) &&
                            is_grey_or_rgb(schema.shape);
    if ((!resizes_ || can_resize) && (!schema.is_uint8 || is_uint8)) return schema;
    const auto describe = [](ImageShape shape, bool has_bytes) {
      return (shape.get_pixel_count() > 1 ? format_shape(shape) : std::to_string(shape.size())) +
             (has_bytes ? " bytes" : " numbers");
    };
    throw ParseError{fmt::format("an item is {}, and {} {}", describe(item_shape_, is_uint8),
                                 options_.schema ? options_.schema_origin : "--image-size asks for",
                                 describe(schema.shape, schema.is_uint8)),
                     "Only images of unsigned bytes in 1 or 3 channels can be resized."};
  }

  void open_labels(const Input& input) {
    const std::string& path = file_schema_->labels_file =
        input.labels_file.empty() ? find_labels_file(input.path) : input.labels_file;
    if (path.empty()) {
      throw InputError(
          {file_schema_->name}, "an IDX file needs a labels file, and none is beside it",
          "Pass --labels FILE, or name the two as in a-images-idx3-ubyte and a-labels-idx1-ubyte.");
    }
    const std::vector<int64_t>& dimensions = labels_.emplace(InputStream(path, "")).dimensions;
    if (dimensions.size() != 1) {
      throw InputError(
          {get_display_name(path)},
          fmt::format("labels have one dimension, and this file has {}", dimensions.size()),
          "Pass the labels file with --labels.");
    }
    if (dimensions[0] != items_.dimensions[0]) {
      throw InputError({file_schema_->name},
                       fmt::format("it has {} items, and {} has {} labels", items_.dimensions[0],
                                   get_display_name(path), dimensions[0]),
                       "Pass the matching file with --labels.");
    }
  }

  // Returns the item as a row of the schema, and may overwrite it. Throws ParseError.
  std::string_view convert_item(char* item, Arena& arena) const {
    const InputSchema& schema = *file_schema_->schema;
    const auto row_bytes = static_cast<size_t>(schema.get_row_bytes());
    if (schema.is_uint8 && !resizes_) return {item, row_bytes};
    if (schema.is_uint8) {
      char* const pixels = arena.allocate(row_bytes);
      resize_image(reinterpret_cast<uint8_t*>(item), item_shape_, schema.shape,
                   reinterpret_cast<uint8_t*>(pixels));
      return {pixels, row_bytes};
    }
    const std::span<float> values = arena.allocate_values<float>(item_shape_.size());
    for (float& value : values) {
      value = static_cast<float>(items_.type.read_value(item));
      item += items_.type.size_bytes;
      if (std::isinf(value))
        throw ParseError{"the item has a value that is not a finite 32-bit number",
                         "Correct it, or write NaN for a missing value."};
    }
    return {reinterpret_cast<const char*>(values.data()), row_bytes};
  }

  const ReadOptions options_;
  IdxArray items_;
  std::optional<IdxArray> labels_;
  std::shared_ptr<FileSchema> file_schema_ = std::make_shared<FileSchema>();
  ImageShape item_shape_;
  bool resizes_ = false;
};

}  // namespace

bool starts_as_idx(std::string_view bytes) {
  return bytes.size() >= kMagicBytes && bytes[0] == 0 && bytes[1] == 0 && bytes[3] > 0 &&
         std::ranges::contains(kIdxTypes, bytes[2], &IdxType::code);
}

std::unique_ptr<ChunkSource> make_idx_source(InputRun run) {
  return std::make_unique<IdxSource>(std::move(run));
}

}  // namespace nnsim
