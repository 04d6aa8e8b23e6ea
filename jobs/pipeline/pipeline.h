// The chunk pipeline, which runs every job that reads documents. Each worker thread takes one chunk
// at a time from its source to its result, and the results are committed in input order.
#pragma once

#include <functional>
#include <optional>

#include "common/base/mapped_file.h"
#include "common/base/progress.h"
#include "data/sources/source_chain.h"

namespace nnsim {

using Task = std::move_only_function<void()>;

struct CommitContext {
  int64_t first_document;  // the number of documents that precede the chunk in its output
  // A commit can add work that needs no order, such as compression. Any worker may run it.
  std::vector<Task> deferred_tasks = {};
};

// The ordered part of a chunk's work, which may run on any thread.
using Commit = std::move_only_function<void(CommitContext&)>;

// A parsed chunk that has at least one document, as one worker processes it.
struct ChunkWork {
  Chunk& chunk;
  int worker;     // below PipelineOptions::worker_count; worker 0 is the calling thread
  size_t source;  // the index of the chunk's source in its SourceChain
  // CommitContext::first_document, unless earlier sources are still being read.
  std::optional<int64_t> first_document;
  // Queues a commit that holds size_bytes of memory, and must not refer to `chunk`. Blocks while
  // too much memory is queued.
  std::move_only_function<void(Commit commit, int64_t size_bytes)> submit;
  // True if no other chunk is being processed, and none is expected soon.
  bool is_alone = false;
  bool retains_chunk = false;

  // Queues a commit that may refer to `chunk`.
  void submit_with_chunk(Commit commit) {
    retains_chunk = true;
    submit(std::move(commit), 2 * chunk.get_size_bytes());
  }
};

// If a job sets these, each source has its own output, and commits are ordered only within a
// source.
struct SourceHooks {
  // Runs before the source is opened. Returns false to skip it.
  std::function<bool(size_t source)> begin;
  // Runs as the source's last commit, with its number of documents and its file schema, if any.
  std::function<void(size_t source, int64_t document_count, std::span<const FileSchema>)> end;
};

// The time of a run, and of the sections that only one worker at a time can execute for a source.
struct PipelineTimes {
  double cut_seconds = 0;
  double commit_seconds = 0;
  double total_seconds = 0;
};

struct PipelineOptions {
  int worker_count = 1;
  int64_t chunk_bytes = 128 << 10;
  std::string_view stage;  // for `progress`
  // Called on the calling thread, between its chunks and while it waits. It may throw.
  const ProgressCallback* progress = nullptr;
  const SourceHooks* source_hooks = nullptr;
  // Towards the end of the input, chunks shrink to this size, so that the workers finish together.
  int64_t min_chunk_bytes = INT64_MAX;
  // The model or lexicon that the results come from. None is committed once its file has changed.
  const MappedFile* mapping = nullptr;
};

// Calls `process` for each chunk, concurrently. Threads are started only as work for them appears.
// Throws the first error in input order, after all commits that precede that error.
PipelineTimes run_pipeline(SourceChain& sources, const PipelineOptions& options,
                           const std::function<void(ChunkWork&)>& process);

}  // namespace nnsim
