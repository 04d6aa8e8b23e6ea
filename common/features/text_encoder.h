#pragma once

#include "common/features/encoder.h"

namespace nnsim {

// TF-IDF over the features of ops/tokenise.h, after normalisation.
std::unique_ptr<Encoder> create_text_encoder(EncoderConfig config);

}  // namespace nnsim
