// What a device does to find terms in text.
#pragma once

#include <vector>

#include "common/ops/match.h"

namespace nnsim {

// Texts are on the host, and shorter than 2^31 bytes.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // How much text makes a good block.
  virtual int64_t get_batch_bytes() const = 0;
  // Null if each worker of the pool scans its own text, side by side. Otherwise one thread scans a
  // whole block, as worker 0, and this is the host's memory that the device reads fastest.
  virtual Memory* get_pinned_memory() = 0;

  // Replaces `hits`, by rising begin and then end.
  virtual void find(FoldedView text, int worker, std::vector<Hit>& hits) = 0;
  // The entries of those hits.
  virtual int64_t count(FoldedView text, int worker) = 0;
  // The same, of a text in the backend's memory.
  virtual int64_t count_resident(FoldedView text) = 0;
};

}  // namespace nnsim
