#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace nnsim {

// Called frequently, by one thread at a time, with a stage's completed fraction (negative if
// unknown) and the number of documents that it has processed.
using ProgressCallback =
    std::function<void(std::string_view stage, double fraction, int64_t document_count)>;

inline void ignore_progress(std::string_view /*stage*/, double /*fraction*/,
                            int64_t /*document_count*/) {}

}  // namespace nnsim
