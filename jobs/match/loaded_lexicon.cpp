#include "jobs/match/loaded_lexicon.h"

#include "common/base/error.h"
#include "data/strings.h"
#include "jobs/character_offsets.h"

namespace nnsim {

LoadedLexicon::LoadedLexicon(PatternTable table, bool overlapping, DeviceOptions device_options)
    : table_(std::move(table)),
      contexts_(device_options, [this, overlapping](ExecutionContext& context) {
        return std::make_unique<MatchSession>(context, table_, overlapping, 1);
      }) {}

std::vector<Match> LoadedLexicon::match(const InMemoryDocuments& documents,
                                        const ProgressCallback& progress) {
  std::vector<Match> all_matches;
  const auto match_chunk = [&](Matcher& matcher, ChunkWork& work) {
    const std::vector<std::string_view>& texts = work.chunk.documents.texts;
    std::vector<Match> chunk_matches;
    matcher.find(texts, MatchMode::kPatterns, [&](std::span<const Match> matches, std::string&) {
      CharacterOffsets offsets;
      for (Match match : matches) {
        match.source_range = offsets.convert(match.source_range, texts[match.document]);
        match.document += work.chunk.first_document;
        chunk_matches.push_back(match);
      }
    });
    const auto size_bytes = static_cast<int64_t>(std::span(chunk_matches).size_bytes());
    work.submit(
        [&, matches = std::move(chunk_matches)](CommitContext&) mutable {
          if (all_matches.empty()) return all_matches.swap(matches);
          all_matches.append_range(matches);
        },
        size_bytes);
  };
  contexts_.use(documents.get_size_bytes(), [&](MatchSession& session) {
    run_in_memory(session, documents, "matching", progress, match_chunk);
  });
  return all_matches;
}

PatternTable build_table_from_entries(std::span<const LexiconEntry> entries, MatchOptions options) {
  const std::string name = "the entries";
  std::string lines;
  const auto append = [&](std::string_view field) {
    for (const char byte : field)
      lines += byte == '\t' || byte == '\n' || byte == '\r' ? ' ' : byte;
  };
  for (const LexiconEntry& entry : entries) {
    append(trim_whitespace(entry.text));
    if (!trim_whitespace(entry.text).empty() && !trim_whitespace(entry.tag).empty()) {
      lines += '\t';
      append(trim_whitespace(entry.tag));
    }
    lines += '\n';
    if (std::ssize(lines) > kMaxLexiconBytes)
      throw InputError({name}, "they are over the limit of 1 GiB", "Split them.");
  }
  return build_pattern_table(Array<char>(get_host_memory(), lines), options, name);
}

}  // namespace nnsim
