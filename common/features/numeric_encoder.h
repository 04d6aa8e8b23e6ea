#pragma once

#include "common/features/encoder.h"

namespace nnsim {

// For tables, images and sparse rows of numbers.
std::unique_ptr<Encoder> create_numeric_encoder(EncoderConfig config);

}  // namespace nnsim
