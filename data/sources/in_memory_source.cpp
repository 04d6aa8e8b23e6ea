// The source of documents that are in the caller's memory.
#include "data/in_memory_documents.h"
#include "data/sources/chunk_source.h"
#include "data/strings.h"

namespace nnsim {
namespace {

class InMemorySource final : public ChunkSource {
 public:
  explicit InMemorySource(const InputRun& run)
      : documents_(*run.inputs.front().documents), is_labelled_(run.options.labelled) {
    if (run.options.schema) documents_.validate_schema(*run.options.schema);
    file_schema_->name = run.inputs.front().path;
    if (documents_.schema.kind != InputSchema::kText)
      file_schema_->schema = {std::shared_ptr<void>(), &documents_.schema};
    const auto is_named = [this](int64_t label) {
      return !documents_.label_names.at(label).empty();
    };
    if (is_labelled_ && std::ranges::none_of(documents_.labels, is_named)) {
      throw InputError(
          {file_schema_->name},
          documents_.size() == 0 ? "there are no documents" : "no document has a label",
          "Pass at least one document with a label.");
    }
  }

  ParseTask cut(int64_t size_bytes, Chunk& chunk) override {
    const int64_t begin = next_index_;
    for (; next_index_ < documents_.size() && chunk.file_bytes < size_bytes; ++next_index_)
      chunk.file_bytes += std::ssize(documents_.contents[next_index_]) + 1;
    chunk.first_document = begin;
    chunk.is_last = next_index_ == documents_.size();
    chunk.file_schema = file_schema_;
    return [this, end = next_index_](Chunk& out) {
      add_in_memory_documents(documents_, out.first_document, end, is_labelled_, out);
    };
  }

 private:
  const InMemoryDocuments& documents_;
  bool is_labelled_;
  std::shared_ptr<FileSchema> file_schema_ = std::make_shared<FileSchema>();
  int64_t next_index_ = 0;
};

}  // namespace

void add_in_memory_documents(const InMemoryDocuments& documents, int64_t begin, int64_t end,
                             bool is_labelled, Chunk& chunk) {
  Documents& batch = chunk.documents;
  const bool is_text = documents.schema.kind == InputSchema::kText;
  if (!is_text) batch.schema = &documents.schema;
  for (int64_t index = begin; index < end; ++index) {
    const std::string_view content = documents.is_missing(index) ? "" : documents.contents[index];
    if (is_labelled) {
      for (int64_t i = documents.label_starts[index]; i < documents.label_starts[index + 1]; ++i) {
        const std::string& name = documents.label_names.at(documents.labels.at(i));
        if (!name.empty()) batch.labels.emplace_back(name);
      }
      if (std::ssize(batch.labels) == batch.label_starts.back()) {
        ++chunk.report.unlabelled.count;
        continue;
      }
      if (is_text && trim_whitespace(content).empty()) ++chunk.report.empty_documents.count;
    }
    if (!is_text) batch.numeric_rows.push_back(content);
    batch.add(is_text ? content : "");
    chunk.records.push_back({.line = index + 1, .is_bad = documents.is_missing(index)});
    ++chunk.report.document_count;
  }
}

std::unique_ptr<ChunkSource> make_in_memory_source(const InputRun& run) {
  return std::make_unique<InMemorySource>(run);
}

}  // namespace nnsim
