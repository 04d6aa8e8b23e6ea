#pragma once

#include <cub/storage.h>

#include <algorithm>
#include <numeric>

namespace cub {

template <class T>
struct DoubleBuffer {
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
  T* Alternate() { return d_buffers[1 - selector]; }

  T* d_buffers[2];
  int selector = 0;
};

// The result lands in either buffer, by the number of passes, and the other is overwritten.
struct DeviceRadixSort {
  template <class Key, class Value>
  static cudaError_t SortPairs(void* storage, size_t& size_bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, int items, int begin_bit, int end_bit,
                               cudaStream_t stream) {
    constexpr int kBits = 8 * sizeof(Key);
    if (begin_bit < 0 || end_bit <= begin_bit || end_bit > kBits) return cudaErrorInvalidValue;
    const int flip = storage == nullptr ? 0 : (end_bit - begin_bit + 7) / 8 % 2;
    const cudaError_t status = run_with_storage(storage, size_bytes, items, stream, [=]() mutable {
      std::vector<int> order(items);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](int i) {
        return keys.Current()[i] << (kBits - end_bit) >> (kBits - end_bit + begin_bit);
      });
      permute(keys, order, flip);
      if (values.Current() != nullptr) permute(values, order, flip);
    });
    keys.selector ^= flip;
    values.selector ^= flip;
    return status;
  }

  template <class Key>
  static cudaError_t SortKeys(void* storage, size_t& size_bytes, DoubleBuffer<Key>& keys, int items,
                              int begin_bit, int end_bit, cudaStream_t stream) {
    DoubleBuffer<char> none(nullptr, nullptr);
    return SortPairs(storage, size_bytes, keys, none, items, begin_bit, end_bit, stream);
  }

 private:
  template <class T>
  static void permute(DoubleBuffer<T> both, const std::vector<int>& order, int flip) {
    const std::vector<T> before(both.Current(), both.Current() + order.size());
    both.selector ^= flip;
    for (size_t i = 0; i < order.size(); ++i) both.Current()[i] = before[order[i]];
    std::memset(both.Alternate(), 0xFF, order.size() * sizeof(T));
  }
};

}  // namespace cub
