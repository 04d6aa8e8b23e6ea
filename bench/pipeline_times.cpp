// Times parts of a job that the command cannot show, and prints the result as JSON.
//   pipeline-times serial MODEL INPUT OUTPUT   the fraction of a one-thread job that is serial
//   pipeline-times train MODEL INPUT THREADS   the serial seconds of training MODEL on INPUT
//   pipeline-times host MODEL INPUT THREADS    the host's side of a GPU job, in bytes per second
#include <fmt/format.h>

#include "bench/timing.h"
#include "common/backend/scanner.h"
#include "common/inference/load_model.h"
#include "common/model/model_file.h"
#include "common/training/trainer.h"
#include "jobs/result_output.h"
#include "jobs/train/read_dataset.h"

namespace nnsim {
namespace {

// Has a GPU's batch limits and does no device work. Every document gets label 0.
class NullBackend final : public Backend, public FeatureExtractor {
 public:
  const DeviceInfo& get_device_info() const override { return info_; }
  Memory& get_device_memory() override { return get_host_memory(); }
  void execute(std::span<const Op>) override {}
  FeatureExtractor& get_feature_extractor() override { return *this; }
  void look_up_features(TextView text, bool, const Vocabulary&, Rows& rows) override {
    rows.resize(text.document_count, 0);
  }
  void look_up_words(TextView text, const FastTextTokeniser&, Rows& rows) override {
    rows.resize(text.document_count, 0);
  }
  void apply_tfidf(RowsView, TfidfWeights) override {}

  std::unique_ptr<Scanner> create_scanner(const PatternTableView&) override { throw_unsupported(); }
  void collect_features(TextView, bool, Vocabulary&, Rows&) override { throw_unsupported(); }
  Array<uint32_t> prune_vocabulary(Vocabulary&, Rows&, int64_t, bool) override {
    throw_unsupported();
  }
  void renumber_rows(RowsView, const uint32_t*) override { throw_unsupported(); }
  void discount_rows(RowsView, uint32_t*) override { throw_unsupported(); }
  Array<float> compute_feature_weights(Vocabulary&, const uint32_t*, RowsView, const RaggedArray&,
                                       int64_t) override {
    throw_unsupported();
  }
  void index_vocabulary(Vocabulary&) override { throw_unsupported(); }

 private:
  [[noreturn]] static void throw_unsupported() {
    throw std::logic_error("NullBackend supports only inference without a lexicon");
  }

  DeviceInfo info_{"null", gpu::kTextBatchBytes, gpu::kActivationFloats};
};

struct NullWorker {
  explicit NullWorker(const DeviceModel& model) : worker{0, {backend, pool, model}} {}

  NullBackend backend;
  ThreadPool pool{1};
  InferenceWorker worker;
};

void time_host(const std::string& model_path, const Job& job, int thread_count) {
  ExecutionContext context = create_context("cpu", "1");
  const DeviceModel device_model(load_model(model_path), context.get_backend());
  const Model& model = *device_model.get_model();
  LazyValues<NullWorker> workers(thread_count);
  const double seconds = measure_min_seconds([&] {
    ResultOutput output({}, model, "/dev/null", {}, Compression::kNone);
    SourceChain sources = job.open(job.find_files(), false, model);
    run_pipeline(sources, {thread_count, gpu::kTextBatchBytes}, [&](ChunkWork& work) {
      output.classify(workers.get(work.worker, [&] { return NullWorker(device_model); }).worker,
                      work);
    });
  });
  fmt::print("{{\"rate\": {:.4g}}}\n",
             static_cast<double>(job.find_files().get_size_bytes()) / seconds);
}

// Everything outside the pipeline counts as serial, and so do its cuts and commits.
void time_serial(const std::string& model_path, const Job& job, const std::string& output_path) {
  const Stopwatch total_time;
  ExecutionContext context = create_context("cpu", "1");
  const Inputs inputs = job.find_files();
  InferenceSession session(context, load_model(model_path), estimate_text_bytes(inputs));
  ResultOutput output({}, session.get_model(), output_path, {}, Compression::kNone);
  SourceChain sources = job.open(inputs, false, session.get_model());
  const PipelineTimes times =
      session.run(sources, session.make_options("", job.progress),
                  [&](InferenceWorker& worker, ChunkWork& work) { output.classify(worker, work); });
  const double parallel_seconds = times.total_seconds - times.cut_seconds - times.commit_seconds;
  SimulateReport report;
  output.finish(sources.get_report().document_count, {}, report).commit();
  const double seconds = total_time.get_seconds();
  fmt::print("{{\"seconds\": {:.4g}, \"serial_fraction\": {:.4g}}}\n", seconds,
             1 - parallel_seconds / seconds);
}

// Everything outside the pipeline and the pool's runs counts as serial, and so do cuts and commits.
void time_training(const std::string& model_path, const Job& job, const std::string& thread_count) {
  const Stopwatch total_time;
  ExecutionContext context = create_context("cpu", thread_count);
  SourceChain sources = job.open(job.find_files(), true);
  Backend& backend = context.get_backend();
  PipelineTimes times;
  Dataset dataset = read_dataset(context, backend, sources, {}, job.progress, &times);
  const TrainingResult result =
      train_model(backend, plan_training(backend, context.get_pool(), std::move(dataset), {}));
  OutputFile file(model_path, {});
  write_model(result.model, make_sink(file));
  file.commit();
  const double seconds = total_time.get_seconds();
  fmt::print("{{\"seconds\": {:.4g}, \"serial_seconds\": {:.4g}}}\n", seconds,
             seconds - context.get_pool().get_parallel_seconds() - times.total_seconds +
                 times.cut_seconds + times.commit_seconds);
}

void run(std::span<const std::string> arguments) {
  const Job job{{arguments[2]}};
  if (arguments[0] == "host") return time_host(arguments[1], job, std::stoi(arguments[3]));
  if (arguments[0] == "train") return time_training(arguments[1], job, arguments[3]);
  time_serial(arguments[1], job, arguments[3]);
}

}  // namespace
}  // namespace nnsim

int main(int argc, char** argv) {
  return nnsim::run_benchmark(
      argc, argv, 4, "pipeline-times serial|train|host MODEL INPUT OUTPUT|THREADS", nnsim::run);
}
