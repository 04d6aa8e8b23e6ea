#include "jobs/simulate.h"

#include <fmt/format.h>

#include "common/base/stopwatch.h"
#include "common/inference/load_model.h"
#include "jobs/output_directory.h"
#include "jobs/result_output.h"

namespace nnsim {
namespace {

// Ranks more labels only while the last one reaches the threshold, because few do, and ranking all
// of them would take longer than the network does.
std::vector<Prediction> predict_labels(Predictor& predictor, RowsView rows,
                                       const ResultWriter& writer) {
  constexpr int kGrowth = 8;
  for (int k = writer.needs_more(std::array{Prediction{}}) ? writer.get_max_k() : kGrowth;;
       k *= kGrowth) {
    k = std::min(k, writer.get_max_k());
    std::vector<Prediction> best = predictor.predict(rows, k).download();
    bool is_deep_enough = true;
    for (int64_t row = 0; row < rows.count; ++row)
      is_deep_enough &= !writer.needs_more(std::span(best).subspan(row * k, k));
    if (is_deep_enough) return best;
  }
}

// fastText predicts no labels for a line that has no known word or n-gram.
void clear_empty_rankings(Memory& memory, RowsView rows, std::span<Prediction> best) {
  std::vector<RowSpan> spans(rows.count);
  memory.download(spans.data(), rows.spans, rows.count * int64_t{sizeof(RowSpan)});
  const size_t stride = best.size() / spans.size();
  for (size_t row = 0; row < spans.size(); ++row) {
    if (spans[row].size == 0)
      std::ranges::fill(best.subspan(row * stride, stride), Prediction{0, -1});
  }
}

void simulate_to_file(const SimulateJob& job, const Inputs& inputs, InferenceSession& session,
                      SimulateReport& report) {
  ResultOptions options = job.results;
  options.output_name = job.output;
  ResultOutput output(options, session.get_model(), job.output, inputs.get_paths_with(job.model),
                      FileName(job.output).compression);
  SourceChain sources = job.open(inputs, false, session.get_model());
  std::unique_ptr<StreamOffload> offload;
  if (job.device_options.device == DeviceChoice::kAuto && inputs.files.size() == 1 &&
      inputs.get_size_bytes() < 0)
    offload = std::make_unique<StreamOffload>(job.device_options, session.get_device_model());
  session.run(sources, session.make_options("simulating", job.progress),
              [&](InferenceWorker& worker, ChunkWork& work) {
                output.classify(worker, work, offload.get());
              });
  if (offload) report.device = offload->describe_device();
  sources.validate_not_empty();
  report.read_report = sources.get_report();
  output.finish(report.read_report.document_count, report.read_report.file_schemas, report)
      .commit();
}

// Each input is one source, and its output is open only while that source is.
void simulate_to_directory(const SimulateJob& job, const Inputs& inputs, InferenceSession& session,
                           SimulateReport& report) {
  struct Shard {
    std::unique_ptr<ResultOutput> output;
    std::unique_ptr<Checksum> input_checksum;
  };
  const Model& model = session.get_model();
  const OutputDirectory directory(job, inputs, model.checksum);
  SourceChain sources = job.open(inputs, false, model);
  std::vector<Shard> shards(inputs.files.size());
  std::mutex report_mutex;
  const auto begin = [&](size_t index) {
    if (directory.is_finished(index)) {
      const std::lock_guard lock(report_mutex);
      ++report.reused_outputs;
      return false;
    }
    Shard& shard = shards[index];
    shard.output = std::make_unique<ResultOutput>(
        job.results, model, directory.get_output_path(index),
        std::array{inputs.files[index].path, job.model}, directory.get_compression(index));
    sources.set_checksum(index, (shard.input_checksum = std::make_unique<Checksum>()).get());
    return true;
  };
  const auto end = [&](size_t index, int64_t document_count,
                       std::span<const FileSchema> file_schemas) {
    const Shard shard = std::move(shards[index]);
    std::unique_lock lock(report_mutex);
    OutputFile& file = shard.output->finish(document_count, file_schemas, report);
    lock.unlock();
    file.commit([&](uint64_t output_checksum) {
      directory.write_manifest(index, shard.input_checksum->get_digest(), output_checksum);
    });
  };
  const SourceHooks hooks{begin, end};
  PipelineOptions options = session.make_options("simulating", job.progress);
  options.source_hooks = &hooks;
  session.run(sources, options, [&](InferenceWorker& worker, ChunkWork& work) {
    shards[work.source].output->classify(worker, work);
  });
  report.read_report = sources.get_report();
}

const OperatingPoint& find_operating_point(double precision, const std::string& model_name,
                                           const Validation& validation) {
  if (!validation.is_measured()) {
    throw InputError({model_name},
                     "--precision: the model was never measured on held-out documents",
                     "Train it again with more documents or with --valid, or pass --threshold.");
  }
  if (const OperatingPoint* point = validation.find_operating_point(precision)) return *point;
  const double best =
      std::ranges::max(validation.operating_points, {}, &OperatingPoint::get_precision)
          .get_precision();
  throw InputError({model_name},
                   fmt::format("no threshold reached --precision {} on validation", precision),
                   fmt::format("Ask for {:.3f} or less, or train on more documents.",
                               std::floor(1000 * best) / 1000));
}

// Prints a fastText model's results as fastText does, if the output is in its format.
void adapt_to_fasttext(SimulateJob& job, Model& model) {
  job.read_options.whole_lines |= reads_whole_lines(model);
  if (job.results.format != ResultFormat::kFastText || job.results.writes_records()) return;
  if (const std::optional<FastTextStyle> style = enable_fasttext_style(model)) {
    job.read_options.any_bytes = true;
    job.results.fasttext_style = {style->label_prefix, style->probability_offset};
  }
}

}  // namespace

void PredictionOptions::validate_options() const {
  if (precision && (results.threshold > 0 || results.k.value_or(1) > 1)) {
    throw UsageError("--precision sets the threshold, for the best label alone",
                     "Omit --threshold and -k, or --precision.");
  }
}

const OperatingPoint& PredictionOptions::apply_precision(const std::string& model_name,
                                                         const Validation& validation) {
  const OperatingPoint& point = find_operating_point(precision.value(), model_name, validation);
  results.threshold = point.threshold;
  results.k = 1;  // Validation measured only the top label.
  return point;
}

void rank_labels(Predictor& predictor, const Documents& documents, const ResultWriter& writer,
                 const ConsumeRankings& consume, int64_t first_row, int64_t end_row) {
  // With a large k, the results are far larger than their documents.
  const int64_t max_row_count =
      ceil_div(predictor.get_backend().get_device_info().text_batch_bytes, writer.get_max_k());
  const RowsView rows = predictor.encode(documents);
  end_row = std::min(end_row, rows.count);
  for (int64_t begin = first_row; begin < end_row; begin += max_row_count) {
    const int64_t end = std::min(end_row, begin + max_row_count);
    std::vector<Prediction> best = predict_labels(predictor, rows.slice(begin, end), writer);
    if (writer.get_options().fasttext_style)
      clear_empty_rankings(predictor.get_backend().get_device_memory(), rows.slice(begin, end),
                           best);
    consume(begin, end, std::move(best));
  }
}

SimulateReport run_simulate(SimulateJob job) {
  const Stopwatch stopwatch;
  const bool writes_directory = is_directory_path(job.output);
  if (!writes_directory) validate_output_extension(job.output);
  Model loaded = load_model(job.model);
  adapt_to_fasttext(job, loaded);
  const Inputs inputs = job.find_files();
  ExecutionContext context(job.device_options, estimate_inference_workload(loaded, inputs));
  InferenceSession session(context, std::move(loaded), estimate_text_bytes(inputs));
  session.set_ranking_mode(job.ranking_mode);
  const Model& model = session.get_model();
  SimulateReport report;
  if (job.precision) {
    const OperatingPoint& point = job.apply_precision(job.model, model.validation);
    report.threshold = point.threshold;
    report.inherited = model.validation.is_inherited;
    report.expected_coverage = model.validation.get_coverage(point);
  }
  (writes_directory ? simulate_to_directory : simulate_to_file)(job, inputs, session, report);
  if (report.device.empty()) report.device = context.describe_device();
  report.seconds = stopwatch.get_seconds();
  return report;
}

}  // namespace nnsim
