#include "cpu/device.h"

#include <cpuid.h>
#include <hwy/targets.h>

#include <array>

#include "cpu/backend.h"

namespace nnsim::cpu {

std::unique_ptr<Backend> create_backend(ThreadPool& pool) {
  return std::make_unique<CpuBackend>(pool);
}

std::string get_processor_name() {
  constexpr unsigned kBrandLeaf = 0x80000002;
  std::array<unsigned, 13> brand{};
  for (size_t leaf = 0; leaf < 3; ++leaf) {
    unsigned* words = &brand[4 * leaf];
    __get_cpuid(kBrandLeaf + leaf, words, words + 1, words + 2, words + 3);
  }
  const std::string name = reinterpret_cast<const char*>(brand.data());
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

std::string get_simd_target_name() {
  const int64_t best = hwy::SupportedAndGeneratedTargets().front();
  return best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best);
}

}  // namespace nnsim::cpu
