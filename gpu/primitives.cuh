// CUB's selection, scan and sort, on arrays of fewer than 2^31 elements.
#pragma once

#include <thrust/iterator/counting_iterator.h>

#include <bit>
#include <climits>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "common/base/error.h"
#include "gpu/stream.cuh"

namespace nnsim::gpu {

inline int count_bits(int64_t max_value) {
  return max(1, static_cast<int>(std::bit_width(static_cast<uint64_t>(max_value))));
}

inline int to_item_count(int64_t count) {
  if (count >= INT_MAX) {
    throw Error("one document or batch is too large for the GPU (2^31)",
                "Run the job with --device cpu.");
  }
  return static_cast<int>(count);
}

// A CUB call first reports the size of its temporary storage.
template <class Call>
void call_with_storage(Stream& stream, const Call& cub_call) {
  const DeviceScope scope(stream.get_device());
  size_t size_bytes = 0;
  NN_CUDA(cub_call(nullptr, size_bytes));
  Array<char> storage(stream, static_cast<int64_t>(size_bytes));
  NN_CUDA(cub_call(storage.data(), size_bytes));
}

// Returns the indices below `count` that satisfy the predicate, in order. It synchronises the
// stream.
template <class Predicate>
Array<uint32_t> select_indices(Stream& stream, int64_t count, Predicate predicate) {
  Array<uint32_t> indices(stream, to_item_count(count));
  if (count == 0) return indices;
  Array<int> selected(stream, 1);
  call_with_storage(stream, [&](void* storage, size_t& size_bytes) {
    return cub::DeviceSelect::If(storage, size_bytes, thrust::counting_iterator<uint32_t>(0),
                                 indices.data(), selected.data(), to_item_count(count), predicate,
                                 stream.handle());
  });
  indices.resize(stream.fetch(selected.data()));
  return indices;
}

struct IsRunStart {
  const uint64_t* sorted;
  NN_HD bool operator()(uint32_t i) const { return i == 0 || sorted[i] != sorted[i - 1]; }
};

// Returns the index at which each run of equal keys starts.
inline Array<uint32_t> find_run_starts(Stream& stream, const Array<uint64_t>& sorted) {
  return select_indices(stream, sorted.size(), IsRunStart{sorted.data()});
}

inline Array<uint32_t> compute_exclusive_sum(Stream& stream, const Array<uint32_t>& values) {
  Array<uint32_t> sums(stream, values.size());
  call_with_storage(stream, [&](void* storage, size_t& size_bytes) {
    return cub::DeviceScan::ExclusiveSum(storage, size_bytes, values.data(), sums.data(),
                                         to_item_count(values.size()), stream.handle());
  });
  return sums;
}

// Sorts by the keys' low `bits`, in ascending order.
inline void sort_keys(Stream& stream, Array<uint64_t>& keys, int bits) {
  if (keys.size() == 0) return;
  Array<uint64_t> spare(stream, keys.size());
  cub::DoubleBuffer<uint64_t> buffers(keys.data(), spare.data());
  call_with_storage(stream, [&](void* storage, size_t& size_bytes) {
    return cub::DeviceRadixSort::SortKeys(storage, size_bytes, buffers, to_item_count(keys.size()),
                                          0, bits, stream.handle());
  });
  if (buffers.Current() != keys.data()) keys = std::move(spare);
}

// The same with a value for each key. Equal keys keep their order.
inline void sort_pairs(Stream& stream, Array<uint64_t>& keys, Array<uint32_t>& values, int bits) {
  if (keys.size() == 0) return;
  Array<uint64_t> spare_keys(stream, keys.size());
  Array<uint32_t> spare_values(stream, keys.size());
  cub::DoubleBuffer<uint64_t> key_buffers(keys.data(), spare_keys.data());
  cub::DoubleBuffer<uint32_t> value_buffers(values.data(), spare_values.data());
  call_with_storage(stream, [&](void* storage, size_t& size_bytes) {
    return cub::DeviceRadixSort::SortPairs(storage, size_bytes, key_buffers, value_buffers,
                                           to_item_count(keys.size()), 0, bits, stream.handle());
  });
  if (key_buffers.Current() != keys.data()) keys = std::move(spare_keys);
  if (value_buffers.Current() != values.data()) values = std::move(spare_values);
}

}  // namespace nnsim::gpu
