#pragma once

#include <algorithm>
#include <array>
#include <bit>

namespace nnsim {

template <class T>
T read_big_endian(const char* bytes) {
  std::array<char, sizeof(T)> reversed{};
  std::reverse_copy(bytes, bytes + sizeof(T), reversed.begin());
  return std::bit_cast<T>(reversed);
}

}  // namespace nnsim
