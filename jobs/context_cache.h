// Caches the workers of a model or lexicon across calls, from any thread and across a fork.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>

#include "data/in_memory_documents.h"
#include "jobs/execution_context.h"
#include "jobs/pipeline/pipeline.h"

namespace nnsim {

// A call with at most this much input runs as one chunk on the calling thread.
constexpr int64_t kMaxInlineBytes = 16 << 10;

// A short call must not pay for its backends, and a forked child has none of its parent's threads.
// So a Session is cached, but no thread is. No lock is held: a caller that finds the cache empty
// creates another Session.
template <class Session>
class ContextCache {
 public:
  using Factory = std::function<std::unique_ptr<Session>(ExecutionContext& context)>;

  // Throws if device_options ask for a GPU that cannot be used.
  ContextCache(DeviceOptions device_options, Factory create_session)
      : device_options_(device_options), create_session_(std::move(create_session)) {
    use(0, [](Session&) {});
  }
  ContextCache(const ContextCache&) = delete;
  ContextCache& operator=(const ContextCache&) = delete;
  ~ContextCache() { take_entry(); }

  // Calls work(session). input_bytes is negative if it is unknown.
  void use(int64_t input_bytes, const auto& work) {
    std::unique_ptr<Entry> entry = take_entry();
    if (!entry) entry = std::make_unique<Entry>(device_options_);
    const bool was_on_gpu = entry->context.is_on_gpu();
    if (input_bytes > kMaxInlineBytes) entry->context.update_device_choice({input_bytes, false});
    const bool has_moved = entry->context.is_on_gpu() != was_on_gpu;
    if (!entry->session || has_moved) entry->session = create_session_(entry->context);
    work(*entry->session);
    // `auto` chooses a GPU for one large call only.
    if (!has_moved) delete cached_.exchange(entry.release());
  }

 private:
  struct Entry {
    explicit Entry(DeviceOptions device_options) : context(device_options, {0, false}, 1) {}

    ExecutionContext context;
    std::unique_ptr<Session> session;
  };

  // A parent process's context on the GPU can be neither used nor freed.
  std::unique_ptr<Entry> take_entry() {
    Entry* entry = cached_.exchange(nullptr);
    const bool is_inherited = entry != nullptr && entry->context.is_on_gpu() && is_gpu_inherited();
    return std::unique_ptr<Entry>(is_inherited ? nullptr : entry);
  }

  DeviceOptions device_options_;
  Factory create_session_;
  std::atomic<Entry*> cached_ = nullptr;
};

// Calls process(worker, work) for each chunk of `documents`, whose labels are ignored. `session` is
// an InferenceSession or a MatchSession.
void run_in_memory(auto& session, const InMemoryDocuments& documents, std::string_view stage,
                   const ProgressCallback& progress, const auto& process,
                   int64_t max_chunk_bytes = INT64_MAX) {
  // Less input than this takes no longer than starting a thread does.
  constexpr int64_t kBytesPerThread = 32 << 10;
  if (documents.size() == 0) return;
  const int64_t size_bytes = documents.get_size_bytes();
  if (size_bytes > kMaxInlineBytes) {
    SourceChain sources(documents.to_inputs(),
                        {.schema = {std::shared_ptr<void>(), &documents.schema}});
    PipelineOptions options = session.make_options(stage, progress);
    options.chunk_bytes = std::min(options.chunk_bytes, max_chunk_bytes);
    options.worker_count = static_cast<int>(
        std::clamp<int64_t>(size_bytes / kBytesPerThread, 1, options.worker_count));
    session.run(sources, options, process);
    return;
  }
  // Scheduling one short text would take as long as classifying it.
  Chunk chunk;
  add_in_memory_documents(documents, 0, documents.size(), false, chunk);
  ChunkWork work{chunk, 0, 0, 0, [&](Commit commit, int64_t) {
                   CommitContext context{0};
                   commit(context);
                   progress(stage, -1, 0);
                 }};
  process(session.get_main_worker(), work);
}

}  // namespace nnsim
