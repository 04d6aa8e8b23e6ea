#include "common/text/normalise.h"

#include <utf8proc.h>

#include <sstream>

#include "tests/support/backends.h"

namespace nnsim::test {
namespace {

// Normalises the text, and collapses runs of spaces.
std::string normalise_text(std::string_view text, TurkishI turkish_i = TurkishI::kMerged) {
  std::string spaced;
  append_normalised(text, spaced, nullptr, turkish_i);
  std::istringstream tokens(spaced);
  std::string result;
  for (std::string token; tokens >> token;) result.append(result.empty() ? "" : " ") += token;
  return result;
}

std::string remove_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

TEST_CASE("text is case-folded, composed and split as the manual specifies") {
  CHECK(normalise_text("Hello,\tWORLD\r") == "hello, world");
  CHECK(normalise_text("Cafe\u0301 CAF\u00C9") == "caf\u00E9 caf\u00E9");
  CHECK(normalise_text("Stra\u00DFe \uFB01n \uFF21\uFF11") == "strasse fin a1");
  CHECK(normalise_text("soft\u00ADhyphen a\u00A0b\u2028c") == "softhyphen a b c");
  CHECK(normalise_text("\u4E2D\u6587abc\u3067\u3059") == "\u4E2D \u6587 abc \u3067 \u3059");
  CHECK(normalise_text("\u304B\u3099") == "\u304C");
  CHECK(normalise_text("\u1112\u1161\u11AB\uAE00") == "\uD55C\uAE00");
  CHECK(normalise_text("\u0E44\u0E17\u0E22") == "\u0E44 \u0E17 \u0E22");
  CHECK(normalise_text("\u0939\u093F\u0902\u0926\u0940") == "\u0939\u093F\u0902\u0926\u0940");
  CHECK(normalise_text("ok\U0001F44D\u00ABoui\u00BB") == "ok \U0001F44D \u00AB oui \u00BB");
  CHECK(normalise_text("\u201Cit\u2019s\u201D \u2013 so") == "\"it's\" - so");
  CHECK(normalise_text(std::string_view("a\0b\x1A\x7F", 5)) == "a b");
}

TEST_CASE("the Turkish forms of i are one letter, except in older models") {
  const std::string text = "K\u0130ML\u0130K KI\u0307MLI\u0307K k\u0131z KIZ \u0130";
  CHECK(normalise_text(text) == "kimlik kimlik kiz kiz i");
  CHECK(normalise_text(text, TurkishI::kDistinct) ==
        "ki\u0307mli\u0307k ki\u0307mli\u0307k k\u0131z kiz i\u0307");
}

std::string make_random_text(Random& random) {
  constexpr std::pair<int, int> kRanges[] = {
      {0x21, 0x7E},     {0x41, 0x5A},       {0xA1, 0x24F},     {0x300, 0x344},   {0x346, 0x36F},
      {0x370, 0x4FF},   {0x900, 0x9FF},     {0xB00, 0xDFF},    {0xE00, 0xFFF},   {0x1100, 0x11FF},
      {0x1E00, 0x1EFF}, {0x200B, 0x200F},   {0x3041, 0x33FF},  {0xAC00, 0xAC40}, {0xFB00, 0xFE2F},
      {0xFF00, 0xFFEF}, {0x1D400, 0x1D4FF}, {0x1F600, 0x1F64F}};
  std::string text;
  for (int size = random.next_int(12); size > 0; --size) {
    const auto [first, last] = kRanges[random.next_int(std::ssize(kRanges))];
    utf8proc_uint8_t bytes[4];
    text.append(reinterpret_cast<char*>(bytes),
                utf8proc_encode_char(first + random.next_int(last - first + 1), bytes));
  }
  return text;
}

TEST_CASE("normalising cluster by cluster equals utf8proc on the whole text") {
  Random random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const std::string text = make_random_text(random);
    utf8proc_uint8_t* reference =
        utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str()));
    const std::string expected = reinterpret_cast<char*>(reference);
    std::free(reference);
    INFO(text);
    REQUIRE(remove_spaces(normalise_text(text, TurkishI::kDistinct)) == remove_spaces(expected));
  }
}

TEST_CASE("every normalised byte maps back to the complete characters that produce it") {
  Random random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string text = make_random_text(random) + " Plain words" + make_random_text(random);
    INFO(text);
    std::string out = "earlier";
    const int64_t first = std::ssize(out);
    OffsetMap offset_map;
    append_normalised(text, out, &offset_map);
    std::string rebuilt = "earlier";
    ByteRange previous;
    for (int64_t i = first; i < std::ssize(out); ++i) {
      const ByteRange source = offset_map.get_source_range({i, i + 1});
      if (source != previous) {
        REQUIRE(source.begin >= previous.end);
        REQUIRE(std::ssize(rebuilt) == i);
        append_normalised(source.get_substring(text), rebuilt);
      }
      previous = source;
    }
    REQUIRE(rebuilt == out);
  }
}

TEST_CASE("long text folds the same in runs as one character at a time") {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    std::string text;
    for (int token = random.next_int(100); token > 0; --token) {
      text += random.next_int(4) == 0 ? std::string(random.next_int(40), 'E')
                                      : make_random_text(random);
      for (int letter = random.next_int(20) == 0 ? 300 : 0; letter > 0; --letter) text += "\u0416";
    }
    for (const NormalisationMode mode : {NormalisationMode::kFeatures, NormalisationMode::kAnyCase,
                                         NormalisationMode::kExactCase}) {
      const auto normalise_clusters = [&](bool is_single_cluster) {
        std::string out;
        for (std::string_view remaining = text; !remaining.empty();)
          remaining.remove_prefix(append_clusters(remaining, mode, is_single_cluster, out));
        return out;
      };
      REQUIRE(normalise_clusters(false) == normalise_clusters(true));
    }
  }
}

TEST_CASE("a megabyte of combining marks on one letter is retained") {
  std::string text = "x";
  for (int i = 0; i < 250000; ++i) text += "\u0316\u0301";
  CHECK(normalise_text(text).size() == text.size());
}

}  // namespace
}  // namespace nnsim::test
