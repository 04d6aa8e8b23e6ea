#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/backend/feature_extractor.h"

namespace nnsim {

// A vocabulary and the entries of its rows, on the host, to which several threads add at once. They
// claim ids and entries without a lock, within capacity that they have reserved. The arrays grow
// only while no reservation is held.
class SharedFeatures {
 public:
  // Capacity for key_count more ids and as many entries, until its destruction.
  class Reservation {
   public:
    Reservation(SharedFeatures& features, int64_t key_count)
        : features_(features), key_count_(key_count) {
      std::unique_lock lock(features.mutex_);
      features.idle_.wait(
          lock, [&] { return features.reserved_count_ == 0 || features.has_capacity(key_count); });
      if (!features.has_capacity(key_count)) features.grow(key_count);
      features.reserved_count_ += key_count;
    }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() {
      const std::lock_guard lock(features_.mutex_);
      features_.reserved_count_ -= key_count_;
      features_.idle_.notify_all();
    }

   private:
    SharedFeatures& features_;
    int64_t key_count_;
  };

  // `indexer` rebuilds the hash slots when they grow, while the other threads wait.
  SharedFeatures(Vocabulary& shared_vocabulary, Rows& shared_rows, FeatureExtractor& indexer,
                 int thread_count)
      : vocabulary(shared_vocabulary),
        rows(shared_rows),
        next_id(std::max<int64_t>(vocabulary.size(), 1)),
        next_entry(rows.get_entry_count()),
        indexer_(indexer),
        thread_count_(thread_count) {}

  // Trims the arrays to what has been claimed. No reservation may be held.
  void finish() {
    vocabulary.keys.resize(next_id);
    rows.ids.resize(next_entry);
    rows.values.resize(next_entry);
  }

  Vocabulary& vocabulary;
  Rows& rows;  // its spans are not touched
  // Id 0 is never claimed, because a lookup reads its key for any key that is missing.
  alignas(64) std::atomic<uint32_t> next_id;
  alignas(64) std::atomic<int64_t> next_entry;

 private:
  bool has_capacity(int64_t key_count) const {
    const int64_t pending_count = reserved_count_ + key_count;
    return next_id + pending_count <= vocabulary.size() &&
           next_entry + pending_count <= rows.get_entry_count() &&
           3 * int64_t{next_id} <= 2 * vocabulary.slots.size();
  }

  void grow(int64_t key_count) {
    // One very long document does not mean that every thread has one.
    constexpr int64_t kMaxSharedKeyCount = 1 << 18;
    const int64_t headroom =
        key_count + (thread_count_ - 1) * std::min(key_count, kMaxSharedKeyCount);
    const int64_t id_count = next_id;
    // An id must fit in a slot.
    if (std::max(id_count * 3 / 2 + 1, id_count + headroom) > vocabulary.slots.size()) {
      vocabulary.keys.resize(id_count);
      vocabulary.reset_slots(2 * id_count + headroom);
      indexer_.index_vocabulary(vocabulary);
    }
    vocabulary.keys.resize(std::min(2 * id_count + 2 * headroom, vocabulary.slots.size()));
    const int64_t entry_count = next_entry + next_entry / 8 + 2 * headroom;
    rows.ids.resize(entry_count);
    rows.values.resize(entry_count);
  }

  FeatureExtractor& indexer_;
  int thread_count_;
  alignas(64) std::mutex mutex_;
  std::condition_variable idle_;
  int64_t reserved_count_ = 0;
};

}  // namespace nnsim
