// Shortens a document for display, and highlights the tokens that influenced its prediction.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/features/token_attribution.h"

namespace nnsim {

struct Passage {
  std::string text;
  float strength;  // from -1 (opposes the prediction) to 1 (supports it); 0 is not highlighted
};

// Returns a short text in full. Of a long text, returns the context of its highest-weighted tokens.
std::vector<Passage> make_excerpt(std::string_view text, const Attributions& attributions);

// Makes a token or label printable on one line, and truncates it if it is long.
std::string format_short_name(std::string_view text);

}  // namespace nnsim
