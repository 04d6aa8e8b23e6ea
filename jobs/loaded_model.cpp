#include "jobs/loaded_model.h"

#include "common/model/model_file.h"
#include "data/bytes/output_file.h"
#include "jobs/explain/explain.h"
#include "jobs/model_output.h"

namespace nnsim {
namespace {

DeviceModel prepare_on_host(Model model, bool is_mapped, int thread_count) {
  constexpr int64_t kMinParallelBytes = 4 << 20;
  ExecutionContext context(
      {DeviceChoice::kCpu, get_model_file_bytes(model) > kMinParallelBytes ? thread_count : 1}, {});
  // Precomputing first often leaves much less to copy.
  prepare_for_inference(model, context.get_backend(), INT64_MAX);
  if (!is_mapped) model.make_owned();
  return {std::move(model), context.get_backend()};
}

}  // namespace

LoadedModel::LoadedModel(Model model, bool is_mapped, DeviceOptions device_options)
    : host_model_(prepare_on_host(std::move(model), is_mapped, device_options.thread_count)),
      contexts_(device_options, [this](ExecutionContext& context) {
        return std::make_unique<InferenceSession>(context, host_model_);
      }) {}

void LoadedModel::save(const std::string& path, const SourcePermissions& permissions) const {
  OutputFile file(path, {});
  validate_model_output(path);
  file.restrict_permissions(permissions);
  write_model(get_model(), make_sink(file));
  file.commit();
}

void LoadedModel::predict(const InMemoryDocuments& documents, PredictionOptions options,
                          const ProgressCallback& progress, const ConsumeRanking& consume) {
  documents.validate_schema(get_model().get_schema());
  if (options.precision) options.apply_precision("the model", get_model().validation);
  const ResultWriter writer(options.results, get_model().labels,
                            get_model().calibration.multi_label);
  const auto predict_chunk = [&](InferenceWorker& worker, ChunkWork& work) {
    rank_labels(worker.predictor, work.chunk.documents, writer,
                [&](int64_t begin, int64_t end, std::vector<Prediction> rankings) {
                  const auto size_bytes = static_cast<int64_t>(std::span(rankings).size_bytes());
                  work.submit(
                      [&, begin, end, rankings = std::move(rankings)](CommitContext& context) {
                        const size_t stride = rankings.size() / (end - begin);
                        for (int64_t i = 0, document = context.first_document + begin;
                             i < end - begin; ++i, ++document) {
                          if (!documents.is_missing(document))
                            consume(document, writer.apply_threshold(
                                                  Ranking(rankings).subspan(i * stride, stride)));
                        }
                      },
                      size_bytes);
                });
  };
  contexts_.use(documents.get_size_bytes(), [&](InferenceSession& session) {
    session.set_ranking_mode(RankingMode::kAuto);
    run_in_memory(session, documents, "simulating", progress, predict_chunk);
  });
}

void LoadedModel::explain(const InMemoryDocuments& documents, int max_attributions,
                          const ProgressCallback& progress, const ConsumeExplanation& consume) {
  const auto explain_chunk = [&](InferenceWorker& worker, ChunkWork& work) {
    work.submit(
        [&, explanations = worker.get_explainer().explain(work.chunk.documents, max_attributions)](
            CommitContext& context) mutable {
          for (int64_t document = context.first_document; Explanation& explanation : explanations) {
            if (!documents.is_missing(document)) consume(document, explanation);
            ++document;
          }
        },
        16 * work.chunk.get_size_bytes());
  };
  contexts_.use(documents.get_size_bytes(), [&](InferenceSession& session) {
    session.set_ranking_mode(RankingMode::kExact);
    run_in_memory(session, documents, "explaining", progress, explain_chunk, kMaxExplainChunkBytes);
  });
}

VerifyReport LoadedModel::verify(const VerifyJob& job, const InMemoryDocuments* documents) {
  SourceChain sources = job.open(job.find_files(documents), true, get_model());
  VerifyReport report;
  contexts_.use(sources.get_size_bytes(), [&](InferenceSession& session) {
    report.scores = Verification(job, session, sources).get_scores();
  });
  report.read_report = sources.get_report();
  return report;
}

}  // namespace nnsim
