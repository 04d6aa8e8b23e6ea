#pragma once

namespace nnsim {

constexpr const char* kVersion = "0.5.0";

}  // namespace nnsim
