#pragma once

#include "data/sources/source_chain.h"

namespace nnsim {

// Reads the chunks of a SourceChain one after another, on the calling thread.
class Reader final : public DocumentSource {
 public:
  explicit Reader(SourceChain sources) : chain_(std::move(sources)) {}

  // Throws an error only after it has returned all documents that precede the error.
  bool read_batch(int64_t size_bytes, Documents& documents) override;
  double get_fraction_read() const override { return chain_.get_fraction(read_bytes_); }
  std::string get_name() const override { return chain_.get_name(); }

  // Returns the records of the documents from the last read_batch.
  const RecordBatch& get_batch() const { return chunk_; }
  const ReadReport& get_report() const { return chain_.get_report(); }

 private:
  SourceChain chain_;
  size_t next_source_ = 0;
  int64_t read_bytes_ = 0;
  std::unique_ptr<ChunkSource> source_;
  Chunk chunk_;
};

}  // namespace nnsim
