#include "data/in_memory_documents.h"

#include <fmt/format.h>

#include "common/base/error.h"
#include "data/strings.h"

namespace nnsim {

namespace {

std::string describe_schema(const InputSchema& schema) {
  const ImageShape shape = schema.shape;
  if (schema.kind == InputSchema::kTable) return fmt::format("rows of {} numbers", shape.size());
  if (schema.kind != InputSchema::kImages) return std::string(InputSchema::kNouns[schema.kind]);
  return fmt::format("images of ({}, {}, {}) {}", shape.height, shape.width, shape.channels,
                     schema.is_uint8 ? "bytes" : "floats");
}

}  // namespace

void InMemoryDocuments::validate_schema(const InputSchema& expected) const {
  if (size() == 0 || (schema.kind == expected.kind &&
                      (!schema.is_dense() ||
                       (schema.shape == expected.shape && schema.is_uint8 == expected.is_uint8))))
    return;
  throw UsageError(fmt::format("the model reads {}, and was given {}", describe_schema(expected),
                               describe_schema(schema)),
                   "Give it data like that which it was trained on.");
}

std::string normalise_label(std::string_view raw_name) {
  return normalise_nfc(trim_whitespace(raw_name));
}

int64_t InMemoryDocuments::get_size_bytes() const {
  int64_t total = size();
  for (const std::string_view content : contents) total += std::ssize(content);
  return total;
}

void InMemoryDocuments::set_labels(std::span<const std::string> names,
                                   std::span<const int64_t> starts,
                                   std::span<const int64_t> indices) {
  if (std::ssize(starts) != size() + 1) {
    throw UsageError(
        fmt::format("there are {} documents and {} labels", size(), std::ssize(starts) - 1),
        "Give a label, or a list of labels, for each document.");
  }
  label_names.clear();
  for (const std::string& name : names) label_names.push_back(normalise_label(name));
  label_starts.assign(starts.begin(), starts.end());
  labels.assign(indices.begin(), indices.end());
}

}  // namespace nnsim
