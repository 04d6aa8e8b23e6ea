#include "common/match/tagger.h"

#include "common/match/matcher.h"

namespace nnsim {

Tagger::Tagger(Backend& backend, ThreadPool& pool, std::shared_ptr<const PatternTable> table)
    : table_(std::move(table)),
      matcher_(table_ ? std::make_unique<Matcher>(backend, pool, *table_, false) : nullptr) {}

Tagger::~Tagger() = default;

// Saved models depend on the format of these fields.
const Documents& Tagger::add_tags(const Documents& documents) {
  if (!table_) return documents;  // NOLINT(bugprone-return-const-ref-from-parameter)
  fields_.assign(documents.fields.begin(), documents.fields.end());
  fields_.resize(documents.size());
  matcher_->find(
      documents.texts, MatchMode::kPatterns, [&](std::span<const Match> matches, std::string&) {
        for (const Match& match : matches) {
          for (const uint32_t line : table_->get_entries(match.pattern)) {
            const std::string_view tag = table_->get_entry(line).tag;
            fields_[match.document].append("\ntag=").append(tag.empty() ? "untagged" : tag);
          }
        }
      });
  tagged_.texts = documents.texts;
  tagged_.fields.assign(fields_.begin(), fields_.end());
  return tagged_;
}

}  // namespace nnsim
