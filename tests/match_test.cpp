#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "common/match/matcher.h"
#include "tests/support/backends.h"

namespace nnsim::test {
namespace {

// Texts are sequences of these, so the reference needs no normaliser.
struct Character {
  std::string source_text;
  std::string any_case;
  std::string exact_case;
  bool in_word;
};

const Character kCharacters[] = {
    {"a", "a", "a", true},     {" ", " ", " ", false},      {"b", "b", "b", true},
    {"A", "a", "A", true},     {".", ".", ".", false},      {"\t", " ", " ", false},
    {"7", "7", "7", true},     {"É", "é", "É", true},       {"e\u0301", "é", "é", true},
    {"東", "東", "東", false}, {"\u00A0", " ", " ", false}, {"’", "'", "'", false},
    {"'", "'", "'", false},    {"Ｂ", "b", "B", true},      {"€", "€", "€", false},
    {"\x7F", " ", " ", false}};

using Characters = std::vector<const Character*>;
using MatchTuple =
    std::tuple<int64_t, int64_t, int64_t, std::string>;  // with the pattern's first spelling

std::string join_source_text(const Characters& characters) {
  std::string text;
  for (const Character* character : characters) text += character->source_text;
  return text;
}

// Tests every substring of every document.
class BruteForceMatcher {
 public:
  BruteForceMatcher(const std::vector<Characters>& entries, MatchOptions options)
      : options_(options) {
    for (const Characters& entry : entries) {
      std::string pattern;
      for (const Character* character : entry) append_folded(pattern, *character);
      if (pattern.ends_with(' ')) pattern.pop_back();
      if (!pattern.empty()) spellings_.emplace(pattern, join_source_text(entry));
    }
  }

  void search(const Characters& text, int64_t document, bool overlapping,
              std::vector<MatchTuple>& all) const {
    std::vector<int64_t> offsets = {0};
    for (const Character* character : text)
      offsets.push_back(offsets.back() + std::ssize(character->source_text));
    const auto is_boundary = [&](size_t offset) {
      return options_.substrings || offset == 0 || offset == text.size() ||
             !text[offset - 1]->in_word || !text[offset]->in_word;
    };
    for (size_t begin = 0, previous_end = 0; begin < text.size(); ++begin) {
      if (begin < previous_end || text[begin]->any_case == " " || !is_boundary(begin)) continue;
      std::string substring;
      for (size_t end = begin + 1; end <= text.size(); ++end) {
        append_folded(substring, *text[end - 1]);
        const auto pattern = spellings_.lower_bound(substring);
        if (pattern == spellings_.end() || !pattern->first.starts_with(substring)) break;
        if (pattern->first != substring || !is_boundary(end)) continue;
        if (previous_end > begin) all.pop_back();
        all.emplace_back(document, offsets[begin], offsets[end], pattern->second);
        if (!overlapping) previous_end = end;
      }
    }
  }

 private:
  void append_folded(std::string& folded, const Character& character) const {
    if (character.any_case == " " && (folded.empty() || folded.ends_with(' '))) return;
    folded += options_.case_sensitive ? character.exact_case : character.any_case;
  }

  MatchOptions options_;
  std::map<std::string, std::string> spellings_;
};

PatternTable make_table(std::string_view lines, MatchOptions options = {}) {
  return build_pattern_table(Array<char>(get_host_memory(), lines), options, "the test");
}

std::vector<MatchTuple> find_matches(Matcher& matcher, const PatternTable& table,
                                     Matcher::Texts texts) {
  std::mutex mutex;
  std::map<int64_t, std::vector<MatchTuple>> by_document;
  matcher.find(texts, MatchMode::kPatterns, [&](std::span<const Match> matches, std::string&) {
    const std::lock_guard lock(mutex);
    for (const Match& match : matches) {
      by_document[match.document].emplace_back(
          match.document, match.source_range.begin, match.source_range.end,
          table.get_entry(table.get_entries(match.pattern)[0]).text);
    }
  });
  std::vector<MatchTuple> all;
  for (const auto& [document, document_matches] : by_document) all.append_range(document_matches);
  return all;
}

void check_every_mode(Backend& backend, ThreadPool& pool, const std::vector<Characters>& entries,
                      const std::vector<Characters>& documents) {
  std::string lines;
  for (const Characters& entry : entries) lines += join_source_text(entry) + '\n';
  std::vector<std::string> owned(documents.size());
  std::ranges::transform(documents, owned.begin(), join_source_text);
  const std::vector<std::string_view> texts(owned.begin(), owned.end());
  for (int mode = 0; mode < 8; ++mode) {
    CAPTURE(mode);
    const MatchOptions options{(mode & 1) != 0, (mode & 2) != 0};
    const bool overlapping = (mode & 4) != 0;
    const BruteForceMatcher reference(entries, options);
    std::vector<MatchTuple> expected;
    for (int64_t i = 0; i < std::ssize(documents); ++i)
      reference.search(documents[i], i, overlapping, expected);
    REQUIRE(!expected.empty());

    const PatternTable table = make_table(lines, options);
    Matcher matcher(backend, pool, table, overlapping);
    const std::vector<MatchTuple> actual = find_matches(matcher, table, texts);
    CHECK(actual.size() == expected.size());
    CHECK((actual == expected));
    CHECK(matcher.count(texts) == std::ssize(expected));
  }
}

Characters make_random_characters(Random& random, int count, int alphabet_size) {
  Characters characters(count);
  for (const Character*& character : characters)
    character = &kCharacters[random.next_int(alphabet_size)];
  return characters;
}

// A tab would start the entry's tag.
Characters make_entry(Characters characters) {
  std::ranges::replace(characters, &kCharacters[5], &kCharacters[1]);
  return characters;
}

// Documents made of entries, their prefixes and noise. The first is longer than the CPU's window.
std::vector<Characters> make_match_documents(const std::vector<Characters>& entries,
                                             int alphabet_size, Random& random) {
  std::vector<Characters> documents(12);
  for (Characters& text : documents) {
    const size_t size = &text == documents.data() ? 4200 : random.next_int(100);
    while (text.size() < size) {
      const Characters next = random.next_int(3) == 0
                                  ? make_random_characters(random, 3, alphabet_size)
                                  : entries[random.next_int(std::ssize(entries))];
      text.insert(text.end(), next.begin(), next.end() - (random.next_int(4) == 0 ? 1 : 0));
      if (random.next_int(2) == 0) text.push_back(&kCharacters[1]);
    }
  }
  documents[3].clear();
  return documents;
}

NN_BACKEND_TEST("matches equal those of a brute-force search in every mode") {
  struct LexiconSpec {
    int entry_count, min_length, max_length, alphabet_size;
    bool starts_with_word;
  };
  // On a CPU, few entries use the SIMD prefilter. If too many are short they use the shift-or
  // filter, with a stride if all have at least 3 bytes. Many entries are matched token by token.
  constexpr LexiconSpec kLexiconSpecs[] = {{30, 1, 12, 16, false},  {20, 9, 30, 7, true},
                                           {12, 2, 9, 5, true},     {300, 1, 5, 16, false},
                                           {900, 1, 14, 16, false}, {900, 2, 24, 5, true}};
  for (const LexiconSpec& spec : kLexiconSpecs) {
    CAPTURE(&spec - kLexiconSpecs);
    Random random(&spec - kLexiconSpecs);
    std::vector<Characters> entries(spec.entry_count);
    for (Characters& entry : entries) {
      entry = make_entry(make_random_characters(
          random, spec.min_length + random.next_int(spec.max_length - spec.min_length + 1),
          spec.alphabet_size));
      if (spec.starts_with_word) entry[0] = &kCharacters[2];
    }
    // Words longer than a chunk, and longer than one load of the CPU's token bitmap.
    for (const int size : {8, 9, 16, 17, 55, 56, 57, 70})
      entries.emplace_back(size, &kCharacters[2]);
    check_every_mode(backend, pool, entries,
                     make_match_documents(entries, spec.alphabet_size, random));
  }
}

// Letters with many different nibbles, and windows both with and without non-ASCII text.
NN_BACKEND_TEST("a few patterns of each size are found at every offset") {
  for (const int count : {10, 60, 400}) {
    CAPTURE(count);
    Random random(count);
    std::set<std::string> patterns;
    while (std::ssize(patterns) < count) {
      std::string pattern(3 + random.next_int(8), ' ');
      for (char& letter : pattern) letter = static_cast<char>('a' + random.next_int(26));
      patterns.insert(pattern);
    }
    std::string lines;
    for (const std::string& pattern : patterns) lines += pattern + '\n';
    std::string text;
    while (text.size() < 13000) {
      text += *std::next(patterns.begin(), random.next_int(count));
      text += text.size() > 8192 && random.next_int(4) == 0 ? "é"
                                                            : std::string(random.next_int(3), '.');
    }
    std::vector<MatchTuple> expected;
    for (const std::string& pattern : patterns) {
      for (size_t offset = text.find(pattern); offset != std::string::npos;
           offset = text.find(pattern, offset + 1))
        expected.emplace_back(0, offset, offset + pattern.size(), pattern);
    }
    std::ranges::sort(expected);
    const PatternTable table = make_table(lines, {false, true});
    Matcher matcher(backend, pool, table, true);
    const std::string_view texts[] = {text};
    CHECK((find_matches(matcher, table, texts) == expected));
  }
}

NN_BACKEND_TEST("patterns that are prefixes of each other match as in a brute-force search") {
  std::vector<Characters> entries;
  Characters phrase;
  for (int size = 1; size <= 18; ++size) {
    entries.emplace_back(size, kCharacters);
    phrase.insert(phrase.end(), {kCharacters, kCharacters + 1});
    entries.push_back(phrase);
  }
  Characters phrases;
  for (int i = 0; i < 3; ++i) phrases.insert(phrases.end(), phrase.begin(), phrase.end() - 2);
  check_every_mode(backend, pool, entries,
                   {Characters(100, kCharacters), phrases, Characters(17, kCharacters)});
}

NN_BACKEND_TEST("a pattern of the maximum size is found across windows and partitions") {
  const std::string pattern(kMaxPatternBytes, 'x');
  std::vector<std::string> owned;
  std::vector<MatchTuple> expected;
  for (int64_t document = 0; document < 9; ++document) {
    const int64_t begin = 3500 + 97 * document;
    owned.push_back(std::string(begin, '-') + pattern);
    expected.emplace_back(document, begin, begin + kMaxPatternBytes, pattern);
  }
  const std::vector<std::string_view> texts(owned.begin(), owned.end());
  for (const bool substrings : {false, true}) {
    const PatternTable table = make_table(pattern + '\n', {false, substrings});
    Matcher matcher(backend, pool, table, false);
    CHECK((find_matches(matcher, table, texts) == expected));
  }
}

NN_BACKEND_TEST("a pattern with the same hash and different bytes does not match") {
  std::string lines = "a_term_longer_than_a_chunk\nantidisestablishment\n";
  const std::string_view texts[] = {"a_term_longer_than_a_chunk antidisestablishment"};
  for (const int other_count : {0, 600}) {
    for (int i = 0; i < other_count; ++i) lines += "w" + std::to_string(i) + '\n';
    for (const bool substrings : {false, true}) {
      PatternTable table = make_table(lines, {false, substrings});
      CHECK(Matcher(backend, pool, table, false).count(texts) == 2);
      for (const int pattern : {0, 1}) table.long_bytes[table.long_starts[pattern] + 11] = '#';
      CHECK(Matcher(backend, pool, table, false).count(texts) == 0);
    }
  }
}

NN_BACKEND_TEST("a match counts once for each tag") {
  const PatternTable table =
      make_table("paris\tcity\nParis\tname\nPARIS\tcity\nparis\tname\nrome\n");
  const std::string_view texts[] = {"Paris, Rome", "", "paris"};
  for (const bool overlapping : {false, true})
    CHECK(Matcher(backend, pool, table, overlapping).count(texts) == 5);
}

}  // namespace
}  // namespace nnsim::test
