// Times Hyperscan on ASCII text with case-insensitive matching, and prints a JSON object for each
// mode. Usage: hyperscan-baseline LEXICON TEXT
#include <hs/hs.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "common/base/stopwatch.h"

namespace {

struct Span {
  size_t begin, end;
};

struct Search {
  const std::string& text;
  const std::vector<size_t>& sizes;
  bool whole_words;
  std::vector<Span> matches;

  bool is_word_byte(size_t offset) const {
    return offset < text.size() && (static_cast<uint8_t>((text[offset] | 0x20) - 'a') < 26 ||
                                    static_cast<uint8_t>(text[offset] - '0') < 10);
  }

  // Hyperscan reports every match, in order of end offset. This retains the leftmost-longest.
  void add_match(Span match) {
    if (whole_words && (is_word_byte(match.end) || is_word_byte(match.begin - 1))) return;
    size_t retained_count = matches.size();
    while (retained_count > 0 && matches[retained_count - 1].begin >= match.begin) --retained_count;
    if (retained_count > 0 && matches[retained_count - 1].end > match.begin) return;
    matches.resize(retained_count);
    matches.push_back(match);
  }
};

int on_match(unsigned id, unsigned long long, unsigned long long end, unsigned, void* context) {
  Search& search = *static_cast<Search*>(context);
  search.add_match({end - search.sizes[id], end});
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::ostringstream contents;
  contents << std::ifstream(argv[2]).rdbuf();
  const std::string text = contents.str();

  const nnsim::Stopwatch build_time;
  std::vector<std::string> entries;
  std::ifstream lexicon(argv[1]);
  for (std::string line; std::getline(lexicon, line);) entries.push_back(line);
  std::vector<const char*> literals;
  std::vector<size_t> sizes;
  for (const std::string& entry : entries) {
    literals.push_back(entry.c_str());
    sizes.push_back(entry.size());
  }
  const std::vector<unsigned> flags(entries.size(), HS_FLAG_CASELESS);
  std::vector<unsigned> ids(entries.size());
  std::ranges::iota(ids, 0);
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  hs_scratch_t* scratch = nullptr;
  if (hs_compile_lit_multi(literals.data(), flags.data(), ids.data(), sizes.data(), ids.size(),
                           HS_MODE_BLOCK, nullptr, &database, &error) != HS_SUCCESS ||
      hs_alloc_scratch(database, &scratch) != HS_SUCCESS) {
    std::fprintf(stderr, "%s\n", error != nullptr ? error->message : "hs_alloc_scratch failed");
    return 1;
  }
  const double build_seconds = build_time.get_seconds();

  for (const bool whole_words : {true, false}) {
    Search search{text, sizes, whole_words, {}};
    const nnsim::Stopwatch total_time;
    double min_seconds = 1e9;
    for (int run = 0; run < 15 && total_time.get_seconds() < 1; ++run) {
      search.matches.clear();
      const nnsim::Stopwatch run_time;
      if (hs_scan(database, text.data(), text.size(), 0, scratch, on_match, &search) != HS_SUCCESS)
        return 1;
      min_seconds = std::min(min_seconds, run_time.get_seconds());
    }
    Span sums{};
    for (const Span match : search.matches) sums = {sums.begin + match.begin, sums.end + match.end};
    std::printf(R"({"mode": "%s", "build": %f, "scan": %f, "digest": [%zu, %zu, %zu]})"
                "\n",
                whole_words ? "words" : "substrings", build_seconds, min_seconds,
                search.matches.size(), sums.begin, sums.end);
    std::fflush(stdout);
  }
}
