#pragma once

#include "common/base/thread_pool.h"
#include "common/ops/tokenise.h"

namespace nnsim {

// Calls task(begin, end, worker) on ranges of documents that have about range_bytes of text. No
// document is empty, since each includes its separator.
template <class Task>
void for_each_text_range(ThreadPool& pool, TextView host_text, int64_t range_bytes,
                         const Task& task) {
  pool.run_ranges(host_text.get_document_bytes(), range_bytes,
                  [&](int64_t begin_byte, int64_t end_byte, int worker) {
                    const int64_t begin = host_text.count_documents_within(begin_byte);
                    const int64_t end = host_text.count_documents_within(end_byte);
                    if (begin < end) task(begin, end, worker);
                  });
}

}  // namespace nnsim
