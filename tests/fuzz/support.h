// What the fuzz targets share. Each runs in a directory that has its corpus as NAME-corpus.
#pragma once

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include "common/base/checksum.h"

namespace nnsim::test {

// Each target defines these two.
void write_seeds();
void check_input(std::string_view bytes);

inline void require(bool condition) {
  if (!condition) std::abort();
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << bytes;
}

// Repairs the checksum of a tensor file, so that mutations reach the validation behind it.
inline std::string repair_checksum(std::string_view file) {
  constexpr size_t kChecksumBytes = sizeof(uint64_t);
  std::string bytes(file);
  if (bytes.size() > 2 * kChecksumBytes && bytes[kChecksumBytes] == '{') {
    const size_t size = bytes.size() - kChecksumBytes;
    const uint64_t checksum = compute_checksum(std::as_bytes(std::span(bytes).first(size)));
    std::memcpy(&bytes[size], &checksum, kChecksumBytes);
  }
  return bytes;
}

}  // namespace nnsim::test
