#include "jobs/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <tuple>

#include "common/base/checksum.h"
#include "common/base/label_spelling.h"
#include "common/base/labels.h"
#include "common/text/normalise.h"
#include "common/training/near_duplicates.h"
#include "jobs/pipeline/worker_backends.h"

namespace nnsim {
namespace {

// Texts with the same token sequence get the same hash. A text without tokens gets 0.
uint64_t hash_tokens(TextView text, int64_t document) {
  uint64_t hash = 0;
  for (int64_t offset = text.starts[document], token_start = offset;
       offset < text.starts[document + 1]; ++offset) {
    if (is_token_edge(text.bytes[offset], text.bytes[offset - 1])) token_start = offset;
    if (is_token_edge(text.bytes[offset], text.bytes[offset + 1])) {
      hash = hash_pair(hash, hash_token(text.bytes + token_start, offset - token_start + 1));
    }
  }
  return hash;
}

uint64_t hash_numbers(std::string_view numbers) {
  return numbers.empty() ? 0 : compute_checksum(std::as_bytes(std::span(numbers)));
}

struct ContentHashes {
  std::vector<uint64_t> hashes;
  std::vector<Signature> signatures;
};

// One worker's buffers for hashing the content of documents.
class ContentHasher {
 public:
  ContentHashes hash_documents(const Documents& documents) {
    ContentHashes content;
    for (const std::string_view row : documents.numeric_rows) {
      content.hashes.push_back(hash_numbers(row));
      content.signatures.push_back(compute_numeric_signature(row, *documents.schema));
    }
    if (documents.schema != nullptr) return content;
    normaliser_.normalise(documents, text_);
    for (int64_t i = 0; i < documents.size(); ++i) {
      content.hashes.push_back(hash_tokens(text_.view(), i));
      content.signatures.push_back(compute_text_signature(text_.view().get_document(i)));
    }
    return content;
  }

 private:
  ThreadPool pool_{1};
  Normaliser normaliser_{pool_};
  NormalisedText text_;
};

class Checker {
 public:
  explicit Checker(bool exact_labels) : exact_labels_(exact_labels) {}

  void add(const RecordBatch& batch, const ContentHashes& content, uint32_t corpus) {
    const Documents& documents = batch.documents;
    RaggedArray labels;
    label_table_.encode_labels(documents, labels);
    if (documents.schema != nullptr) schema_.kind = documents.schema->kind;
    for (const std::string& name : std::span(label_table_.get_names()).subspan(labels_.size())) {
      labels_.push_back({name});
      label_hashes_.push_back(
          mix_hash(std::hash<std::string>()(exact_labels_ ? name : get_label_key(name))));
    }
    for (int64_t i = 0; i < documents.size(); ++i) {
      const Record& record = batch.records[i];
      const std::string_view file = record.line == 0 ? record.id : batch.file_schema->name;
      if (files_.empty() || files_.back() != file) files_.emplace_back(file);
      Digest digest{content.hashes[i], 0, record.line, static_cast<uint32_t>(files_.size() - 1),
                    corpus};
      for (const int32_t label : labels[i]) {
        if (labels_[label].document_count++ == 0)
          labels_[label].first_location = get_location(digest);
        digest.labels_hash += label_hashes_[label];
      }
      if (digest.content_hash == 0) continue;
      digests_.push_back(digest);
      signatures_.push_back(content.signatures[i]);
    }
  }

  void fill_report(CheckReport& report, ThreadPool& pool) {
    const std::vector<Diagnostic> merged = get_merged_label_diagnostics(list_merged_labels());
    std::ranges::sort(labels_, [](const LabelCount& a, const LabelCount& b) {
      return std::tie(b.document_count, a.name) < std::tie(a.document_count, b.name);
    });
    report.labels = std::move(labels_);
    report.diagnostics = get_read_diagnostics(report.read_report);
    if (report.labels.size() == 1)
      report.diagnostics.push_back(
          {"one_class", 1, "the corpus has only one label; training needs at least two"});
    report_near_duplicates(pool, report.diagnostics);
    std::ranges::sort(digests_, {}, [](const Digest& current) {
      return std::pair(current.content_hash, current.get_position());
    });
    report_duplicates(&Digest::labels_hash, "conflicting_duplicates",
                      "an earlier one with different labels", report.diagnostics);
    report_duplicates(&Digest::corpus, "overlap",
                      "one in an earlier input, which inflates test scores", report.diagnostics);
    for (Diagnostic& diagnostic : get_label_diagnostics(report.labels))
      report.diagnostics.push_back(std::move(diagnostic));
    report.diagnostics.append_range(merged);
  }

 private:
  // The hashes and the location of one document.
  struct Digest {
    uint64_t content_hash;
    uint64_t labels_hash;
    int64_t line;
    uint32_t file_index;
    uint32_t corpus;

    std::tuple<uint32_t, uint32_t, int64_t> get_position() const {
      return {corpus, file_index, line};
    }
  };

  Location get_location(const Digest& digest) const {
    return {files_[digest.file_index], digest.line};
  }

  using DuplicatePairs = std::vector<std::pair<const Digest*, const Digest*>>;

  std::vector<std::pair<std::string, std::string>> list_merged_labels() const {
    std::vector<std::pair<std::string, std::string>> merged;
    if (exact_labels_) return merged;
    const std::vector<std::string>& names = label_table_.get_names();
    const std::vector<int64_t> counts(std::from_range,
                                      labels_ | std::views::transform(&LabelCount::document_count));
    for (const auto [label, canonical] :
         std::views::enumerate(find_canonical_labels(names, counts))) {
      if (label != canonical) merged.emplace_back(names[label], names[canonical]);
    }
    return merged;
  }

  // The digests must be in input order.
  void report_near_duplicates(ThreadPool& pool, std::vector<Diagnostic>& diagnostics) const {
    const std::vector<uint64_t> hashes(std::from_range,
                                       digests_ | std::views::transform(&Digest::content_hash));
    DuplicatePairs duplicates;
    for (const auto [document, first] :
         std::views::enumerate(group_near_duplicates(hashes, signatures_, schema_, pool))) {
      if (first != document) duplicates.emplace_back(&digests_[first], &digests_[document]);
    }
    add_duplicates("near_duplicates", "with nearly or exactly the {} of an earlier one",
                   std::move(duplicates), diagnostics);
  }

  // Reports the documents whose `field` differs from that of the first document with the same
  // content. The digests must be sorted by content.
  template <class Field>
  void report_duplicates(Field Digest::* field, const char* kind, const std::string& description,
                         std::vector<Diagnostic>& diagnostics) const {
    DuplicatePairs duplicates;
    const Digest* original = nullptr;
    for (const Digest& current : digests_) {
      if (original == nullptr || original->content_hash != current.content_hash)
        original = &current;
      if (current.*field != original->*field) duplicates.emplace_back(original, &current);
    }
    add_duplicates(kind, "with the {} of " + description, std::move(duplicates), diagnostics);
  }

  // The locations come in pairs: the first document, then its duplicate.
  void add_duplicates(const char* kind, const std::string& description, DuplicatePairs duplicates,
                      std::vector<Diagnostic>& diagnostics) const {
    if (duplicates.empty()) return;
    const int64_t count = std::ssize(duplicates);
    const char* content = schema_.kind == InputSchema::kText ? "text" : "numbers";
    Diagnostic diagnostic{
        kind, count,
        format_count(count, "document") + " " + fmt::format(fmt::runtime(description), content)};
    std::ranges::sort(duplicates, {}, [](const auto& pair) { return pair.second->get_position(); });
    duplicates.resize(std::min(count, Occurrences::kMaxLocations));
    for (const auto& [original, duplicate] : duplicates)
      diagnostic.locations.insert(diagnostic.locations.end(),
                                  {get_location(*original), get_location(*duplicate)});
    diagnostics.push_back(std::move(diagnostic));
  }

  bool exact_labels_;
  InputSchema schema_;
  LabelTable label_table_;
  std::vector<LabelCount> labels_;
  std::vector<std::string> files_;
  std::vector<uint64_t> label_hashes_;
  std::deque<Digest> digests_;
  std::vector<Signature> signatures_;  // of the digests, in input order
};

}  // namespace

CheckReport run_check(const Job& job) {
  Checker checker(job.read_options.exact_labels);
  LazyValues<ContentHasher> hashers(job.device_options.thread_count);
  const PipelineOptions options{.worker_count = job.device_options.thread_count,
                                .stage = "checking",
                                .progress = &job.progress,
                                .min_chunk_bytes = 8 << 10};
  CheckReport report;
  Job corpus_job = job;
  corpus_job.read_options.skip_bad = true;
  corpus_job.read_options.learns_inbox = true;
  for (uint32_t corpus = 0; corpus < job.inputs.size(); ++corpus) {
    corpus_job.inputs = {job.inputs[corpus]};
    SourceChain sources = corpus_job.open(corpus_job.find_files(), true);
    run_pipeline(sources, options, [&](ChunkWork& work) {
      const Chunk& chunk = work.chunk;
      ContentHasher& hasher = hashers.get(work.worker, [] { return ContentHasher(); });
      work.submit_with_chunk([&, hashes = hasher.hash_documents(chunk.documents)](CommitContext&) {
        checker.add(chunk, hashes, corpus);
      });
    });
    report.read_report.add(sources.get_report());
    corpus_job.read_options = sources.get_options();
    corpus_job.read_options.labels_file.clear();
  }
  ThreadPool pool(job.device_options.thread_count);
  checker.fill_report(report, pool);
  return report;
}

}  // namespace nnsim
