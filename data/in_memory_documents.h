// Documents in the caller's memory, as an alternative to input files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/inputs.h"

namespace nnsim {

struct InMemoryDocuments {
  int64_t size() const { return std::ssize(contents); }
  bool is_missing(int64_t document) const { return contents[document].data() == nullptr; }
  int64_t get_size_bytes() const;
  // Returns the documents as a job's only input. They must outlive the result.
  Inputs to_inputs() const {
    return {{{.path = "the data", .size_bytes = get_size_bytes(), .documents = this}}};
  }
  // Throws UsageError if a model with the `expected` schema cannot read these documents.
  void validate_schema(const InputSchema& expected) const;
  // The labels of document i are the `names` at indices[starts[i]] to indices[starts[i + 1] - 1].
  // They are normalised like labels from a file, and a blank name is ignored.
  void set_labels(std::span<const std::string> names, std::span<const int64_t> starts,
                  std::span<const int64_t> indices);

  InputSchema schema;
  // Valid UTF-8, or numbers as `schema` describes. A missing text is a null view, and reads as
  // empty.
  std::vector<std::string_view> contents;

  std::vector<std::string> label_names;
  std::vector<int64_t> label_starts;  // empty if the documents have no labels
  std::vector<int64_t> labels;
};

struct Chunk;
// Adds documents `begin` to `end` - 1 to `chunk`. A missing text is a bad record. If is_labelled,
// documents without a label are counted and skipped.
void add_in_memory_documents(const InMemoryDocuments& documents, int64_t begin, int64_t end,
                             bool is_labelled, Chunk& chunk);

// Returns the label as a model stores it: trimmed and in NFC.
std::string normalise_label(std::string_view raw_name);

}  // namespace nnsim
