#include "jobs/match/lexicon.h"

#include <algorithm>

#include "common/model/compiled_lexicon.h"
#include "data/bytes/input_stream.h"

namespace nnsim {

OpenedLexicon apply_match_options(PatternTable table, MatchOptions options,
                                  const std::string& name) {
  if (table.options == options) return {std::move(table)};
  PatternTable rebuilt = build_pattern_table(std::move(table.lines), options, name);
  rebuilt.storage = table.storage;
  rebuilt.mapping = table.mapping;
  return {std::move(rebuilt), true};
}

OpenedLexicon open_lexicon(const LexiconFile& file, MatchOptions options, bool is_mapped) {
  const std::string name = get_display_name(file.path);
  if (std::optional<Array<char>> lines = read_lexicon_lines(file))
    return {build_pattern_table(std::move(*lines), options, name)};
  PatternTable compiled = load_compiled_lexicon(
      (is_mapped ? FileBytes::map : FileBytes::read)(file.path == "-" ? "/dev/stdin" : file.path));
  options.turkish_i = compiled.options.turkish_i;
  return apply_match_options(std::move(compiled), options, name);
}

std::vector<Diagnostic> get_lexicon_diagnostics(const PatternTable& table) {
  const std::span<const uint32_t> lines(table.entries.data(), table.entries.size());
  for (const char delimiter : {',', ';', '"'}) {
    const auto has_delimiter = [&](uint32_t line) {
      const LexiconEntry entry = table.get_entry(line);
      return delimiter == '"' ? entry.text.starts_with(delimiter)
                              : entry.tag.empty() && entry.text.contains(delimiter);
    };
    if (lines.size() > 1 && std::ranges::all_of(lines, has_delimiter)) {
      return {{"lexicon_dialect", 1,
               std::string("every entry of the lexicon has a '") + delimiter +
                   "', which is matched literally. If it is a table, save it with tabs and "
                   "without quotes"}};
    }
  }
  return {};
}

}  // namespace nnsim
