// Runs the sources in gpu/ on the host. It is strict wherever a GPU may be:
// - work waits in its stream's queue until something waits for the stream;
// - device memory is protected outside that work, and starts as NaN, as shared memory does;
// - a stream works only while its device is current, and sees only that device's memory;
// - blocks, warps and lanes run in a seeded, shuffled order;
// - every lane of a warp must reach each of its collectives, and every warp each barrier.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace emulator {

constexpr int kLanes = 32;
constexpr size_t kSharedBytes = 48 << 10;
constexpr unsigned kMaxThreads = 1024;

// Those of the running kernel that have waited for the one before it.
inline int64_t waiting_threads = 0;

void enqueue(CUstream_st* stream, std::function<void()> work);
// As on a GPU, the next wait reports it.
void fault(const char* reason);
// Allocations fail beyond this many bytes on a device.
void set_memory_limit(size_t size_bytes);
// From 1, the default, to 4.
void set_device_count(int count);
// The bytes that the device's pools hold, with those that are free for reuse.
size_t get_reserved_bytes(int device);
// The number of times that any thread has waited for a stream of the device.
int64_t get_wait_count(int device);

// 0 to count - 1.
std::vector<int64_t> shuffled(int64_t count);

void run_grid(unsigned blocks, unsigned thread_count, size_t shared_bytes,
              const std::function<void()>& thread);

enum class Wait { kEnd, kBarrier, kWarp, kShuffle, kBallot };

// Waits for the warp's other lanes, or at a barrier for the block, and returns the value of each
// lane.
const uint64_t* meet(Wait wait, unsigned mask, uint64_t value);

}  // namespace emulator
