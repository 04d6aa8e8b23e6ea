#pragma once

#include "common/match/matcher.h"
#include "jobs/pipeline/worker_backends.h"

namespace nnsim {

// Matches a lexicon on the chunk pipeline. Each worker has a single-threaded Matcher, which visits
// matches in order, and the workers of one device share one copy of the table.
class MatchSession {
 public:
  using Process = std::function<void(Matcher& matcher, ChunkWork& work)>;

  // `table` must outlive the session.
  MatchSession(ExecutionContext& context, const PatternTable& table, bool overlapping,
               int max_gpu_count)
      : table_(table),
        overlapping_(overlapping),
        backends_(context, context.is_on_gpu(), max_gpu_count) {}

  Matcher& get_main_worker() { return get_matcher(0); }
  PipelineOptions make_options(std::string_view stage, const ProgressCallback& progress) {
    return backends_.make_options(stage, progress);
  }
  void run(SourceChain& sources, PipelineOptions options, const Process& process) {
    options.mapping = table_.mapping;
    run_pipeline(sources, options,
                 [&](ChunkWork& work) { process(get_matcher(work.worker), work); });
  }

 private:
  Matcher& get_matcher(int index) {
    return matchers_.get(index, [&] {
      const WorkerBackends::Worker worker = backends_.get_worker(index);
      const auto& device_table = device_tables_.get(worker.device_index, [&] {
        return std::make_shared<const DevicePatternTable>(table_, worker.backend);
      });
      return Matcher(worker.backend, worker.pool, device_table, overlapping_);
    });
  }

  const PatternTable& table_;
  bool overlapping_;
  WorkerBackends backends_;
  LazyValues<std::shared_ptr<const DevicePatternTable>> device_tables_{
      backends_.get_device_count()};
  LazyValues<Matcher> matchers_{backends_.get_worker_count()};
};

}  // namespace nnsim
