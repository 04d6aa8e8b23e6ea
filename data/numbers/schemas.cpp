#include "data/numbers/schemas.h"

#include <fmt/format.h>

namespace nnsim {

std::shared_ptr<const InputSchema> get_default_schema(InputSchema::Kind kind) {
  return std::make_shared<InputSchema>(InputSchema{.kind = kind, .joins_title_column = true});
}

ParseError make_kind_error(InputSchema::Kind actual, InputSchema::Kind expected,
                           const std::string& origin) {
  return {fmt::format("this holds {}, and {} {}", InputSchema::kNouns[actual], origin,
                      InputSchema::kNouns[expected]),
          "A model reads the one kind of input that it was trained on."};
}

void require_kind(const ReadOptions& options, InputSchema::Kind kind) {
  if (!accepts_kind(options, kind))
    throw make_kind_error(kind, options.schema->kind, options.schema_origin);
}

std::string format_shape(ImageShape shape) {
  return fmt::format("{}x{}", shape.width, shape.height) +
         (shape.channels > 0 ? fmt::format("x{}", shape.channels) : "");
}

ImageShape get_row_shape(int64_t count, const ReadOptions& options) {
  validate_feature_count(static_cast<double>(count));
  const ImageShape requested = options.image_size.value_or(ImageShape());
  ImageShape shape = requested;
  if (shape.channels == 0) shape.channels = static_cast<int>(count / shape.get_pixel_count());
  if (shape.size() == count) return shape;
  throw ParseError{
      fmt::format("a row's {} numbers do not make an image of {}", count, format_shape(requested)),
      "Correct --image-size, or exclude the columns that are not pixels with --skip-column."};
}

void validate_feature_count(double count) {
  if (count <= InputSchema::kMaxDenseFeatures) return;
  throw ParseError{fmt::format("a document has {:.0f} numbers, above the limit of {}", count,
                               InputSchema::kMaxDenseFeatures),
                   "Use fewer, or write them as sparse rows."};
}

}  // namespace nnsim
