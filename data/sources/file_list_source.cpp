// Sources in which each file is one document: a text or an image.
#include <fmt/format.h>

#include "data/numbers/image_file.h"
#include "data/numbers/schemas.h"
#include "data/sources/chunk_source.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Throws ParseError.
std::string_view read_document(InputStream& stream) {
  const std::string_view bytes = stream.peek_all(kMaxRecordBytes);
  if (bytes.size() > kMaxRecordBytes) throw make_record_size_error();
  validate_file_type(bytes, true);
  return bytes;
}

class FileListSource : public ChunkSource {
 public:
  FileListSource(InputRun run, InputFormat format, std::shared_ptr<const InputSchema> schema)
      : run_(std::move(run)), file_schema_(run_.make_file_schema(format, std::move(schema))) {}

  ParseTask cut(int64_t size_bytes, Chunk& chunk) final {
    const InputSchema* schema = file_schema_->schema.get();
    const int64_t min_bytes = schema != nullptr ? schema->get_row_bytes() : 0;
    const size_t begin = next_index_;
    if (begin == 0) chunk.report.file_schemas.push_back(*file_schema_);
    for (; size_bytes > 0 && next_index_ < run_.inputs.size(); ++next_index_) {
      chunk.file_bytes += run_.inputs[next_index_].size_bytes;
      size_bytes -= std::max({run_.inputs[next_index_].size_bytes, min_bytes, kMinFileBytes});
    }
    chunk.first_document = static_cast<int64_t>(begin);
    chunk.is_last = next_index_ == run_.inputs.size();
    chunk.file_schema = file_schema_;
    chunk.documents.schema = schema;
    return [this, inputs = run_.inputs.subspan(begin, next_index_ - begin)](Chunk& out) {
      for (const Input& input : inputs) add_file(input, out);
    };
  }

 protected:
  // Sets the text or the numbers of `parsed`. Throws ParseError.
  virtual void parse_file(const Input& input, Arena& arena, ParsedRecord& parsed) = 0;

  InputRun run_;
  std::shared_ptr<const FileSchema> file_schema_;

 private:
  void add_file(const Input& input, Chunk& chunk) {
    ParsedRecord parsed;
    if (is_utf8(input.path)) parsed.record.id = input.path;
    if (!input.label.empty()) parsed.labels.emplace_back(input.label);
    try {
      parse_file(input, chunk.arena, parsed);
      if (!is_utf8(input.path))
        throw ParseError{"the path is not UTF-8", "Rename the file or its directory."};
      chunk.add(run_.options, get_display_name(input.path), parsed);
    } catch (const ParseError& error) {
      chunk.add_bad(run_.options, get_display_name(input.path), parsed.record, error);
    }
  }

  size_t next_index_ = 0;
};

class DocumentFileSource final : public FileListSource {
 public:
  explicit DocumentFileSource(InputRun run)
      : FileListSource(std::move(run), InputFormat::kDocuments, nullptr) {}

 private:
  void parse_file(const Input& input, Arena& arena, ParsedRecord& parsed) override {
    InputStream stream = run_.open(input, run_.options.encoding);
    const std::string_view text = read_document(stream);
    if (starts_as_image(text)) {
      throw make_kind_error(
          InputSchema::kImages, InputSchema::kText,
          run_.options.schema ? run_.options.schema_origin : file_schema_->name + " holds");
    }
    if (!is_utf8(text)) throw make_encoding_error();
    parsed.text = arena.copy_string(strip_bom(text));
  }
};

class ImageSource final : public FileListSource {
 public:
  ImageSource(InputRun run, const std::shared_ptr<const InputSchema>& schema)
      : FileListSource(std::move(run), InputFormat::kImages,
                       schema->kind == InputSchema::kImages
                           ? schema
                           : get_default_schema(InputSchema::kImages)) {
    if (schema->is_uint8 && is_grey_or_rgb(schema->shape)) return;
    throw InputError(
        {file_schema_->name},
        fmt::format("an image is bytes in 1 or 3 channels, and the model reads {} {}",
                    format_shape(schema->shape), schema->is_uint8 ? "bytes" : "other numbers"),
        run_.options.image_size ? "Correct --image-size."
                                : "Give the model IDX files like those that it was trained on.");
  }

 private:
  void parse_file(const Input& input, Arena& arena, ParsedRecord& parsed) override {
    const InputSchema& schema = *file_schema_->schema;
    const std::span<char> pixels = arena.allocate_values<char>(schema.get_row_bytes());
    InputStream stream = run_.open(input, "");
    ImageFile(read_document(stream)).decode(schema.shape, reinterpret_cast<uint8_t*>(&pixels[0]));
    parsed.numbers = std::string_view(pixels);
  }
};

// Returns the shapes of an evenly spaced sample of the images among `inputs`.
std::vector<ImageShape> sample_image_shapes(std::span<const Input> inputs) {
  const size_t sample_count = std::min<size_t>(128, inputs.size());
  std::vector<ImageShape> shapes;
  for (size_t i = 0; i < sample_count; ++i) {
    const Input& input = inputs[i * inputs.size() / sample_count];
    if (!input.is_image || input.is_stream()) continue;
    try {
      InputStream stream(input.path, "");
      shapes.push_back(ImageFile(read_document(stream)).get_shape());
    } catch (const ParseError&) {
      continue;  // The error is reported when the image is parsed.
    }
  }
  return shapes;
}

// Takes the size and the channel count from --image-size, and otherwise from a sample of `inputs`.
std::shared_ptr<const InputSchema> infer_image_schema(std::span<const Input> inputs,
                                                      const ReadOptions& options) {
  constexpr int kMaxNativeSide = 64;
  constexpr int kDefaultSide = 50;
  const std::vector<ImageShape> shapes = sample_image_shapes(inputs);
  const bool keeps_size = !shapes.empty() && std::ranges::all_of(shapes, [&](ImageShape shape) {
    return shape.width == shapes[0].width && shape.height == shapes[0].height &&
           std::max(shape.width, shape.height) <= kMaxNativeSide;
  });
  ImageShape shape =
      options.image_size.value_or(keeps_size ? ImageShape{shapes[0].height, shapes[0].width}
                                             : ImageShape{kDefaultSide, kDefaultSide});
  if (shape.channels == 0)
    shape.channels = std::ranges::contains(shapes, 3, &ImageShape::channels) ? 3 : 1;
  if (shape.size() > InputSchema::kMaxDenseFeatures) {
    throw UsageError(fmt::format("--image-size: {} is above the limit of {} numbers",
                                 format_shape(shape), InputSchema::kMaxDenseFeatures),
                     "Specify a smaller size, or one channel.");
  }
  return std::make_shared<InputSchema>(
      InputSchema{.kind = InputSchema::kImages, .shape = shape, .is_uint8 = true});
}

}  // namespace

std::unique_ptr<ChunkSource> make_document_file_source(InputRun run) {
  return std::make_unique<DocumentFileSource>(std::move(run));
}

std::unique_ptr<ChunkSource> make_image_source(InputRun run,
                                               std::span<const Input> sampled_inputs) {
  const std::shared_ptr<const InputSchema> schema =
      run.options.schema ? run.options.schema : infer_image_schema(sampled_inputs, run.options);
  return std::make_unique<ImageSource>(std::move(run), schema);
}

}  // namespace nnsim
