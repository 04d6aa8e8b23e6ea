#include "tests/fuzz/support.h"

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  nnsim::test::write_seeds();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  nnsim::test::check_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
