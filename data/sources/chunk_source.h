// The document sources, one for each input format. A source cuts its input into chunks serially,
// and the chunks can then be parsed concurrently.
#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "data/bytes/input_stream.h"
#include "data/formats/parser.h"
#include "data/inputs.h"
#include "data/read_report.h"

namespace nnsim {

// What remains of a chunk once its documents have been processed.
struct ChunkSummary {
  ReadReport report;
  std::exception_ptr error;  // follows the chunk's documents, and ends the source
  bool is_last = false;      // true if the source has no more chunks
  int64_t file_bytes = 0;    // how far the chunk advances in the input files, for progress
};

// Consecutive records of one source, with the storage that their views point into.
struct Chunk : RecordBatch, ChunkSummary {
  // Empties the chunk, and keeps its allocations.
  void clear();
  // Discards only the results of parsing.
  void clear_records();
  // Adds line_count to the line numbers in the records and the report.
  void offset_lines(int64_t line_count);
  // Returns an estimate of the memory that the chunk holds.
  int64_t get_size_bytes() const;
  // Adds `parsed` as a document, or counts it in the report as skipped.
  void add(const ReadOptions& options, const std::string& path, const ParsedRecord& parsed);
  // Counts a record that failed to parse, and adds an empty document unless options.labelled.
  // Throws InputError unless options.skip_bad.
  void add_bad(const ReadOptions& options, const std::string& path, const Record& record,
               const ParseError& cause);
  int64_t first_document = 0;  // the source's documents before the chunk, unless labels are read
  std::string bytes;
  Arena arena;
};

class ChunkSource {
 public:
  using ParseTask = std::move_only_function<void(Chunk&)>;

  virtual ~ChunkSource() = default;

  // Claims about size_bytes of input for the empty `chunk`, or as much as a pipe has delivered, and
  // returns the task that parses it. The chunk may turn out to have no documents. Calls must not
  // overlap. Each task must be run, and may wait for the tasks of earlier chunks.
  virtual ParseTask cut(int64_t size_bytes, Chunk& chunk) = 0;
};

// Consecutive inputs of one kind. `stream` is that of the first, if it had to be opened to detect
// the kind. The inputs must outlive their source.
struct InputRun {
  std::span<const Input> inputs;
  ReadOptions options;
  std::stop_token stop_token;
  std::optional<InputStream> stream = {};

  InputStream open(const Input& input, const std::string& encoding);
  // Returns the schema of documents that are whole files or messages, and so have ids. Throws
  // InputError if the job reads another kind of input.
  std::shared_ptr<const FileSchema> make_file_schema(
      InputFormat format, std::shared_ptr<const InputSchema> schema = {}) const;
};

// Lines, tables, JSON Lines or sparse rows.
std::unique_ptr<ChunkSource> make_record_file_source(InputRun run);
std::unique_ptr<ChunkSource> make_document_file_source(InputRun run);
// A new model's image size is inferred from a sample of the images among `sampled_inputs`.
std::unique_ptr<ChunkSource> make_image_source(InputRun run, std::span<const Input> sampled_inputs);
std::unique_ptr<ChunkSource> make_idx_source(InputRun run);
std::unique_ptr<ChunkSource> make_in_memory_source(const InputRun& run);
// Files of one message each, and directories of such files.
std::unique_ptr<ChunkSource> make_message_file_source(InputRun run);
std::unique_ptr<ChunkSource> make_mbox_source(InputRun run);

// This many leading bytes identify an IDX file or an image.
constexpr size_t kMagicBytes = 4;
bool starts_as_idx(std::string_view bytes);

// A file or message counts as at least this many bytes of a chunk, which bounds their number.
constexpr int64_t kMinFileBytes = 512;

}  // namespace nnsim
