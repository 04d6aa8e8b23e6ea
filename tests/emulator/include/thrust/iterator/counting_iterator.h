#pragma once

#include <cstdint>

namespace thrust {

template <class T>
struct counting_iterator {
  explicit counting_iterator(T start) : first(start) {}
  T operator[](int64_t offset) const { return first + offset; }

  T first;
};

}  // namespace thrust
