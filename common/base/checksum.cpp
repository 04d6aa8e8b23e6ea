#include "common/base/checksum.h"

#include <xxh_x86dispatch.h>

#include <new>

namespace nnsim {

uint64_t compute_checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

Checksum::Checksum() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

Checksum& Checksum::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

uint64_t Checksum::get_digest() const { return XXH3_64bits_digest(state_.get()); }

void Checksum::StateDeleter::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

}  // namespace nnsim
