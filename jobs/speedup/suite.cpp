#include "jobs/speedup/suite.h"

#include <fmt/format.h>

#include "common/match/matcher.h"
#include "data/bytes/memory_file.h"
#include "jobs/speedup/corpus_benchmark.h"
#include "jobs/speedup/kernel_case.h"

namespace nnsim {
namespace {

// The time budget of one benchmark, summed over all devices.
constexpr double kBenchmarkBudgetSeconds = 8;
constexpr double kMaxSecondsPerDevice = 2;

std::string generate_word(uint64_t rank) {
  std::string word;
  uint64_t bits = combine_hashes(1, rank);
  for (uint64_t size = 2 + bits % 4 + std::bit_width(rank) / 4; word.size() < size; bits /= 26)
    word += static_cast<char>('a' + bits / 4 % 26);
  return word;
}

// Word frequencies follow Zipf's law, and every tenth word is specific to the document's label.
std::vector<std::string> generate_corpus_lines() {
  constexpr int kDocuments = 10000;
  constexpr int kWords = 100;
  constexpr int kLabels = 20;
  constexpr double kVocabulary = 200000;
  std::vector<std::string> lines;
  for (int document = 0; document < kDocuments; ++document) {
    const int label = document % kLabels;
    std::string& line = lines.emplace_back(fmt::format("{}{}", kLabelPrefix, label));
    for (int i = 0; i < kWords; ++i) {
      const auto rank = static_cast<uint64_t>(std::pow(kVocabulary, random_uniform(document, i)));
      line.append(" ") += generate_word(i % 10 == 0 ? (rank + 100) * kLabels + label : rank);
    }
  }
  return lines;
}

std::string make_idx_header(std::initializer_list<uint32_t> sizes) {
  std::string header = {0, 0, 8, static_cast<char>(sizes.size())};
  for (const uint32_t size : sizes) {
    for (int shift = 24; shift >= 0; shift -= 8) header += static_cast<char>(size >> shift);
  }
  return header;
}

// The images are noise with bright rows (label 0) or bright columns (label 1).
CorpusBenchmark benchmark_cnn(SpeedupJob job, const SpeedupReport& report, double seconds) {
  constexpr int kImages = 384;
  constexpr int kImageSize = 50;
  std::string images = make_idx_header({kImages, kImageSize, kImageSize});
  std::string labels = make_idx_header({kImages});
  for (int image = 0; image < kImages; ++image) {
    labels += static_cast<char>(image % 2);
    for (int pixel = 0; pixel < kImageSize * kImageSize; ++pixel) {
      const bool bright =
          ((image % 2 == 0 ? pixel / kImageSize : pixel % kImageSize) + image / 2) % 5 == 0;
      images += static_cast<char>((combine_hashes(image, pixel) >> 57) + (bright ? 128 : 0));
    }
  }
  const MemoryFile image_file(images);
  const MemoryFile label_file(labels);
  job.inputs = {image_file.path()};
  job.read_options.labels_file = label_file.path();
  job.options = {parse_layer_configs("conv:32,pool,conv:64,pool,conv:128,pool,dense:512"), 1, 32,
                 0.0005};
  return benchmark_corpus(job, report, seconds);
}

void time_matching(std::span<const std::string> lines, double seconds, SpeedupReport& report) {
  constexpr int kEntries = 10000;
  std::string entries;
  for (int entry = 0; entry < kEntries; ++entry) entries += generate_word(100 + 17 * entry) + '\n';
  const PatternTable table =
      build_pattern_table(Array<char>(get_host_memory(), entries), {}, "the suite");
  const std::vector<std::string_view> texts(lines.begin(), lines.end());
  TimedRow row{fmt::format("count the matches of {} words", kEntries)};
  std::optional<int64_t> first_count;
  for (const DeviceOptions& device_options : report.devices) {
    ExecutionContext context(device_options, {});
    Matcher matcher(context.get_backend(), context.get_pool(), table, false);
    row.timings.push_back(Timing::from_samples(run_repeatedly<double>(seconds, [&] {
      const Stopwatch stopwatch;
      const int64_t count = matcher.count(texts);
      report.matches_agree &= count == first_count.value_or(count);
      first_count = count;
      return stopwatch.get_seconds();
    })));
  }
  report.matching = {row};
}

void time_blas(SpeedupReport& report) {
  constexpr double kSecondsPerCase = 0.02;
  report.sweeps = {{"axpy"}, {"dot"}, {"gemv"}, {"gemm"}};
  for (Sweep& sweep : report.sweeps) {
    const bool is_gemm = sweep.name == "gemm";
    for (int64_t dimension = 64; dimension <= (is_gemm ? 2048 : 4096); dimension *= 2) {
      const int64_t size = is_gemm ? dimension : dimension * dimension;
      sweep.sizes.push_back(size);
      sweep.flops.push_back(2.0 *
                            static_cast<double>(dimension * dimension * (is_gemm ? dimension : 1)));
      sweep.rows.push_back({fmt::format("{} {}", sweep.name, size)});
    }
  }
  for (size_t device = 0; device < report.devices.size(); ++device) {
    ExecutionContext context(report.devices[device], {});
    for (Sweep& sweep : report.sweeps) {
      for (size_t i = 0; i < sweep.sizes.size(); ++i) {
        KernelCase kernel(context.get_backend(),
                          sweep.name == "gemm" ? fmt::format("forward:{0}:{0}:{0}", sweep.sizes[i])
                                               : fmt::format("{}:{}", sweep.name, sweep.sizes[i]));
        std::vector<Timing>& timings = sweep.rows[i].timings;
        timings.push_back(Timing::from_samples(kernel.time_runs(kSecondsPerCase)));
        if (!report.is_gpu(device)) continue;
        kernel.enable_copies();
        timings.push_back(Timing::from_samples(kernel.time_runs(kSecondsPerCase)));
      }
    }
  }
}

}  // namespace

std::optional<int64_t> Sweep::find_crossover_size(size_t column, size_t cpu_count) const {
  std::optional<int64_t> size;
  for (size_t i = rows.size(); i-- > 0; size = sizes[i]) {
    const std::span<const Timing> timings = rows[i].timings;
    if (timings[column].median >=
        std::ranges::min(timings.first(cpu_count), {}, &Timing::median).median)
      break;
  }
  return size;
}

void run_suite(const SpeedupJob& job, SpeedupReport& report) {
  const double seconds = std::min(
      kMaxSecondsPerDevice, kBenchmarkBudgetSeconds / static_cast<double>(report.devices.size()));
  const std::vector<std::string> lines = generate_corpus_lines();
  const MemoryFile corpus(fmt::format("{}\n", fmt::join(lines, "\n")));
  SpeedupJob suite_job{{{corpus.path()}, {}, job.device_options}};
  report.benchmarks.emplace_back(benchmark_corpus(suite_job, report, seconds)).name =
      "synthetic text";
  time_matching(lines, seconds, report);
  report.benchmarks.emplace_back(benchmark_cnn(suite_job, report, seconds)).name =
      "the reference CNN";
  time_blas(report);
}

}  // namespace nnsim
