#include "jobs/match/match.h"

#include <algorithm>

#include "common/base/stopwatch.h"
#include "common/model/compiled_lexicon.h"
#include "jobs/match/match_session.h"
#include "jobs/model_output.h"
#include "jobs/pipeline/result_sink.h"

namespace nnsim {
namespace {

void validate_options(const MatchJob& job) {
  validate_output_extension(job.output);
  if (int{job.per_entry} + int{job.documents} + int{job.unknown_words} > 1) {
    throw UsageError("--per-entry, --documents and --unknown each choose the output",
                     "Pass only one of them.");
  }
  if (job.unknown_words && job.options.substrings)
    throw UsageError("--unknown is for whole words", "Omit --substrings.");
  if (job.documents && job.format) {
    throw UsageError("--documents writes records in the input's own format", "Omit --format.");
  }
  if (job.lexicon.path == "-" && std::ranges::contains(job.inputs, "-")) {
    throw UsageError("the lexicon and the text cannot both be standard input",
                     "Pass a file for one of them.");
  }
}

MatchFormat resolve_format(const MatchJob& job) {
  if (job.format || job.documents || job.count) return job.format.value_or(MatchFormat::kTsv);
  const ResultFormat inferred_format = infer_result_format(job.output);
  if (inferred_format == ResultFormat::kCsv) {
    throw UsageError("match writes tab-separated lines or JSON Lines, and -o names a CSV file",
                     "End the name in .tsv or .jsonl.");
  }
  return inferred_format == ResultFormat::kJsonLines ? MatchFormat::kJsonLines : MatchFormat::kTsv;
}

// Matches each chunk, and writes the output that the job selects.
class MatchRun {
 public:
  MatchRun(const MatchJob& job, const PatternTable& table, ResultSink& sink)
      : job_(job),
        sink_(sink),
        writer_(resolve_format(job), table),
        document_writer_(job.output, job.escapes_formulas),
        pattern_counts_(job.per_entry ? table.get_pattern_count() : 0) {}

  // This is thread-safe.
  void match_chunk(Matcher& matcher, ChunkWork& work) {
    if (job_.per_entry) return count_patterns(matcher, work);
    ResultText results{work.first_document};
    if (job_.documents) {
      append_documents(matcher, work.chunk, results);
    } else if (job_.count && !job_.unknown_words) {
      results.result_count = matcher.count(work.chunk.documents.texts);
    } else {
      append_matches(matcher, work, results);
    }
    sink_.submit(work, results);
  }

  // Returns the number of results.
  int64_t finish() {
    ResultText counts;
    writer_.append_counts(pattern_counts_, counts);
    const int64_t result_count = sink_.get_result_count() + counts.result_count;
    sink_.get_file().write(job_.count ? std::to_string(result_count) + '\n' : counts.text);
    return result_count;
  }

 private:
  void append_matches(Matcher& matcher, ChunkWork& work, ResultText& results) {
    const MatchMode mode = job_.unknown_words ? MatchMode::kUnknownWords : MatchMode::kPatterns;
    matcher.find(work.chunk.documents.texts, mode,
                 [&](std::span<const Match> matches, std::string&) {
                   if (job_.count) {
                     results.result_count += std::ssize(matches);
                     return;
                   }
                   writer_.append(work.chunk, matches, results);
                   sink_.submit_if_large(work, results);
                 });
  }

  void count_patterns(Matcher& matcher, ChunkWork& work) {
    std::vector<uint32_t> patterns;
    matcher.find(work.chunk.documents.texts, MatchMode::kPatterns,
                 [&](std::span<const Match> matches, std::string&) {
                   for (const Match& match : matches) patterns.push_back(match.pattern);
                 });
    const auto size_bytes = static_cast<int64_t>(std::span(patterns).size_bytes());
    work.submit(
        [this, found = std::move(patterns)](CommitContext&) {
          for (const uint32_t pattern : found) ++pattern_counts_[pattern];
        },
        size_bytes);
  }

  void append_documents(Matcher& matcher, const Chunk& chunk, ResultText& results) {
    std::vector<uint8_t> matched(chunk.documents.size());
    matcher.find(chunk.documents.texts, MatchMode::kPatterns,
                 [&](std::span<const Match> matches, std::string&) {
                   for (const Match& match : matches) matched[match.document] = 1;
                 });
    if (job_.count) {
      results.result_count = std::ranges::count(matched, 1);
    } else {
      document_writer_.append(chunk, matched, results);
    }
  }

  const MatchJob& job_;
  ResultSink& sink_;
  MatchWriter writer_;
  DocumentWriter document_writer_;
  std::vector<int64_t> pattern_counts_;
};

}  // namespace

MatchReport run_match(MatchJob job) {
  const Stopwatch stopwatch;
  validate_options(job);
  job.read_options.whole_lines = true;
  const Inputs inputs = job.find_files();
  ResultSink sink(job.output, inputs.get_paths_with(job.lexicon.path),
                  FileName(job.output).compression);
  const OpenedLexicon lexicon = open_lexicon(job.lexicon, job.options, true);
  ExecutionContext context(
      job.device_options,
      estimate_match_workload(estimate_text_bytes(inputs), lexicon.table.entries.size(),
                              job.options.substrings, job.device_options.throughput));
  MatchRun run(job, lexicon.table, sink);
  MatchSession session(context, lexicon.table, job.overlapping,
                       get_max_gpu_count(estimate_text_bytes(inputs)));

  SourceChain sources = job.open(inputs, false);
  session.run(sources, session.make_options("matching", job.progress),
              [&](Matcher& matcher, ChunkWork& work) { run.match_chunk(matcher, work); });
  sources.validate_not_empty();
  const int64_t results = run.finish();
  sink.get_file().commit();
  return {{sources.get_report(), context.describe_device(), stopwatch.get_seconds(),
           sink.get_escaped_cell_count()},
          lexicon.table.entries.size(),
          results,
          lexicon.rebuilt,
          get_lexicon_diagnostics(lexicon.table)};
}

MatchReport run_compile(const MatchJob& job) {
  OutputFile file(job.output, std::array{job.lexicon.path});
  if (!may_replace_tensor_file(job.output, "nnsim lexicon")) {
    throw InputError({job.output},
                     "the file exists and is not a compiled lexicon, so it is not replaced",
                     "Delete it, or specify another output.");
  }
  OpenedLexicon lexicon = apply_match_options(open_lexicon(job.lexicon, job.options).table,
                                              job.options, job.lexicon.path);
  write_compiled_lexicon(lexicon.table, make_sink(file));
  file.commit();
  return {.entry_count = lexicon.table.entries.size(),
          .diagnostics = get_lexicon_diagnostics(lexicon.table),
          .size_bytes = file.get_size_bytes()};
}

}  // namespace nnsim
