#include "data/formats/columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/checksum.h"
#include "data/strings.h"

namespace nnsim {
namespace {

using Names = std::vector<std::string_view>;

struct RoleNames {
  const char* role_name;
  // Default names by rank. A name counts only if no name of a higher rank is present.
  std::vector<Names> default_names;
};

const RoleNames& get_role_names(ColumnRole role) {
  static const RoleNames kRoles[] = {
      {"text",
       {{"text"},
        {"message", "body", "content", "sentence", "document", "review", "comment", "tweet",
         "utterance"},
        {"description", "question", "query", "title", "subject"}}},
      {"label",
       {{"label", "labels"},
        {"category", "categories", "class", "target", "intent", "sentiment"},
        {"topic", "tag", "tags"}}},
      {"id", {}},
      {"group", {}}};
  return kRoles[static_cast<int>(role)];
}

template <class Predicate>
std::vector<size_t> find_indices(std::span<const std::string_view> names,
                                 const Predicate& predicate) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < names.size(); ++i) {
    if (predicate(names[i])) indices.push_back(i);
  }
  return indices;
}

// Returns the candidate indices for each column that `role` needs.
std::vector<std::vector<size_t>> find_candidates(std::span<const std::string_view> names,
                                                 ColumnRole role, const ReadOptions& options) {
  std::vector<std::vector<size_t>> candidates;
  for (const std::string_view requested : get_expected_columns(role, options)) {
    std::vector<size_t> indices = find_indices(names, [&](auto name) { return name == requested; });
    if (indices.empty())
      indices = find_indices(names, [&](auto name) {
        return normalise_column_name(name) == normalise_column_name(requested);
      });
    if (indices.empty()) return {};
    candidates.push_back(std::move(indices));
  }
  if (!candidates.empty()) return candidates;
  // A column that has another role is not a default for this one.
  Names assigned = get_expected_columns(
      role == ColumnRole::kText ? ColumnRole::kLabel : ColumnRole::kText, options);
  assigned.append_range(get_requested_columns(ColumnRole::kGroup, options));
  assigned.append_range(options.skipped_columns);
  const auto is_free = [&](std::string_view name) {
    return !std::ranges::contains(assigned, normalise_column_name(name), normalise_column_name);
  };
  const bool joins_titles =
      role == ColumnRole::kText && (!options.schema || options.schema->joins_title_column);
  const auto is_joined = [&](auto name) { return joins_titles && is_title_column(name); };
  for (const size_t title :
       find_indices(names, [&](auto name) { return is_joined(name) && is_free(name); }))
    candidates.push_back({title});
  for (const Names& rank : get_role_names(role).default_names) {
    std::vector<size_t> indices = find_indices(names, [&](auto name) {
      return std::ranges::contains(rank, normalise_column_name(name)) && !is_joined(name) &&
             is_free(name);
    });
    if (indices.empty()) continue;
    candidates.push_back(std::move(indices));
    break;
  }
  return candidates;
}

}  // namespace

Names get_requested_columns(ColumnRole role, const ReadOptions& options) {
  if (role == ColumnRole::kText) return {options.text_columns.begin(), options.text_columns.end()};
  const std::string& name = role == ColumnRole::kLabel ? options.label_column
                            : role == ColumnRole::kId  ? options.id_column
                                                       : options.group_column;
  return name.empty() ? Names() : Names{name};
}

Names get_expected_columns(ColumnRole role, const ReadOptions& options) {
  Names names = get_requested_columns(role, options);
  if (!names.empty() || !options.schema) return names;
  if (role == ColumnRole::kText) names.append_range(options.schema->text_columns);
  if (role == ColumnRole::kLabel && !options.schema->label_name.empty())
    names.emplace_back(options.schema->label_name);
  return names;
}

void validate_no_column_options(const ReadOptions& options) {
  if (options.group_column.empty()) return;
  throw ParseError{"--group-column needs a table or JSON Lines, and this input has no columns",
                   "Omit the flag."};
}

bool is_title_column(std::string_view name) {
  const std::string key = normalise_column_name(name);
  return key == "title" || key == "subject";
}

std::string normalise_column_name(std::string_view name) {
  return to_lowercase(normalise_nfc(trim_whitespace(name)));
}

std::string join_names(std::span<const std::string_view> names) {
  constexpr size_t kMaxListedNames = 20;
  std::string list;
  for (const std::string_view name : names.first(std::min(names.size(), kMaxListedNames))) {
    list += (list.empty() ? "" : ", ") + quote_excerpt(name);
  }
  return names.size() > kMaxListedNames ? list + ", ..." : list.empty() ? "none" : list;
}

std::vector<size_t> find_columns(std::span<const std::string_view> names, ColumnRole role,
                                 const ReadOptions& options) {
  std::vector<size_t> columns;
  for (const std::vector<size_t>& indices : find_candidates(names, role, options)) {
    if (indices.size() > 1) {
      const char* role_name = get_role_names(role).role_name;
      throw ParseError{
          fmt::format("both {} (number {}) and {} (number {}) could be the {}",
                      quote_excerpt(names[indices[0]]), indices[0] + 1,
                      quote_excerpt(names[indices[1]]), indices[1] + 1, role_name),
          fmt::format("Choose with --{}-column{}.", role_name,
                      role == ColumnRole::kText ? ", or pass it twice to join them" : "")};
    }
    columns.push_back(indices[0]);
  }
  return columns;
}

MatchConfidence get_match_confidence(std::span<const std::string_view> names, ColumnRole role,
                                     const ReadOptions& options) {
  const std::vector<std::vector<size_t>> indices = find_candidates(names, role, options);
  if (indices.empty()) return kNoMatch;
  if (!get_expected_columns(role, options).empty()) return kCertainMatch;
  const std::vector<Names>& ranks = get_role_names(role).default_names;
  const auto rank = std::ranges::find_if(
      ranks, [name = normalise_column_name(names[indices.back()[0]])](const Names& default_names) {
        return std::ranges::contains(default_names, name);
      });
  return static_cast<MatchConfidence>(kCertainMatch - (rank - ranks.begin()));
}

ParseError make_missing_column_error(std::span<const std::string_view> names, ColumnRole role,
                                     const ReadOptions& options, std::string_view noun) {
  const char* role_name = get_role_names(role).role_name;
  const Names expected = get_expected_columns(role, options);
  Names missing = expected;
  std::erase_if(missing, [&](std::string_view name) {
    return std::ranges::contains(names, normalise_column_name(name), normalise_column_name);
  });
  std::string hint = role == ColumnRole::kText || role == ColumnRole::kLabel
                         ? "Specify the columns with --text-column and --label-column."
                         : fmt::format("Correct --{}-column.", role_name);
  if (expected != get_requested_columns(role, options)) {
    hint = fmt::format("The model was trained on {}. Name what to read instead with --{}-column.",
                       join_names(expected), role_name);
  }
  return {fmt::format("no {} {}{} among {}", role_name, noun,
                      missing.empty() ? "" : " " + join_names(missing), join_names(names)),
          hint};
}

uint64_t hash_group(std::string_view value) {
  value = trim_whitespace(value);
  return value.empty() ? 0 : compute_checksum(std::as_bytes(std::span(value)));
}

std::string_view join_texts(std::span<const std::string_view> texts, Arena& arena) {
  if (texts.size() == 1) return texts[0];
  size_t size = 0;
  for (const std::string_view text : texts) size += text.size() + 1;
  char* const start = arena.allocate(size);
  char* end = start;
  for (const std::string_view text : texts) {
    end += text.copy(end, text.size());
    *end++ = ' ';
  }
  return {start, size};
}

}  // namespace nnsim
