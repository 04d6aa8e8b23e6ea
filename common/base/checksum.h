#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

struct XXH3_state_s;

namespace nnsim {

uint64_t compute_checksum(std::span<const std::byte> bytes);

// An incremental XXH3 hash.
class Checksum {
 public:
  Checksum();

  Checksum& add(std::span<const std::byte> bytes);
  uint64_t get_digest() const;

 private:
  struct StateDeleter {
    void operator()(XXH3_state_s* state) const;
  };

  std::unique_ptr<XXH3_state_s, StateDeleter> state_;
};

}  // namespace nnsim
