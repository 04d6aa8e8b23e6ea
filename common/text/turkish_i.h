#pragma once

#include <cstdint>

namespace nnsim {

// How case folding treats the Turkish letters. Turkish pairs I with dotless ı and İ with i, so only
// merging all four ignores case in every language. Unicode's default folding keeps ı and İ distinct
// from i, and so do the models and the compiled lexicons of version 0.4.0 and earlier.
enum class TurkishI : uint8_t { kMerged, kDistinct };

}  // namespace nnsim
