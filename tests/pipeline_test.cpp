// The chunk pipeline gives the results of one thread at any worker count and chunk size.
#include <fcntl.h>
#include <sys/stat.h>

#include <ranges>
#include <set>
#include <thread>

#include "jobs/pipeline/result_sink.h"
#include "tests/support/random_inputs.h"
#include "tests/support/scratch.h"

namespace nnsim::test::pipeline {
namespace {

using namespace std::chrono_literals;

// More than the first block, so that the rest of a plain file is read as byte ranges.
constexpr size_t kFileBytes = 300 << 10;

struct Shape {
  int worker_count;
  int64_t chunk_bytes;
};
constexpr Shape kShapes[] = {{1, 128 << 10}, {1, 150}, {2, 4096}, {3, 40}, {7, 700}, {7, 20000}};

std::string compress(Compression compression, const std::string& bytes) {
  return compression == Compression::kNone ? bytes
                                           : convert_all(*make_compressor(compression), bytes);
}

SourceChain open_chain(const std::vector<std::string>& paths, const ReadOptions& options = {}) {
  return {find_inputs(paths, options), options};
}

std::vector<ExpectedDocument> list_documents(const Chunk& chunk) {
  const Documents& documents = chunk.documents;
  std::vector<ExpectedDocument> listed;
  for (int64_t i = 0; i < documents.size(); ++i) {
    std::string content(documents.schema == nullptr ? documents.texts[i] : "");
    if (documents.schema != nullptr) {
      const std::string_view row = documents.numeric_rows[i];
      const auto* words = reinterpret_cast<const uint32_t*>(row.data());
      for (size_t j = 0; j < (documents.schema->is_uint8 ? row.size() : row.size() / 4); ++j) {
        const bool is_index = documents.schema->kind == InputSchema::kSparse && j % 2 == 0;
        content += fmt::format("{} ", documents.schema->is_uint8 ? static_cast<float>(row[j])
                                      : is_index                 ? static_cast<float>(words[j])
                                                                 : std::bit_cast<float>(words[j]));
      }
    }
    listed.push_back(
        {chunk.records[i].line, content, std::string(documents.labels[documents.label_starts[i]])});
  }
  return listed;
}

struct Outcome {
  std::vector<ExpectedDocument> documents;
  std::string error;
  ReadReport report;
};

Outcome read_labelled(const std::vector<std::string>& paths, ReadOptions options, Shape shape) {
  options.labelled = true;
  SourceChain sources = open_chain(paths, options);
  Outcome outcome;
  try {
    run_pipeline(sources, {shape.worker_count, shape.chunk_bytes}, [&](ChunkWork& work) {
      work.submit(
          [&, documents = list_documents(work.chunk)](CommitContext& context) {
            if (context.first_document == std::ssize(outcome.documents))
              outcome.documents.append_range(documents);
          },
          0);
    });
  } catch (const InputError& error) {
    outcome.error = error.what();
  }
  outcome.report = sources.get_report();
  return outcome;
}

// Parses several chunks at once, the last one first, so that nearly all are parsed speculatively.
std::vector<ExpectedDocument> read_speculatively(const std::string& path, ReadOptions options,
                                                 int64_t chunk_bytes) {
  options.labelled = true;
  SourceChain sources = open_chain({path}, options);
  const std::unique_ptr<ChunkSource> source = sources.open_source(0);
  std::vector<ExpectedDocument> documents;
  for (bool is_last = false; !is_last;) {
    std::array<Chunk, 6> chunks;
    std::vector<ChunkSource::ParseTask> tasks;
    while (tasks.size() < chunks.size() && !is_last) {
      Chunk& chunk = chunks[tasks.size()];
      tasks.push_back(source->cut(chunk_bytes, chunk));
      is_last = chunk.is_last;
    }
    {
      std::vector<std::jthread> threads;
      for (size_t index = tasks.size(); index-- > 0; std::this_thread::sleep_for(100us))
        threads.emplace_back([&, index] { tasks[index](chunks[index]); });
    }
    for (const Chunk& chunk : chunks) documents.append_range(list_documents(chunk));
  }
  return documents;
}

struct Format {
  std::string name;
  std::function<RandomInput(InputGenerator&)> generate;
  std::optional<Quoting> quoting = {};
};

const Format kFormats[] = {
    {"a.txt", [](auto& generator) { return generator.generate_lines(kFileBytes); }},
    {"a.csv", [](auto& generator) { return generator.generate_table(kFileBytes, ',', '"'); }},
    {"a.tsv", [](auto& generator) { return generator.generate_table(kFileBytes, '\t', '"'); },
     Quoting::kStandard},
    {"spark.csv", [](auto& generator) { return generator.generate_table(kFileBytes, ',', '\\'); },
     Quoting::kBackslash},
    {"a.jsonl", [](auto& generator) { return generator.generate_json_lines(kFileBytes); }},
    {"numbers.csv",
     [](auto& generator) { return generator.generate_number_table(kFileBytes / 2); }},
    {"a.svm", [](auto& generator) { return generator.generate_sparse_rows(kFileBytes / 2); }},
    {"work.mbox", [](auto& generator) { return generator.generate_mbox(kFileBytes, "work"); }}};

TEST_CASE("every record format gives its documents, lines and bad records [pipeline]") {
  const Scratch scratch;
  uint32_t seed = 0;
  for (const Format& format : kFormats) {
    for (const Compression compression : {Compression::kNone, Compression::kGzip}) {
      InputGenerator generator(++seed, 300);
      const RandomInput input = format.generate(generator);
      const std::string name = format.name + std::string(get_extension(compression));
      scratch.write(name, compress(compression, input.bytes));
      const ReadOptions skipping{.quoting = format.quoting, .skip_bad = true};
      INFO(name);
      CHECK(read_speculatively(scratch / name, skipping, 1500) == input.documents);
      for (const Shape shape : kShapes) {
        INFO(shape.worker_count, " workers, chunks of ", shape.chunk_bytes);
        const Outcome skipped = read_labelled({scratch / name}, skipping, shape);
        CHECK(skipped.error == "");
        CHECK(skipped.documents == input.documents);
        CHECK(skipped.report.bad.count == std::ssize(input.bad_lines));
        CHECK(std::ranges::equal(skipped.report.bad.locations,
                                 input.bad_lines | std::views::take(5), {}, &Location::line));
        if (input.bad_lines.empty()) continue;

        const Outcome stopped = read_labelled({scratch / name}, {.quoting = format.quoting}, shape);
        CHECK(
            stopped.error.starts_with(fmt::format("{}:{}: ", scratch / name, input.bad_lines[0])));
        CHECK(std::ranges::equal(stopped.documents,
                                 input.documents | std::views::take_while([&](auto& document) {
                                   return document.line < input.bad_lines[0];
                                 })));
      }
    }
  }
}

TEST_CASE("a quoted cell that spans many chunks is one document [pipeline]") {
  const Scratch scratch;
  std::string text;
  while (text.size() < 3 << 20) text += "looks like,a row\n";
  const std::string table = "text,label\nfirst,a\n\"" + text + "\",b\nlast,c\n";
  const std::vector<ExpectedDocument> expected = {
      {2, "first", "a"}, {3, text, "b"}, {4 + std::ranges::count(text, '\n'), "last", "c"}};
  for (const Compression compression : {Compression::kNone, Compression::kZstd}) {
    scratch.write("a.csv", compress(compression, table));
    for (const Shape shape : {kShapes[0], kShapes[5]})
      CHECK((read_labelled({scratch / "a.csv"}, {}, shape).documents == expected));
  }
}

TEST_CASE("random bytes give the documents and the error of one thread [pipeline]") {
  const Scratch scratch;
  for (uint32_t seed = 0; seed < 3 * std::size(kFormats); ++seed) {
    const Format& format = kFormats[seed % std::size(kFormats)];
    InputGenerator generator(100 + seed, 0);
    std::string bytes = format.generate(generator).bytes;
    const bool is_compressed = seed / std::size(kFormats) == 2;
    if (is_compressed)
      bytes = compress(seed % 2 == 0 ? Compression::kGzip : Compression::kZstd, bytes);
    const int size = static_cast<int>(bytes.size());
    for (int count = is_compressed ? 1 : 60; count > 0; --count)
      bytes[size / 2 + generator.draw(size / 2)] = "\"\n,\t\\\xFF"[generator.draw(6)];
    scratch.write(format.name, bytes);
    const ReadOptions options{.quoting = seed % 2 == 0 ? std::nullopt : format.quoting,
                              .skip_bad = true};
    const Outcome expected = read_labelled({scratch / format.name}, options, kShapes[0]);
    for (const Shape shape : kShapes) {
      INFO(format.name, ", seed ", seed, ", ", shape.worker_count, " workers, chunks of ",
           shape.chunk_bytes);
      const Outcome actual = read_labelled({scratch / format.name}, options, shape);
      CHECK(actual.error == expected.error);
      CHECK(actual.documents == expected.documents);
      CHECK(actual.report.bad.count == expected.report.bad.count);
    }
  }
}

TEST_CASE("files of one document or message each, and IDX items, keep their order [pipeline]") {
  const Scratch scratch;
  InputGenerator generator(1, 0);
  std::vector<ExpectedDocument> texts;
  std::vector<ExpectedDocument> messages;
  std::vector<ExpectedDocument> items;
  std::string images("\0\0\x08\x02\0\0\0\x64\0\0\0\x02", 12);
  std::string labels("\0\0\x08\x01\0\0\0\x64", 8);
  for (int i = 0; i < 100; ++i) {
    const std::string label = i < 50 ? "a" : "b";
    const std::string text = generator.generate_text({"word", " "});
    scratch.write(fmt::format("texts/{}/{:03}.txt", label, i), text);
    texts.push_back({0, text, label});
    scratch.write(fmt::format("mail/{}/cur/{:03}", label, i), "From: a@b\nSubject: hi\n\n" + text);
    messages.push_back({0, "hi\na@b\n" + text + '\n', label});
    images += {static_cast<char>(i), 7};
    labels += static_cast<char>(i % 3);
    items.push_back({i + 1, fmt::format("{} 7 ", i), std::to_string(i % 3)});
  }
  scratch.write("a-images-idx3", images);
  scratch.write("a-labels-idx1", labels);
  for (const Shape shape : kShapes) {
    CHECK(read_labelled({scratch / "texts"}, {}, shape).documents == texts);
    CHECK(read_labelled({scratch / "mail"}, {}, shape).documents == messages);
    CHECK(read_labelled({scratch / "a-images-idx3"}, {}, shape).documents == items);
  }
}

// Writes each document's number and text.
void write_numbered(SourceChain sources, const std::string& path, Compression compression,
                    Shape shape) {
  ResultSink sink(path, {}, compression);
  run_pipeline(sources, {shape.worker_count, shape.chunk_bytes}, [&](ChunkWork& work) {
    ResultText results{work.first_document};
    for (int64_t i = 0; i < work.chunk.documents.size(); ++i) {
      results.append_document_number(i);
      results.text.append(work.chunk.documents.texts[i]) += '\n';
    }
    sink.submit(work, results);
  });
  sink.get_file().commit();
}

TEST_CASE("shards are numbered in order, and compress to the same bytes at any shape [pipeline]") {
  const Scratch scratch;
  InputGenerator generator(2, 0);
  std::string expected;
  int64_t number = 0;
  for (int shard = 0; shard < 20; ++shard) {
    const RandomInput input =
        generator.generate_lines(shard % 5 == 0 ? 0 : generator.draw(kFileBytes));
    scratch.write(fmt::format("in/{:02}", shard),
                  compress(static_cast<Compression>(shard % 3), input.bytes));
    for (const ExpectedDocument& document : input.documents)
      expected += fmt::format("{}{}\n", ++number, document.content);
  }
  REQUIRE(expected.size() > 2 << 20);
  for (const Compression compression :
       {Compression::kNone, Compression::kGzip, Compression::kZstd}) {
    std::set<std::string> outputs;
    for (const Shape shape : kShapes) {
      write_numbered(open_chain({scratch / "in"}), scratch / "out", compression, shape);
      outputs.insert(scratch.read("out"));
    }
    CHECK(outputs.size() == 1);
    CHECK((InputStream(scratch / "out", "").peek_all(SIZE_MAX - 1) == expected));
  }
}

TEST_CASE("later shards are processed while the first waits, within a memory bound [pipeline]") {
  constexpr int kWorkerCount = 3;
  constexpr int64_t kResultBytes = 1 << 20;
  const Scratch scratch;
  for (int shard = 0; shard < 4; ++shard)
    scratch.write(fmt::format("in/{}.gz", shard),
                  compress(Compression::kGzip, std::string(shard == 0 ? 4 : 400, '\n')));
  SourceChain sources = open_chain({scratch / "in"});
  std::atomic<int64_t> queued_count = 0;
  int64_t peak_count = 0;
  run_pipeline(sources, {kWorkerCount, 1}, [&](ChunkWork& work) {
    if (work.source == 0 && work.chunk.is_last) {
      // Waits until the other workers have started, and then until they have stopped.
      for (int64_t previous = 0; previous < 10 || previous != queued_count;
           std::this_thread::sleep_for(50ms))
        previous = queued_count;
      peak_count = queued_count;
    }
    work.submit([&](CommitContext&) { --queued_count; }, kResultBytes);
    ++queued_count;
  });
  CHECK(peak_count * kResultBytes <= kWorkerCount * ((16 << 20) + kResultBytes));
  CHECK(sources.get_report().document_count == 1204);
}

TEST_CASE("the first error in input order is thrown, though a later one occurs first [pipeline]") {
  const Scratch scratch;
  for (int shard = 0; shard < 4; ++shard) scratch.write(fmt::format("in/{}", shard), "a\nb\nc\n");
  const SourceHooks hooks{[](size_t) { return true; }, [](size_t, int64_t, auto) {}};
  for (const SourceHooks* source_hooks : {&hooks, static_cast<const SourceHooks*>(nullptr)}) {
    SourceChain sources = open_chain({scratch / "in"});
    const auto fail_late = [](ChunkWork& work) {
      if (work.source == 1) std::this_thread::sleep_for(20ms);
      if (work.source > 0) throw std::runtime_error(std::to_string(work.source));
    };
    CHECK_THROWS_WITH(
        run_pipeline(sources, {.worker_count = 4, .source_hooks = source_hooks}, fail_late), "1");
  }
}

TEST_CASE(
    "one worker starts no thread, and progress is reported on the calling thread [pipeline]") {
  const Scratch scratch;
  scratch.write("in", std::string(2000, '\n'));
  const std::thread::id caller = std::this_thread::get_id();
  for (const int worker_count : {1, 3}) {
    std::atomic<int> foreign_chunk_count = 0;
    int call_count = 0;
    const ProgressCallback progress = [&](auto, double, int64_t) {
      REQUIRE(std::this_thread::get_id() == caller);
      if (++call_count == 20) throw std::runtime_error("interrupted");
    };
    SourceChain sources = open_chain({scratch / "in"});
    const auto process = [&](ChunkWork&) {
      foreign_chunk_count += std::this_thread::get_id() != caller ? 1 : 0;
      std::this_thread::sleep_for(1ms);
    };
    CHECK_THROWS_WITH(run_pipeline(sources, {worker_count, 1, "", &progress}, process),
                      "interrupted");
    CHECK((foreign_chunk_count > 0) == (worker_count > 1));
  }
}

TEST_CASE(
    "a pipe's records are committed as they arrive, and an open pipe does not delay an error "
    "[pipeline]") {
  const Scratch scratch;
  REQUIRE(mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  for (const int worker_count : {1, 3}) {
    const FileDescriptor pipe(open((scratch / "pipe").c_str(), O_RDWR));
    const auto send = [&](std::string_view bytes) {
      return write(pipe.get(), bytes.data(), bytes.size());
    };
    send("text,id\nfirst,1\n");
    SourceChain sources = open_chain({scratch / "pipe"});
    // Each record is sent only when the one before it has been committed.
    const auto answer = [&](ChunkWork& work) {
      work.submit(
          [&](CommitContext& context) {
            send(context.first_document < 20 ? "\"two\nlines\",2\n" : "a,bad,row\n");
          },
          0);
    };
    CHECK_THROWS_WITH(run_pipeline(sources, {worker_count}, answer),
                      doctest::Contains("pipe:43: "));
  }
}

TEST_CASE("a file that changes while it is read is an error [pipeline]") {
  const Scratch scratch;
  InputGenerator generator(3, 0);
  const std::string lines = generator.generate_lines(8 * kFileBytes).bytes;
  for (const Compression compression : {Compression::kNone, Compression::kZstd}) {
    const std::string bytes = compress(compression, lines);
    for (const std::string& replacement : {std::string(), bytes, bytes + bytes}) {
      scratch.write("in", bytes);
      std::filesystem::last_write_time(scratch / "in",
                                       std::filesystem::file_time_type::clock::now() - 1h);
      SourceChain sources = open_chain({scratch / "in"});
      const auto rewrite = [&](ChunkWork& work) {
        if (work.first_document == 0) scratch.write("in", replacement);
      };
      CHECK_THROWS_WITH(run_pipeline(sources, {}, rewrite),
                        doctest::Contains("changed while it was being read"));
    }
  }
}

TEST_CASE("an input's checksum covers its stored bytes once [pipeline]") {
  const Scratch scratch;
  InputGenerator generator(4, 0);
  for (const Compression compression : {Compression::kNone, Compression::kGzip}) {
    const std::string bytes =
        compress(compression, generator.generate_table(kFileBytes, ',', '"').bytes);
    scratch.write("in.csv", bytes);
    for (const Shape shape : kShapes) {
      Checksum checksum;
      Inputs inputs = find_inputs(std::array{scratch / "in.csv"}, {});
      inputs.files[0].checksum = &checksum;
      SourceChain sources(inputs, {});
      run_pipeline(sources, {shape.worker_count, shape.chunk_bytes}, [](ChunkWork&) {});
      CHECK(checksum.get_digest() == compute_checksum(std::as_bytes(std::span(bytes))));
    }
  }
}

}  // namespace
}  // namespace nnsim::test::pipeline
