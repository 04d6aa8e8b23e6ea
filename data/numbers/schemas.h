// A job reads one kind of input: that of its model, or else that of its first document.
#pragma once

#include <memory>

#include "data/parse_error.h"
#include "data/read_options.h"

namespace nnsim {

// Returns a schema that has only its kind set.
std::shared_ptr<const InputSchema> get_default_schema(InputSchema::Kind kind);

// True if the job's schema is known and has this kind.
inline bool expects_kind(const ReadOptions& options, InputSchema::Kind kind) {
  return options.schema && options.schema->kind == kind;
}
// True if the job's schema has this kind, or is not yet known.
inline bool accepts_kind(const ReadOptions& options, InputSchema::Kind kind) {
  return !options.schema || options.schema->kind == kind;
}
// `origin` says where the expected kind comes from, as in "the model reads".
ParseError make_kind_error(InputSchema::Kind actual, InputSchema::Kind expected,
                           const std::string& origin);
// Throws ParseError unless the job accepts this kind.
void require_kind(const ReadOptions& options, InputSchema::Kind kind);

// Returns `shape` in the syntax of --image-size.
std::string format_shape(ImageShape shape);
// Returns the shape of a row of `count` numbers under --image-size. Throws ParseError.
ImageShape get_row_shape(int64_t count, const ReadOptions& options);
// Throws ParseError if `count` exceeds InputSchema::kMaxDenseFeatures.
void validate_feature_count(double count);

}  // namespace nnsim
