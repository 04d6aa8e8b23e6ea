#include "data/reader.h"

namespace nnsim {

bool Reader::read_batch(int64_t size_bytes, Documents& documents) {
  do {
    if (chunk_.error) std::rethrow_exception(chunk_.error);
    if (!source_ || chunk_.is_last) {
      if (next_source_ == chain_.get_source_count()) {
        chain_.validate_has_documents();
        return false;
      }
      source_ = chain_.open_source(next_source_++);
    }
    chunk_.clear();
    try {
      source_->cut(size_bytes, chunk_)(chunk_);
    } catch (const InputError&) {
      chunk_.error = std::current_exception();
    }
    chain_.add_report(chunk_.report);
    read_bytes_ += chunk_.file_bytes;
  } while (chunk_.records.empty());
  chain_.set_schema_from(*chunk_.file_schema);
  std::swap(documents, chunk_.documents);
  return true;
}

}  // namespace nnsim
