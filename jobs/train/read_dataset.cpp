#include "jobs/train/read_dataset.h"

namespace nnsim {

Dataset read_dataset(ExecutionContext& context, const PendingBackend& backend, SourceChain& sources,
                     const TrainingOptions& options, const ProgressCallback& progress,
                     PipelineTimes* times) {
  WorkerBackends workers(context, false);
  PipelineOptions pipeline_options = workers.make_options("reading", progress);
  if (!backend.is_ready() || &backend.get() != &context.get_cpu_backend()) {
    pipeline_options.chunk_bytes = gpu::kTextBatchBytes;
    pipeline_options.min_chunk_bytes = pipeline_options.chunk_bytes / 16;
  }
  // The kind of builder depends on the first documents.
  LazyValues<std::unique_ptr<DatasetBuilder>> builder(1);
  const PipelineTimes pipeline_times =
      run_pipeline(sources, pipeline_options, [&](ChunkWork& work) {
        const Documents& documents = work.chunk.documents;
        DatasetBuilder& shared_builder = *builder.get(0, [&] {
          return create_dataset_builder(backend, context.get_pool(), documents.schema, options,
                                        workers.get_worker_count());
        });
        const WorkerBackends::Worker worker = workers.get_worker(work.worker);
        work.submit_with_chunk([append = shared_builder.prepare(
                                    documents, {work.worker, worker.backend, worker.pool})](
                                   CommitContext&) mutable { append(); });
      });
  if (times != nullptr) *times = pipeline_times;
  const bool has_label_column =
      sources.get_first_input(0).documents != nullptr ||
      std::ranges::any_of(sources.get_report().file_schemas, [](const FileSchema& file) {
        return !file.label_column.empty() || file.format == InputFormat::kSparse;
      });
  // run_pipeline has thrown if there were no documents.
  return (*builder.get_created().at(0))->finish(sources.get_name(), has_label_column);
}

}  // namespace nnsim
