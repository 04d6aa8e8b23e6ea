#pragma once

#include "data/sources/chunk_source.h"

namespace nnsim {

// A job's inputs as a sequence of sources, with the report on all that has been read from them.
class SourceChain {
 public:
  SourceChain(Inputs inputs, ReadOptions options);

  size_t get_source_count() const { return source_starts_.size() - 1; }
  const Input& get_first_input(size_t source) const {
    return inputs_.files[source_starts_[source]];
  }
  bool is_stream(size_t source) const { return get_first_input(source).is_stream(); }
  bool is_one_record_file() const {
    return inputs_.files.size() == 1 && !inputs_.files[0].is_document &&
           !inputs_.files[0].mail_format;
  }
  // Detects the format of the source's first input, and opens it. Once the input schema is known,
  // different sources may be opened concurrently.
  std::unique_ptr<ChunkSource> open_source(size_t source);
  // `checksum` will receive the bytes of the source's one file. Call this before open_source.
  void set_checksum(size_t source, Checksum* checksum) {
    inputs_.files[source_starts_[source]].checksum = checksum;
  }
  // Unless a model has set the input schema, the first document sets it for all later sources.
  void set_schema_from(const FileSchema& first_document_schema);
  // Reports are added in input order.
  void add_report(const ReadReport& report) { report_.add(report); }
  // Makes the sources stop waiting for pipes.
  void request_stop() { stop_source_.request_stop(); }

  // Throws InputError if labelled inputs had no documents. Call it after the last report.
  void validate_has_documents() const;
  // Throws InputError if all inputs were empty files. An empty pipe is valid input for a filter.
  void validate_not_empty() const;

  // Returns a description of the inputs, for messages.
  std::string get_name() const;
  // Returns file_bytes as a fraction of the inputs' size, or a negative number if that is unknown.
  double get_fraction(int64_t file_bytes) const;
  // Returns -1 if an input is a pipe.
  int64_t get_size_bytes() const { return total_bytes_; }
  const ReadReport& get_report() const { return report_; }
  const ReadOptions& get_options() const { return options_; }

 private:
  Inputs inputs_;
  ReadOptions options_;
  std::vector<size_t> source_starts_;  // the index of each source's first input, and the end
  int64_t total_bytes_;
  std::stop_source stop_source_;
  ReadReport report_;
};

}  // namespace nnsim
