#include "common/ops/vocabulary.h"

#include "common/base/error.h"

namespace nnsim {

void Vocabulary::reset_slots(int64_t count) {
  if (count > int64_t{1} << 31) {
    throw Error("the corpus has more distinct words and word pairs than a lexicon holds (2^30)",
                "Train on a sample of it.");
  }
  slots = Array<uint32_t>(keys.get_memory());
  slots.resize(static_cast<int64_t>(std::bit_ceil(max<uint64_t>(count, kGroupSlots))));
}

}  // namespace nnsim
