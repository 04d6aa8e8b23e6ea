#include "jobs/pipeline/pipeline.h"

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "common/base/stopwatch.h"

namespace nnsim {
namespace {

// No chunk of a later source is started while this much for each worker awaits its commit. At twice
// as much, every worker blocks whose chunk is not the next to be committed.
constexpr int64_t kQueuedBytesPerWorker = 16 << 20;
// Each chunk counts as at least this much, which bounds the number of chunks in flight.
constexpr int64_t kSlotBytes = 2 << 10;
constexpr std::chrono::milliseconds kProgressInterval{50};

struct QueuedCommit {
  Commit commit;
  int64_t size_bytes;
};

// A chunk that has been cut, and is not yet fully committed.
struct ChunkSlot {
  std::list<QueuedCommit> commits;
  std::optional<ChunkSummary> summary;  // set once no more commits will be added
  std::shared_ptr<const FileSchema> file_schema;
  std::unique_ptr<Chunk> chunk;  // set if the commits refer to it
};

struct ActiveSource {
  size_t index;
  std::optional<int64_t> first_document;  // set once the source's chunks may be committed
  // The workers that parse its chunks share it, so that it closes as soon as they are done.
  std::shared_ptr<ChunkSource> source = {};
  std::list<ChunkSlot> slots = {};
  ReadReport report = {};  // of the committed chunks
  bool is_cutting = false;
  bool is_committing = false;
  bool is_finished = false;
};

// One mutex guards all members. It is not held while a chunk is cut, processed or committed.
class Pipeline {
 public:
  Pipeline(SourceChain& sources, const PipelineOptions& options,
           const std::function<void(ChunkWork&)>& process)
      : sources_(sources),
        options_(options),
        process_(process),
        hooks_(options.source_hooks),
        max_queued_bytes_(kQueuedBytesPerWorker * options.worker_count) {}

  PipelineTimes run() {
    run_worker(0);
    threads_.clear();
    if (error_) std::rethrow_exception(error_);
    if (options_.progress != nullptr)
      (*options_.progress)(options_.stage, sources_.get_fraction(committed_bytes_),
                           document_count_);
    return times_;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  void run_worker(int worker) {
    std::unique_ptr<Chunk> chunk;
    Lock lock(mutex_);
    try {
      while (!is_done()) {
        if (ActiveSource* source = select_source()) {
          if (!chunk) chunk = take_spare_chunk();
          run_chunk(*source, chunk, worker, lock);
        } else if (deferred_tasks_.empty()) {
          ++idle_count_;
          wait(work_available_, worker, lock);
          --idle_count_;
        }
        run_deferred_tasks(lock);
        if (worker == 0) report_progress(lock);
      }
    } catch (...) {
      if (!lock) lock.lock();
      fail(0, std::current_exception());
    }
  }

  bool is_cancelled(size_t source_index) const { return source_index >= failed_source_; }

  bool has_unopened_source() const {
    return next_source_ < sources_.get_source_count() && !is_cancelled(next_source_);
  }

  bool is_done() const {
    return active_.empty() ? !has_unopened_source() : is_cancelled(active_.front().index);
  }

  // Returns the earliest source that no worker is cutting, or null if the worker has to wait. A
  // source is passed over only while another worker is on it, so the first one always advances.
  ActiveSource* select_source() {
    const bool may_read_ahead = queued_bytes_ < max_queued_bytes_;
    for (ActiveSource* source : uncut_) {
      if (is_cancelled(source->index) || !(source->first_document || may_read_ahead))
        return nullptr;
      if (!source->is_cutting) return source;
    }
    if (!has_unopened_source()) return nullptr;
    const bool may_commit = active_.empty() || hooks_ != nullptr;
    // The first document fixes the input schema and the output's columns for all later sources. A
    // pipe is not opened early, because the same one may be named twice.
    if (!may_commit &&
        (!may_read_ahead || document_count_ == 0 || sources_.is_stream(next_source_)))
      return nullptr;
    ActiveSource& source = active_.emplace_back(next_source_++);
    if (may_commit) source.first_document = hooks_ != nullptr ? 0 : document_count_;
    return uncut_.emplace_back(&source);
  }

  std::unique_ptr<Chunk> take_spare_chunk() {
    if (spare_chunks_.empty()) return std::make_unique<Chunk>();
    std::unique_ptr<Chunk> chunk = std::move(spare_chunks_.back());
    spare_chunks_.pop_back();
    return chunk;
  }

  int64_t get_chunk_bytes() const {
    if (options_.worker_count == 1 || sources_.get_size_bytes() < 0) return options_.chunk_bytes;
    const int64_t remaining_bytes = sources_.get_size_bytes() - cut_bytes_;
    return std::min(options_.chunk_bytes, std::max(options_.min_chunk_bytes,
                                                   remaining_bytes / (2 * options_.worker_count)));
  }

  // Takes ownership of the chunk if its commits still need it.
  void run_chunk(ActiveSource& source, std::unique_ptr<Chunk>& owned_chunk, int worker,
                 Lock& lock) {
    Chunk& chunk = *owned_chunk;
    const int64_t chunk_bytes = get_chunk_bytes();
    ChunkSlot& slot = source.slots.emplace_back();
    queued_bytes_ += kSlotBytes;
    source.is_cutting = true;
    std::shared_ptr<ChunkSource> chunk_source = source.source;
    lock.unlock();
    chunk.clear();
    ChunkSource::ParseTask parse;
    const Stopwatch stopwatch;
    catch_error(chunk, [&] {
      if (!chunk_source) chunk_source = open_source(source.index, chunk);
      if (chunk_source) parse = chunk_source->cut(chunk_bytes, chunk);
    });
    const double cut_seconds = stopwatch.get_seconds();

    lock.lock();
    times_.cut_seconds += cut_seconds;
    cut_bytes_ += chunk.file_bytes;
    source.is_cutting = false;
    source.source = chunk.is_last ? nullptr : chunk_source;
    if (chunk.is_last || chunk.error) std::erase(uncut_, &source);
    if (!uncut_.empty() || has_unopened_source()) add_worker();
    std::optional<int64_t> first_document = source.first_document;
    const bool is_trickle = sources_.is_stream(source.index) && 2 * chunk.file_bytes < chunk_bytes;
    const bool is_alone =
        ++processing_count_ == 1 && (is_trickle || (uncut_.empty() && !has_unopened_source()));
    lock.unlock();

    if (parse) catch_error(chunk, [&] { std::exchange(parse, nullptr)(chunk); });
    const bool is_open = std::exchange(chunk_source, nullptr) != nullptr;
    if (first_document) *first_document += chunk.first_document;
    ChunkWork work{chunk,
                   worker,
                   source.index,
                   first_document,
                   [&](Commit commit, int64_t size_bytes) {
                     Lock submit_lock(mutex_);
                     submit(source, slot, {std::move(commit), size_bytes}, worker, submit_lock);
                   },
                   is_alone};
    if (!chunk.records.empty()) catch_error(chunk, [&] { process_(work); });
    if (hooks_ != nullptr && is_open && chunk.is_last && !chunk.error) {
      const auto end = [this, index = source.index, report = chunk.report](CommitContext& context) {
        hooks_->end(index, context.first_document + report.document_count, report.file_schemas);
      };
      catch_error(chunk, [&] { work.submit(end, 0); });
    }

    lock.lock();
    --processing_count_;
    if (chunk.error) std::erase(uncut_, &source);
    wait_for_capacity(source, slot, worker, lock);
    slot.file_schema = chunk.file_schema;
    slot.summary = std::move(static_cast<ChunkSummary&>(chunk));
    if (work.retains_chunk && !slot.commits.empty()) slot.chunk = std::move(owned_chunk);
    commit_ready_chunks(&source, lock);
  }

  // Returns null, and makes `chunk` the last, if the job skips the source.
  std::unique_ptr<ChunkSource> open_source(size_t index, Chunk& chunk) {
    if (hooks_ == nullptr || hooks_->begin(index)) return sources_.open_source(index);
    chunk.is_last = true;
    chunk.file_bytes = sources_.get_first_input(index).size_bytes;
    return nullptr;
  }

  // The error of a later stage replaces that of an earlier one, which follows all of the documents.
  static void catch_error(Chunk& chunk, const auto& function) {
    try {
      function();
    } catch (...) {
      chunk.error = std::current_exception();
    }
  }

  // Wakes an idle worker, or else starts one.
  void add_worker() {
    if (idle_count_ > 0) return work_available_.notify_one();
    if (error_ || is_done() || std::ssize(threads_) + 1 == options_.worker_count) return;
    try {
      threads_.emplace_back(
          [this, worker = static_cast<int>(threads_.size()) + 1] { run_worker(worker); });
    } catch (...) {
      fail(0, std::current_exception());
    }
  }

  void submit(ActiveSource& source, ChunkSlot& slot, QueuedCommit commit, int worker, Lock& lock) {
    wait_for_capacity(source, slot, worker, lock);
    if (is_cancelled(source.index)) throw Error("the chunk follows an error", "");
    queued_bytes_ += commit.size_bytes;
    slot.commits.push_back(std::move(commit));
    commit_ready_chunks(&source, lock);
    run_deferred_tasks(lock);
    if (worker == 0) report_progress(lock);
  }

  void wait_for_capacity(const ActiveSource& source, const ChunkSlot& slot, int worker,
                         Lock& lock) {
    const auto is_next = [&] {
      return source.first_document && &slot == &source.slots.front() && slot.commits.empty();
    };
    while (queued_bytes_ > 2 * max_queued_bytes_ && !is_next() && !is_cancelled(source.index)) {
      wait(capacity_available_, worker, lock);
      if (worker == 0) report_progress(lock);
    }
  }

  void wait(std::condition_variable& condition, int worker, Lock& lock) const {
    if (worker == 0) {
      condition.wait_for(lock, kProgressInterval);
    } else {
      condition.wait(lock);
    }
  }

  // Runs the commits that are next in order, unless another worker is doing so.
  void commit_ready_chunks(ActiveSource* source, Lock& lock) {
    while (source != nullptr && source->first_document && !source->is_committing &&
           !source->slots.empty() && !is_cancelled(source->index)) {
      ChunkSlot& slot = source->slots.front();
      if (!slot.commits.empty()) {
        run_commit(*source, slot, lock);
      } else if (slot.summary) {
        source = finish_chunk(*source);
      } else {
        return;
      }
      capacity_available_.notify_all();
    }
  }

  void run_commit(ActiveSource& source, ChunkSlot& slot, Lock& lock) {
    CommitContext context{*source.first_document + source.report.document_count};
    QueuedCommit& queued = slot.commits.front();
    source.is_committing = true;
    const Stopwatch stopwatch;
    run_unlocked(source.index, lock, [&] {
      if (options_.mapping != nullptr) options_.mapping->validate_unchanged();
      std::exchange(queued.commit, nullptr)(context);
    });
    times_.commit_seconds += stopwatch.get_seconds();
    source.is_committing = false;
    queued_bytes_ -= queued.size_bytes;
    slot.commits.pop_front();
    for (Task& task : context.deferred_tasks)
      deferred_tasks_.emplace_back(source.index, std::move(task));
    if (!context.deferred_tasks.empty()) add_worker();
  }

  // Removes the source's first slot, and returns the source whose commits are next, if any.
  ActiveSource* finish_chunk(ActiveSource& source) {
    ChunkSlot& slot = source.slots.front();
    const ChunkSummary& summary = *slot.summary;
    if (summary.error) {
      fail(source.index, summary.error);
      return nullptr;
    }
    if (document_count_ == 0 && summary.report.document_count > 0) {
      sources_.set_schema_from(*slot.file_schema);
      work_available_.notify_all();
    }
    document_count_ += summary.report.document_count;
    committed_bytes_ += summary.file_bytes;
    source.report.add(summary.report);
    source.is_finished = summary.is_last;
    if (slot.chunk && std::ssize(spare_chunks_) < options_.worker_count)
      spare_chunks_.push_back(std::move(slot.chunk));
    source.slots.pop_front();
    queued_bytes_ -= kSlotBytes;
    if (!source.is_finished) return &source;

    for (; !active_.empty() && active_.front().is_finished; active_.pop_front())
      sources_.add_report(active_.front().report);
    work_available_.notify_all();
    if (hooks_ != nullptr || active_.empty()) return nullptr;
    active_.front().first_document = document_count_;
    return &active_.front();
  }

  void run_deferred_tasks(Lock& lock) {
    while (!deferred_tasks_.empty()) {
      auto [source_index, task] = std::move(deferred_tasks_.front());
      deferred_tasks_.pop_front();
      if (!deferred_tasks_.empty()) add_worker();
      if (!is_cancelled(source_index)) run_unlocked(source_index, lock, std::move(task));
    }
  }

  void report_progress(Lock& lock) {
    if (options_.progress == nullptr || error_ || is_done()) return;
    run_unlocked(
        0, lock,
        [this, fraction = sources_.get_fraction(committed_bytes_), count = document_count_] {
          (*options_.progress)(options_.stage, fraction, count);
        });
  }

  // An exception from `function` is an error in the source source_index.
  void run_unlocked(size_t source_index, Lock& lock, auto function) {
    std::exception_ptr error;
    lock.unlock();
    try {
      function();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error) fail(source_index, error);
  }

  // Cancels the source and all later ones. Earlier ones continue, since their errors come first.
  void fail(size_t source_index, const std::exception_ptr& error) {
    if (is_cancelled(source_index)) return;
    failed_source_ = source_index;
    error_ = error;
    if (hooks_ == nullptr) sources_.request_stop();
    work_available_.notify_all();
    capacity_available_.notify_all();
  }

  SourceChain& sources_;
  const PipelineOptions& options_;
  const std::function<void(ChunkWork&)>& process_;
  const SourceHooks* hooks_;
  const int64_t max_queued_bytes_;

  std::mutex mutex_;
  std::condition_variable work_available_;
  std::condition_variable capacity_available_;
  std::list<ActiveSource> active_;    // in input order
  std::vector<ActiveSource*> uncut_;  // those of active_ that have more chunks to cut
  std::list<std::pair<size_t, Task>> deferred_tasks_;  // each with the index of its source
  size_t next_source_ = 0;
  size_t failed_source_ = SIZE_MAX;
  std::exception_ptr error_;
  std::vector<std::unique_ptr<Chunk>> spare_chunks_;
  int idle_count_ = 0;
  int processing_count_ = 0;  // chunks that have been cut, and whose processing has not ended
  int64_t cut_bytes_ = 0;
  int64_t queued_bytes_ = 0;
  int64_t document_count_ = 0;  // of the committed chunks
  int64_t committed_bytes_ = 0;
  PipelineTimes times_;
  std::vector<std::jthread> threads_;  // never grows once is_done() is true
};

}  // namespace

PipelineTimes run_pipeline(SourceChain& sources, const PipelineOptions& options,
                           const std::function<void(ChunkWork&)>& process) {
  const Stopwatch stopwatch;
  PipelineTimes times = Pipeline(sources, options, process).run();
  times.total_seconds = stopwatch.get_seconds();
  if (options.mapping != nullptr) options.mapping->validate_unchanged();
  sources.validate_has_documents();
  return times;
}

}  // namespace nnsim
