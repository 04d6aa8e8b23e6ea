// Reads arbitrary bytes as a lexicon, in text or compiled. It must be rejected with a message, or
// else give matches within the text, and the same matches after it is compiled.
#include "common/match/matcher.h"
#include "common/model/compiled_lexicon.h"
#include "cpu/device.h"
#include "data/lexicon_file.h"
#include "data/strings.h"
#include "tests/fuzz/support.h"
#include "tests/support/serialisation.h"

namespace nnsim::test {
namespace {

constexpr std::string_view kLexicon =
    "cat\tpet\nC++\ncaf\u00E9 au lait\tdrink\r\n\u65E5\u672C\na phrase that is longer than a "
    "chunk\n";

std::string find_entries(const PatternTable& table, std::string_view text) {
  static ThreadPool pool(1);
  static const std::unique_ptr<Backend> backend = cpu::create_backend(pool);
  std::string found;
  const auto visit = [&](std::span<const Match> matches, std::string& /*out*/) {
    for (const Match& match : matches) {
      require(match.source_range.begin >= 0 && match.source_range.end <= std::ssize(text));
      for (const uint32_t line : table.get_entries(match.pattern))
        found.append(table.get_entry(line).text).append(table.get_entry(line).tag);
    }
  };
  for (const bool overlapping : {false, true})
    Matcher(*backend, pool, table, overlapping).find({&text, 1}, MatchMode::kPatterns, visit);
  return found;
}

std::string compile(PatternTable& table) {
  std::string file;
  write_compiled_lexicon(table, make_string_sink(file));
  return file;
}

}  // namespace

void write_seeds() {
  write_file("lexicons-corpus/text", kLexicon);
  for (const bool substrings : {false, true}) {
    PatternTable table =
        build_pattern_table(Array<char>(get_host_memory(), kLexicon), {false, substrings}, "");
    write_file("lexicons-corpus/compiled-" + std::to_string(int{substrings}), compile(table));
  }
}

void check_input(std::string_view bytes) {
  write_file("lexicon", repair_checksum(bytes));
  PatternTable table;
  try {
    std::optional<Array<char>> lines = read_lexicon_lines({"lexicon", ""});
    if (!lines) {
      table = load_compiled_lexicon(FileBytes::read("lexicon"));
      find_entries(table, kLexicon);
      lines = Array<char>(get_host_memory(), table.lines.download());
    }
    table =
        build_pattern_table(std::move(*lines), {bytes.size() % 2 == 0, bytes.size() % 3 == 0}, "");
  } catch (const Error&) {
    return;
  }
  const std::string text = std::string(kLexicon).append(is_utf8(bytes) ? bytes : "");
  write_file("compiled", compile(table));
  require(find_entries(load_compiled_lexicon(FileBytes::read("compiled")), text) ==
          find_entries(table, text));
}

}  // namespace nnsim::test
