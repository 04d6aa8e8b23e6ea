// The table from feature keys to ids, which both devices probe.
#pragma once

#include <bit>

#include "common/base/memory.h"
#include "common/ops/tokenise.h"

namespace nnsim {

constexpr uint32_t kNoFeature = ~uint32_t{0};

// A search starts at the first slot of such a group, which is one vector in one cache line.
constexpr int kGroupSlots = 8;

// Open addressing with linear probing. An empty slot is 0. Any other holds id + 1 in its low
// slot_bits, and more of the key's bits above them, so that few probes need to read a key. Which
// slot a key gets may depend on timing; its id in a pruned vocabulary does not.
struct VocabularyView {
  uint64_t* keys;  // by id
  uint32_t* slots;
  int slot_bits;

  NN_HD uint32_t get_slot_mask() const { return (1U << slot_bits) - 1; }
  NN_HD uint32_t get_home_slot(uint64_t key) const {
    return static_cast<uint32_t>(key >> 32) >> (32 - slot_bits) & ~(kGroupSlots - 1U);
  }
  NN_HD uint32_t get_next_slot(uint32_t slot) const { return (slot + 1) & get_slot_mask(); }
  NN_HD uint32_t get_tag(uint64_t key) const {
    return static_cast<uint32_t>(key >> 32) << slot_bits;
  }
  NN_HD uint32_t make_entry(uint64_t key, uint32_t id) const { return get_tag(key) | (id + 1); }
  // kNoFeature for an empty slot.
  NN_HD uint32_t get_entry_id(uint32_t entry) const { return (entry & get_slot_mask()) - 1; }

  // A CPU worker may read while another fills slots.
  NN_HD uint32_t load_entry(uint32_t slot) const {
#ifdef __CUDA_ARCH__
    return slots[slot];
#else
    return __atomic_load_n(slots + slot, __ATOMIC_ACQUIRE);
#endif
  }

  NN_HD bool matches_tag(uint32_t entry, uint64_t key) const {
    return (entry & ~get_slot_mask()) == get_tag(key);
  }
  NN_HD bool matches_key(uint32_t entry, uint64_t key) const {
    return matches_tag(entry, key) && keys[get_entry_id(entry)] == key;
  }

  NN_HD uint32_t find(uint64_t key) const {
    for (uint32_t slot = get_home_slot(key);; slot = get_next_slot(slot)) {
      const uint32_t entry = load_entry(slot);
      if (entry == 0 || matches_key(entry, key)) return get_entry_id(entry);
    }
  }

  // Inserts a key that is not in the table. claim(slot, entry) fills a slot if it is still empty.
  template <class Claim>
  NN_HD void insert(uint32_t id, const Claim& claim) const {
    uint32_t slot = get_home_slot(keys[id]);
    while (!claim(slots + slot, make_entry(keys[id], id))) slot = get_next_slot(slot);
  }

  // Requires that no other thread is inserting.
  void insert_unsynchronised(uint32_t id) const {
    uint32_t slot = get_home_slot(keys[id]);
    while (slots[slot] != 0) slot = get_next_slot(slot);
    slots[slot] = make_entry(keys[id], id);
  }
};

struct Vocabulary {
  explicit Vocabulary(Memory& memory = get_host_memory()) : keys(memory), slots(memory) {}

  int64_t size() const { return keys.size(); }
  // The view of a const vocabulary must only be read.
  VocabularyView view() const {
    return {const_cast<uint64_t*>(keys.data()), const_cast<uint32_t*>(slots.data()),
            std::countr_zero(static_cast<uint64_t>(slots.size()))};
  }
  // Replaces the slots by at least `count` empty ones.
  void reset_slots(int64_t count);

  Array<uint64_t> keys;
  Array<uint32_t> slots;
};

}  // namespace nnsim
