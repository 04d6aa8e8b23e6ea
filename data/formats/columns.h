// Finds the columns of a table, or the fields of a JSON object, that hold the text, label and id.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/parse_error.h"
#include "data/record_batch.h"

namespace nnsim {

enum class ColumnRole { kText, kLabel, kId, kGroup };

// Returns the column names that the options give for `role`.
std::vector<std::string_view> get_requested_columns(ColumnRole role, const ReadOptions& options);
// Returns those names or, if there are none, the ones that the model was trained on.
std::vector<std::string_view> get_expected_columns(ColumnRole role, const ReadOptions& options);
// For an input without columns: throws ParseError if an option that cannot be ignored names one.
void validate_no_column_options(const ReadOptions& options);
// Returns `name` trimmed, in NFC and in lower case, for comparisons.
std::string normalise_column_name(std::string_view name);
// Returns the first names as a quoted list, for use in a message.
std::string join_names(std::span<const std::string_view> names);

// True for "title" and "subject", which by default are read before the main text column.
bool is_title_column(std::string_view name);

// Returns the indices in `names` of the expected columns for `role`, or else of those with default
// names. The result is empty if a column is missing. Throws ParseError if a name is ambiguous.
std::vector<size_t> find_columns(std::span<const std::string_view> names, ColumnRole role,
                                 const ReadOptions& options);

// How reliably the best of `names` identifies `role`. kNoMatch means that find_columns finds
// nothing.
enum MatchConfidence { kNoMatch, kWeakMatch, kLikelyMatch, kCertainMatch };
MatchConfidence get_match_confidence(std::span<const std::string_view> names, ColumnRole role,
                                     const ReadOptions& options);

// `noun` is "column" or "field".
ParseError make_missing_column_error(std::span<const std::string_view> names, ColumnRole role,
                                     const ReadOptions& options, std::string_view noun);

// Returns the value of Documents::groups for a cell or field.
uint64_t hash_group(std::string_view value);

// Returns `texts` as one document, separated by spaces.
std::string_view join_texts(std::span<const std::string_view> texts, Arena& arena);

}  // namespace nnsim
