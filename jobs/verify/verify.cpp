#include "jobs/verify/verify.h"

#include "common/base/stopwatch.h"
#include "common/inference/load_model.h"
#include "data/bytes/output_file.h"
#include "data/strings.h"
#include "jobs/verify/report.h"

namespace nnsim {

Verification::Verification(const VerifyJob& job, InferenceSession& session, SourceChain& sources,
                           Mistakes* mistakes) {
  const std::string& prefix = job.read_options.label_prefix;
  const auto normalise = [&](std::string_view label) {
    return normalise_nfc(std::string(label.substr(label.starts_with(prefix) ? prefix.size() : 0)));
  };
  for (const std::string& label : get_reader_labels(session.get_model(), normalise))
    known_labels_.get_or_add(label);
  if (!job.read_options.exact_labels) known_labels_.accept_other_spellings();
  labels_ = LabelTable(&known_labels_);

  session.set_ranking_mode(job.ranking_mode);
  LazyValues<Evaluator> evaluators(session.get_worker_count());
  session.run(sources, session.make_options("verifying", job.progress),
              [&](InferenceWorker& worker, ChunkWork& work) {
                Evaluator& evaluator = evaluators.get(worker.index, [&] {
                  return Evaluator(worker.predictor, job.get_decision_rule(), &known_labels_);
                });
                const Chunk& chunk = work.chunk;
                const RowsView rows = worker.predictor.encode(chunk.documents);
                evaluator.add(rows, evaluator.encode_labels(chunk.documents));
                if (mistakes == nullptr) return;
                work.submit_with_chunk(
                    [this, mistakes, &chunk,
                     best = worker.predictor.predict(rows, 1).download()](CommitContext&) {
                      RaggedArray targets;
                      labels_.encode_labels(chunk.documents, targets);
                      mistakes->add(chunk, targets, best);
                    });
              });
  scores_ = Evaluator::compute_result(evaluators.get_created(), labels_);
}

std::vector<Diagnostic> get_unseen_label_diagnostics(const Evaluation& scores) {
  LabelDiagnosticBuilder unseen;
  for (const LabelScore& label : scores.per_label) {
    if (!label.is_known) unseen.add([&] { return quote_excerpt(label.label); });
  }
  std::vector<Diagnostic> diagnostics;
  unseen.append_diagnostic("unseen_labels", "that the model never saw, counted as missed",
                           diagnostics);
  return diagnostics;
}

VerifyReport run_verify(const VerifyJob& job) {
  const Stopwatch stopwatch;
  const Inputs inputs = job.find_files();
  std::optional<OutputFile> page;
  if (job.report_path) {
    page.emplace(*job.report_path, inputs.get_paths_with(job.model),
                 FileName(*job.report_path).compression);
  }

  Model loaded = load_model(job.model);
  ExecutionContext context(job.device_options, estimate_inference_workload(loaded, inputs));
  InferenceSession session(context, std::move(loaded), estimate_text_bytes(inputs));
  const Model& model = session.get_model();
  SourceChain sources = job.open(inputs, true, model);
  Mistakes mistakes;
  const Verification verification(job, session, sources, page ? &mistakes : nullptr);
  if (page) {
    mistakes.explain(session.get_main_worker().predictor);
    page->write(render_verify_report({job.model, sources.get_name(), model.calibration.multi_label,
                                      job.get_decision_rule(), verification.get_labels(),
                                      verification.get_scores(), mistakes, sources.get_report()}));
    page->commit();
  }
  return {{sources.get_report(), context.describe_device(), stopwatch.get_seconds()},
          verification.get_scores()};
}

}  // namespace nnsim
