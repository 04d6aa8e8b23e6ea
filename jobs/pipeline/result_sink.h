#pragma once

#include "data/bytes/output_file.h"
#include "data/result_text.h"
#include "jobs/pipeline/pipeline.h"

namespace nnsim {

// An output file that the pipeline's workers write to in input order.
class ResultSink {
 public:
  ResultSink(const std::string& path, std::span<const std::string> inputs, Compression compression)
      : file_(std::make_shared<OutputFile>(path, inputs, compression)) {}

  // Queues `results` to be written after those of all earlier documents, and empties it.
  void submit(ChunkWork& work, ResultText& results) {
    if (results.text.empty() && results.result_count == 0) return;
    const auto size_bytes =
        static_cast<int64_t>(results.text.capacity() + results.missing_numbers.capacity() *
                                                           sizeof(ResultText::MissingNumber));
    work.submit(
        [this,
         queued = std::exchange(results, {work.first_document})](CommitContext& context) mutable {
          queued.insert_document_numbers(context.first_document);
          result_count_ += queued.result_count;
          escaped_cell_count_ += queued.escaped_cell_count;
          for (int count = file_->write_deferred(queued.text); count > 0; --count)
            context.deferred_tasks.emplace_back([file = file_] { file->compress_block(); });
        },
        size_bytes);
  }

  // Bounds the memory of a chunk whose results are far larger than its input.
  void submit_if_large(ChunkWork& work, ResultText& results) {
    if (results.text.size() >= 4 << 20) submit(work, results);
  }

  // These must not be used while chunks are in flight, except in a commit.
  OutputFile& get_file() { return *file_; }
  int64_t get_result_count() const { return result_count_; }
  int64_t get_escaped_cell_count() const { return escaped_cell_count_; }

 private:
  std::shared_ptr<OutputFile> file_;  // a deferred task may outlive the sink
  int64_t result_count_ = 0;
  int64_t escaped_cell_count_ = 0;
};

}  // namespace nnsim
