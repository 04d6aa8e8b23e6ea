#include "jobs/explain/excerpt.h"

#include <algorithm>
#include <cmath>

#include "data/strings.h"

namespace nnsim {
namespace {

constexpr int64_t kExcerptBytes = 480;
constexpr int64_t kContextBytes = 40;
constexpr int64_t kMaxNameBytes = 80;
// A token is highlighted only if its absolute weight is at least this fraction of the maximum.
constexpr float kMinRelativeWeight = 0.05F;
constexpr std::string_view kEllipsis = "…";

// Detects the embeddings, overrides and isolates of the Unicode bidirectional algorithm, which are
// three bytes each. They would reorder whatever is printed after the text.
bool starts_with_bidi_control(std::string_view text) {
  const std::string_view first = text.substr(0, 3);
  return (first > "\u2029" && first < "\u202F") || (first > "\u2065" && first < "\u206A");
}

std::string to_single_line(std::string_view text) {
  std::string line;
  for (size_t i = 0; i < text.size(); ++i) {
    if (starts_with_bidi_control(text.substr(i))) {
      i += 2;
    } else if (!is_space(text[i])) {
      line += text[i];
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  return make_printable(line);
}

int64_t find_character_start(std::string_view text, int64_t offset) {
  while (offset > 0 && offset < std::ssize(text) && is_utf8_continuation(text[offset])) --offset;
  return offset;
}

// Returns the first white space from `offset` towards `limit`, or else a character boundary.
int64_t find_word_boundary(std::string_view text, int64_t offset, int64_t limit) {
  if (offset <= 0 || offset >= std::ssize(text))
    return std::clamp<int64_t>(offset, 0, std::ssize(text));
  const int64_t step = limit > offset ? 1 : -1;
  for (int64_t i = offset; i != limit; i += step) {
    if (is_space(text[i])) return i;
  }
  return find_character_start(text, offset);
}

// Returns the tokens to highlight, by descending absolute weight.
std::vector<const TokenAttribution*> select_highlighted_tokens(const Attributions& attributions) {
  std::vector<const TokenAttribution*> selected;
  for (const auto* side : {&attributions.supporting, &attributions.opposing}) {
    for (const TokenAttribution& token : *side) {
      if (!token.in_fields) selected.push_back(&token);
    }
  }
  const auto get_magnitude = [](const TokenAttribution* token) { return std::abs(token->weight); };
  std::ranges::stable_sort(selected, std::greater(), get_magnitude);
  while (!selected.empty() &&
         get_magnitude(selected.back()) < kMinRelativeWeight * get_magnitude(selected[0]))
    selected.pop_back();
  return selected;
}

// Returns the byte ranges of the excerpt, sorted and disjoint.
std::vector<ByteRange> choose_windows(std::string_view text,
                                      std::span<const TokenAttribution* const> tokens) {
  if (std::ssize(text) <= kExcerptBytes || tokens.empty())
    return {{0, find_word_boundary(text, kExcerptBytes, kExcerptBytes - kContextBytes)}};
  std::vector<ByteRange> windows;
  int64_t remaining_bytes = kExcerptBytes;
  for (size_t i = 0; i < tokens.size() && remaining_bytes > 0; ++i) {
    const ByteRange range = tokens[i]->ranges[0];
    const int64_t end = std::min(range.end, range.begin + kMaxNameBytes);
    windows.push_back({find_word_boundary(text, range.begin - kContextBytes, range.begin),
                       find_word_boundary(text, end + kContextBytes, end)});
    remaining_bytes -= windows.back().size();
  }
  std::ranges::sort(windows);
  std::vector<ByteRange> merged = {windows[0]};
  for (const ByteRange window : windows) {
    if (window.begin > merged.back().end + kContextBytes) merged.push_back(window);
    merged.back().end = std::max(merged.back().end, window.end);
  }
  return merged;
}

// Splits the window into passages of equal strength. The strengths of overlapping tokens add up.
void append_window(std::string_view text, ByteRange window,
                   std::span<const TokenAttribution* const> tokens,
                   std::vector<Passage>& passages) {
  std::vector<float> strengths(window.size());
  for (const TokenAttribution* token : tokens) {
    for (const ByteRange range : token->ranges) {
      const int64_t end = std::min(range.end, window.end);
      for (int64_t i = std::max(range.begin, window.begin); i < end; ++i)
        strengths[i - window.begin] += token->weight / std::abs(tokens[0]->weight);
    }
  }
  for (int64_t begin = 0, end = 0; begin < window.size(); begin = end) {
    while (end < window.size() && strengths[end] == strengths[begin]) ++end;
    passages.push_back(
        {to_single_line(ByteRange{begin, end}.get_substring(window.get_substring(text))),
         std::clamp(strengths[begin], -1.0F, 1.0F)});
  }
}

}  // namespace

std::vector<Passage> make_excerpt(std::string_view text, const Attributions& attributions) {
  const std::vector<const TokenAttribution*> highlighted = select_highlighted_tokens(attributions);
  const std::string_view content = trim_whitespace(text);
  const int64_t first = content.data() - text.data();
  const int64_t last = first + std::ssize(content);
  std::vector<Passage> passages;
  int64_t excerpt_end = first;
  for (const ByteRange window : choose_windows(text, highlighted)) {
    const ByteRange trimmed{std::max(window.begin, first), std::min(window.end, last)};
    if (trimmed.size() <= 0) continue;
    if (trimmed.begin > first)
      passages.push_back({(excerpt_end > first ? " " : "") + std::string(kEllipsis), 0});
    append_window(text, trimmed, highlighted, passages);
    excerpt_end = trimmed.end;
  }
  if (excerpt_end < last) passages.push_back({" " + std::string(kEllipsis), 0});
  return passages;
}

std::string format_short_name(std::string_view text) {
  if (std::ssize(text) <= kMaxNameBytes) return to_single_line(text);
  return to_single_line(text.substr(0, find_character_start(text, kMaxNameBytes)))
      .append(kEllipsis);
}

}  // namespace nnsim
