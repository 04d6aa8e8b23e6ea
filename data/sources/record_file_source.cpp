// The source of a file of line-based records: lines, a table, JSON Lines or sparse rows.
//
// Chunks are cut at a guessed record boundary, and are parsed speculatively and concurrently. Each
// chunk then checks, in input order, that its predecessor ended on a record boundary and left the
// parser's state unchanged. If not, the chunk is parsed again from the true state.
#include <fmt/format.h>

#include <mutex>

#include "data/formats/table_row.h"
#include "data/sequencer.h"
#include "data/sources/chunk_source.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Returns `bytes` up to its last line end, or all of it at the end of the file.
Lines get_complete_lines(std::string_view bytes, bool is_last) {
  return {is_last ? bytes : bytes.substr(0, bytes.rfind('\n') + 1), is_last};
}

class RecordFileSource final : public ChunkSource {
 public:
  explicit RecordFileSource(InputRun run)
      : options_(run.options),
        stream_(run.open(run.inputs.front(), options_.encoding)),
        name_(stream_.get_name()) {
    const std::string& path = run.inputs.front().path;
    if (auto codec = detect_line_ends(stream_, path, options_))
      stream_.push_codec(std::move(codec));
    open_parser(path);
    if (!parser_) return;
    snapshot_ = parser_->fork();
    const FileSchema& file_schema = parser_->get_file_schema();
    if (file_schema.is_table()) dialect_ = {file_schema.separator, file_schema.quoting, 0};
    file_offset_ = stream_.get_unread_offset();
  }

  ParseTask cut(int64_t size_bytes, Chunk& chunk) override {
    const std::optional<int64_t> begin = file_offset_;
    if (begin) {
      file_offset_ = find_range_end(*begin, size_bytes);
      chunk.file_bytes = *file_offset_ - *begin;
      chunk.is_last = file_offset_ == stream_.get_file_size();
    } else {
      take_buffered_lines(size_bytes, chunk);
    }
    const ChunkPosition position{
        .file_offset = begin,
        .is_file_end = chunk.is_last && (begin || (stream_.has_ended() && !stream_.get_error())),
        .has_successor = !chunk.is_last && (begin || stream_.peek().contains('\n'))};
    return [this, position, ticket = next_ticket_++](Chunk& out) {
      Sequencer::Section section(sequencer_, ticket);
      if (position.file_offset) read_range(*position.file_offset, out);
      parse_chunk(section, position, out);
    };
  }

 private:
  // An incomplete record of this size is not scanned again for every chunk.
  static constexpr size_t kLongCarryBytes = 1 << 20;

  struct ChunkPosition {
    std::optional<int64_t> file_offset;
    bool is_file_end;
    bool has_successor;  // true if the next chunk can be cut without waiting for a pipe
  };

  // Waits for a line end after skipped_bytes, and reads on up to size_bytes while input is
  // available. Returns the complete lines in the stream's buffer.
  Lines peek_lines(size_t skipped_bytes, size_t size_bytes, int timeout_ms = 0) {
    while (!stream_.peek().substr(skipped_bytes).contains('\n')) {
      skipped_bytes = stream_.peek().size();
      if (skipped_bytes > kMaxRecordBytes || !stream_.read_block()) break;
    }
    const std::string_view bytes = stream_.peek(0, size_bytes, timeout_ms);
    return get_complete_lines(bytes, stream_.has_ended() && !stream_.get_error());
  }

  // Leaves parser_ null if the file has no complete line. The sample does not depend on the chunk
  // size, so the detected format does not either.
  void open_parser(const std::string& path) {
    constexpr size_t kSampleBytes = 128 << 10;
    for (size_t tried_bytes = 0; !parser_;) {
      const Lines lines = peek_lines(tried_bytes, std::max(kSampleBytes, 2 * tried_bytes));
      if (lines.bytes.empty()) return;
      try {
        // If no more lines come, parsing will report the cause at its line.
        const bool is_stalled = lines.bytes.size() == tried_bytes;
        FormatDetection detection =
            detect_format(path, {lines.bytes, lines.is_last || is_stalled}, options_);
        if (!detection.parser && is_stalled) throw make_record_size_error();
        const std::string_view preamble = lines.bytes.substr(0, detection.preamble_bytes);
        if (!is_utf8(preamble)) throw make_encoding_error();
        parser_ = std::move(detection.parser);
        next_line_ += std::ranges::count(preamble, '\n');
        stream_.skip(preamble.size());
      } catch (const ParseError& error) {
        // An error in the stream explains whatever is wrong with the bytes that came out of it.
        throw stream_.get_error().value_or(error).locate({name_, 1});
      }
      tried_bytes = lines.bytes.size();
    }
  }

  // Returns how many bytes past a chunk's nominal end are examined for a record boundary.
  size_t get_lookahead_bytes() const { return dialect_ ? 32 << 10 : 2 << 10; }

  // `bytes` start anywhere in a record, and contain a line end.
  size_t guess_record_start(std::string_view bytes) const {
    return dialect_ ? guess_row_start(bytes, *dialect_) : get_first_line(bytes).size();
  }

  void take_buffered_lines(size_t size_bytes, Chunk& chunk) {
    // Waiting for a pipe that is delivering a long record gives this chunk a successor.
    const int timeout_ms = has_long_carry_ ? 100 : 0;
    const size_t lookahead_bytes = dialect_ ? get_lookahead_bytes() : 0;
    std::string_view lines = peek_lines(0, size_bytes + lookahead_bytes, timeout_ms).bytes;
    const size_t buffered_bytes = lines.size();
    if (buffered_bytes > size_bytes + lookahead_bytes)
      lines = lines.substr(0, size_bytes + guess_record_start(lines.substr(size_bytes)));
    chunk.is_last = lines.empty() || (stream_.has_ended() && lines.size() == buffered_bytes);
    chunk.file_bytes = stream_.take_progress_bytes();
    stream_.take(lines.size(), chunk.bytes);
  }

  // The range ends within a line only if that line is longer than kMaxRecordBytes.
  int64_t find_range_end(int64_t begin, int64_t size_bytes) {
    const int64_t file_size = stream_.get_file_size();
    int64_t offset = begin + size_bytes;
    for (int64_t probe_bytes = get_lookahead_bytes(); offset < file_size;
         probe_bytes = std::min<int64_t>(2 * probe_bytes, 256 << 10)) {
      if (offset - begin - size_bytes > kMaxRecordBytes) return offset;
      if (!stream_.read_at(offset, std::min(probe_bytes, file_size - offset), probe_))
        throw make_modification_error().locate({name_});
      if (probe_.contains('\n')) return offset + static_cast<int64_t>(guess_record_start(probe_));
      offset += std::ssize(probe_);
    }
    return file_size;
  }

  void read_range(int64_t begin, Chunk& chunk) const {
    if (!stream_.read_at(begin, chunk.file_bytes, chunk.bytes))
      throw make_modification_error().locate({name_});
  }

  void parse_chunk(Sequencer::Section& section, const ChunkPosition& position, Chunk& chunk) {
    const auto [file_offset, is_file_end, has_successor] = position;
    std::optional<Speculation> speculation;
    if (!section.is_ready()) speculation = speculate(is_file_end, chunk);
    section.enter();
    if (file_offset) stream_.add_to_checksum(*file_offset, chunk.bytes);
    chunk.first_document = document_count_;
    const int64_t first_line = next_line_;
    const bool is_confirmed =
        speculation && carry_.empty() &&
        speculation->parser->get_state_version() == parser_->get_state_version();
    if (is_confirmed) {
      parser_->join(*speculation->parser);
      next_line_ += speculation->line_count;
      set_carry(speculation->unparsed, chunk);
    } else if (parser_) {
      chunk.clear_records();
      // Waiting until a long quoted field has doubled keeps the scans of it linear in total.
      const size_t joined_bytes = carry_.size() + chunk.bytes.size();
      if (has_long_carry_ && has_successor &&
          joined_bytes <= std::min<size_t>(2 * scanned_carry_bytes_, kMaxRecordBytes)) {
        carry_ += chunk.bytes;
      } else {
        parse_in_order(is_file_end, chunk);
      }
    }
    document_count_ += chunk.report.document_count;
    unlabelled_count_ += chunk.report.unlabelled.count;
    try {
      if (carry_.size() > kMaxRecordBytes)
        throw make_record_size_error().locate({name_, next_line_});
      if (chunk.is_last) finish(is_file_end, chunk.report);
    } catch (const InputError&) {
      chunk.error = std::current_exception();
    }
    section.leave();
    if (is_confirmed) chunk.offset_lines(first_line);
  }

  struct Speculation {
    std::unique_ptr<RecordParser> parser;
    int64_t line_count = 0;
    std::string_view unparsed = {};
  };

  // Parses the chunk with line numbers from 0, as if it started on a record boundary. Returns
  // nothing if that fails or changes the parser's state, since both depend on the earlier chunks.
  std::optional<Speculation> speculate(bool is_file_end, Chunk& chunk) const {
    const std::shared_ptr<const RecordParser> snapshot = get_snapshot();
    Speculation speculation{snapshot->fork()};
    chunk.file_schema = {snapshot, &snapshot->get_file_schema()};
    try {
      speculation.unparsed =
          parse_records(*speculation.parser, is_file_end, speculation.line_count, chunk);
    } catch (const InputError&) {
      return {};
    }
    if (speculation.parser->get_state_version() != snapshot->get_state_version()) return {};
    return speculation;
  }

  void parse_in_order(bool is_file_end, Chunk& chunk) {
    if (!carry_.empty()) {
      carry_.reserve(carry_.size() + chunk.bytes.size() + kPaddingBytes);
      chunk.bytes = std::move(carry_ += chunk.bytes);
    }
    const auto publish_state = [&] {
      const std::lock_guard lock(snapshot_mutex_);
      if (snapshot_->get_state_version() != parser_->get_state_version())
        snapshot_ = parser_->fork();
      chunk.file_schema = {snapshot_, &snapshot_->get_file_schema()};
    };
    try {
      set_carry(parse_records(*parser_, is_file_end, next_line_, chunk), chunk);
    } catch (...) {
      publish_state();  // The documents before the error are still processed.
      throw;
    }
    publish_state();
  }

  // Advances `line` past the records, and returns the start of a record that the chunk does not
  // end.
  std::string_view parse_records(RecordParser& parser, bool is_file_end, int64_t& line,
                                 Chunk& chunk) const {
    Lines lines = get_complete_lines(chunk.bytes, is_file_end);
    const FileSchema& file_schema = parser.get_file_schema();
    const InputSchema* schema = (options_.schema ? options_.schema : file_schema.schema).get();
    if (schema != nullptr && schema->kind != InputSchema::kText) chunk.documents.schema = schema;
    const bool is_valid_text =
        (options_.any_bytes && file_schema.format == InputFormat::kLines) || is_utf8(lines.bytes);
    const bool has_fast_path = is_valid_text && !options_.labelled &&
                               chunk.documents.schema == nullptr &&
                               lines.bytes.size() <= kMaxRecordBytes;
    for (ParsedRecord parsed; !lines.bytes.empty();) {
      if (has_fast_path) {
        parser.parse_plain_records(lines, line, chunk);
        const int64_t added_count = std::ssize(chunk.records) - chunk.report.document_count;
        line += added_count;
        chunk.report.document_count += added_count;
        if (lines.bytes.empty()) break;
      }
      parsed.reset(line);
      std::optional<ParseError> error;
      try {
        parser.parse(lines, chunk.arena, parsed);
      } catch (const ParseError& thrown) {
        error = thrown;
      }
      if (parsed.kind == ParsedRecord::kIncomplete) break;
      const std::string_view raw = parsed.record.raw;
      if (raw.size() > kMaxRecordBytes) throw make_record_size_error().locate({name_, line});
      if (!is_valid_text && !is_utf8(raw)) {
        error = make_encoding_error();
        parsed.record.id = {};
      }
      if (error) {
        chunk.add_bad(options_, name_, parsed.record, *error);
      } else {
        chunk.add(options_, name_, parsed);
      }
      // Only a table's record can span several lines.
      line += dialect_ ? count_line_ends(raw) : 1;
      lines.bytes.remove_prefix(raw.size());
    }
    return std::string_view(chunk.bytes).substr(lines.bytes.data() - chunk.bytes.data());
  }

  static int64_t count_line_ends(std::string_view bytes) {
    int64_t count = 0;
    for (size_t offset = 0; (offset = bytes.find('\n', offset) + 1) != 0;) ++count;
    return count;
  }

  // is_file_end is false if the stream failed, or if its next line is too long.
  void finish(bool is_file_end, ReadReport& report) const {
    if (stream_.is_file_modified()) throw make_modification_error().locate({name_});
    if (!is_file_end) {
      ParseError error = stream_.get_error().value_or(make_record_size_error());
      if (stream_.get_error() && error.is_position_known && next_line_ > 1)
        error.cause += fmt::format("; the last valid record ends on line {}", next_line_ - 1);
      throw error.locate({name_, next_line_});
    }
    if (!parser_) return report.empty_files.add(name_, 0);
    parser_->finish();
    if (document_count_ == 0 && unlabelled_count_ > 0)
      throw InputError({name_}, "no line has a label", parser_->get_label_hint());
    report.file_schemas.push_back(parser_->get_file_schema());
  }

  // `unparsed` is the end of the chunk's bytes.
  void set_carry(std::string_view unparsed, Chunk& chunk) {
    if (!unparsed.empty() && unparsed.size() == chunk.bytes.size()) {
      carry_ = std::exchange(chunk.bytes, {});
    } else {
      carry_ = unparsed;
    }
    scanned_carry_bytes_ = carry_.size();
    has_long_carry_ = carry_.size() > kLongCarryBytes;
  }

  std::shared_ptr<const RecordParser> get_snapshot() const {
    const std::lock_guard lock(snapshot_mutex_);
    return snapshot_;
  }

  const ReadOptions options_;
  InputStream stream_;
  const std::string name_;
  std::optional<Dialect> dialect_;  // set if the file is a table

  // The state of cut().
  std::optional<int64_t> file_offset_;  // set if chunks are byte ranges that their tasks read
  std::string probe_;
  uint32_t next_ticket_ = 0;

  // The state of the ordered sections.
  Sequencer sequencer_;
  std::unique_ptr<RecordParser> parser_;
  std::string carry_;  // the start of a record that continues in the next chunk
  size_t scanned_carry_bytes_ = 0;
  int64_t next_line_ = 1;
  int64_t document_count_ = 0;
  int64_t unlabelled_count_ = 0;

  // Copies of that state for the other threads.
  std::atomic<bool> has_long_carry_ = false;
  mutable std::mutex snapshot_mutex_;
  std::shared_ptr<const RecordParser> snapshot_;
};

}  // namespace

std::unique_ptr<ChunkSource> make_record_file_source(InputRun run) {
  return std::make_unique<RecordFileSource>(std::move(run));
}

}  // namespace nnsim
