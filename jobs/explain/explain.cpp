#include "jobs/explain/explain.h"

#include "common/base/stopwatch.h"
#include "common/inference/load_model.h"
#include "data/results.h"
#include "jobs/inference_session.h"
#include "jobs/pipeline/result_sink.h"

namespace nnsim {
namespace {

constexpr int64_t kDocumentsPerPart = 64;

}  // namespace

JobReport run_explain(const ExplainJob& job) {
  const Stopwatch stopwatch;
  validate_output_extension(job.output);
  const Inputs inputs = job.find_files();
  ResultSink sink(job.output, inputs.get_paths_with(job.model), FileName(job.output).compression);
  Model loaded = load_model(job.model);
  ExecutionContext context(job.device_options, estimate_inference_workload(loaded, inputs));
  InferenceSession session(context, std::move(loaded), estimate_text_bytes(inputs));
  const ExplanationWriter writer(job.format, session.get_model().labels);

  SourceChain sources = job.open(inputs, false, session.get_model());
  PipelineOptions options = session.make_options("explaining", job.progress);
  options.chunk_bytes = std::min(options.chunk_bytes, kMaxExplainChunkBytes);
  session.run(sources, options, [&](InferenceWorker& worker, ChunkWork& work) {
    const Chunk& chunk = work.chunk;
    const std::vector<Explanation> explanations =
        worker.get_explainer().explain(chunk.documents, job.max_attributions);
    // Formatting takes long enough to share among the threads of a chunk that is alone.
    std::vector<ResultText> parts(ceil_div(chunk.documents.size(), kDocumentsPerPart));
    worker.predictor.get_pool().run_ranges(
        chunk.documents.size(), kDocumentsPerPart, [&](int64_t begin, int64_t end, int) {
          ResultText part{work.first_document};
          for (int64_t i = begin; i < end; ++i)
            writer.append(*chunk.file_schema, chunk.records[i], chunk.documents.texts[i], i,
                          explanations[i], part);
          parts[begin / kDocumentsPerPart] = std::move(part);
        });
    ResultText results{work.first_document};
    for (const ResultText& part : parts) results.append(part);
    sink.submit(work, results);
  });
  sources.validate_not_empty();
  sink.get_file().commit();
  return {sources.get_report(), context.describe_device(), stopwatch.get_seconds()};
}

}  // namespace nnsim
