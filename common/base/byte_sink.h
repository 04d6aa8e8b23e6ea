#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace nnsim {

// Receives a file's bytes in consecutive chunks.
using ByteSink = std::function<void(std::span<const std::byte>)>;

}  // namespace nnsim
