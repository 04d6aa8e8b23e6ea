// One JSON object on each line. simdjson validates the structure and only the values that are used,
// so a NaN or a huge number in another field is not an error.
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "data/formats/column_sample.h"
#include "data/formats/columns.h"
#include "data/formats/label_parser.h"
#include "data/formats/parser.h"
#include "data/strings.h"

namespace nnsim {
namespace {

namespace json = simdjson::ondemand;

static_assert(kPaddingBytes >= simdjson::SIMDJSON_PADDING);

// The raw JSON text of an object's or array's values. `names` is empty for an array.
struct Members {
  std::vector<std::string_view> names;
  std::vector<std::string_view> values;
};

// Replaces each unpaired surrogate escape, as in text truncated within an emoji, by U+FFFD.
std::string replace_lone_surrogates(std::string_view raw) {
  std::string repaired(raw);
  const auto is_surrogate = [&](size_t offset, std::string_view digits) {
    return offset + 6 <= repaired.size() && to_lowercase(repaired.substr(offset, 3)) == "\\ud" &&
           digits.contains(repaired[offset + 3]);
  };
  for (size_t offset = 0; (offset = repaired.find('\\', offset)) != std::string::npos;
       offset += 2) {
    if (is_surrogate(offset, "89abAB") && is_surrogate(offset + 6, "cdefCDEF")) {
      offset += 6;
    } else if (is_surrogate(offset, "89abcdefABCDEF")) {
      repaired.replace(offset + 2, 4, "fffd");
    }
  }
  return repaired.append(kPaddingBytes, ' ');
}

class JsonSplitter {
 public:
  // Splits an object or array one level deep. Returns false if `raw` is not valid JSON.
  bool split(std::string_view raw, Arena& arena, Members& out) {
    out.names.clear();
    out.values.clear();
    json::document document;
    if (parser_.iterate(raw.data(), raw.size(), raw.size() + kPaddingBytes).get(document))
      return false;
    const auto add = [&](simdjson::simdjson_result<json::value> value) {
      std::string_view text;
      if (value.raw_json_token().get(text)) return false;
      const bool is_nested = text.starts_with('{') || text.starts_with('[');
      if (is_nested && simdjson::to_json_string(value).get(text)) return false;
      out.values.push_back(trim_whitespace(text));
      return !out.values.back().empty();
    };
    if (raw[0] == '[') {
      for (auto element : document.get_array()) {
        if (!add(element)) return false;
      }
    } else {
      for (auto field : document.get_object()) {
        json::raw_json_string key;
        if (field.key().get(key)) return false;
        std::string_view name;
        if (!unescape(key.raw(), arena, name) || !add(field.value())) return false;
        out.names.push_back(name);
      }
    }
    // current_location() is out of bounds only if nothing follows the value.
    return document.current_location().error() == simdjson::OUT_OF_BOUNDS;
  }

  // `raw` is a quoted string that split() returned. Returns false for an invalid escape.
  bool parse_string(std::string_view raw, Arena& arena, std::string_view& value) const {
    value = raw.substr(1, raw.size() - 2);
    if (!value.contains('\\')) return true;
    const auto decode = [&](const char* from) {
      auto* to = reinterpret_cast<uint8_t*>(arena.allocate(raw.size() + kPaddingBytes));
      const json::raw_json_string raw(reinterpret_cast<const uint8_t*>(from + 1));
      return parser_.unescape(raw, to).get(value) == simdjson::SUCCESS;
    };
    return decode(raw.data()) || decode(replace_lone_surrogates(raw).data());
  }

 private:
  // `start` points just past a string's opening quote.
  bool unescape(const char* start, Arena& arena, std::string_view& value) const {
    const char* end = start;
    while (*end != '"') end += *end == '\\' ? 2 : 1;
    return parse_string({start - 1, end + 1}, arena, value);
  }

  json::parser parser_;
};

const char* describe_json_type(std::string_view raw) {
  switch (raw[0]) {
    case '{': return "an object";
    case '[': return "a list";
    case 'n': return "null";
    case 't':
    case 'f': return "true or false";
    default: return "a number";
  }
}

bool is_json_number(std::string_view raw) {
  simdjson::dom::parser parser;
  const bool digits = raw.find_first_not_of("0123456789") == std::string_view::npos;
  return digits ? raw == "0" || raw[0] != '0' : parser.parse(raw.data(), raw.size()).is_number();
}

// The fields of the first records. A value is a string's contents, or else its JSON text.
struct FieldSample : ColumnSample {
  std::optional<size_t> find_column(std::string_view name) const {
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
  }

  std::vector<std::string_view> names;
};

// What a JsonParser has resolved, apart from its FileSchema.
struct FieldRoles {
  std::string id_name;
  std::vector<std::string> sampled_titles;  // title fields, which the first record may lack
  std::vector<std::string> categorical_titles;
  std::vector<std::string> sampled_names;
  std::set<std::string, std::less<>> unseen_names;  // named fields that no record has had yet
  LabelParser label_parser;
};

class JsonParser final : public RecordParser {
 public:
  JsonParser(FileSchema file_schema, const ReadOptions& options)
      : RecordParser(std::move(file_schema)),
        options_(options),
        roles_{.label_parser = LabelParser(options)} {
    file_schema_.has_ids = !options.id_column.empty();
  }

  // Resolves what the first record does not show. Returns false if that needs more lines.
  bool inspect_records(Lines lines) {
    Arena arena;
    const FieldSample sample = sample_fields(lines, arena);
    if (!sample.is_complete) return false;
    for (size_t column = 0; column < sample.names.size(); ++column) {
      const std::string_view name = sample.names[column];
      roles_.sampled_names.emplace_back(name);
      if (!is_title_column(name)) continue;
      (holds_categories(sample.columns[column]) ? roles_.categorical_titles : roles_.sampled_titles)
          .emplace_back(name);
    }
    std::vector<std::string_view> labels;
    for (const std::string_view& name : sample.names) {
      if (get_match_confidence({&name, 1}, ColumnRole::kLabel, options_) ==
          std::max(get_match_confidence(sample.names, ColumnRole::kLabel, options_), kWeakMatch))
        labels.append_range(sample.get_values(sample.find_column(name)));
    }
    roles_.label_parser = LabelParser(options_, labels);
    if (options_.group_column.empty()) return true;
    const std::vector<size_t> group = find_columns(sample.names, ColumnRole::kGroup, options_);
    file_schema_.group_column = group.empty() ? options_.group_column : sample.names[group[0]];
    roles_.unseen_names.insert(file_schema_.group_column);
    return true;
  }

  void parse(Lines lines, Arena& arena, ParsedRecord& out) override {
    out.record.raw = get_first_line(lines.bytes);
    const std::string_view line = trim_whitespace(out.record.raw);
    if (line.empty()) {
      out.kind = ParsedRecord::kNoRecord;
      return;
    }
    if (line[0] != '{' || !splitter_.split(line, arena, fields_)) throw make_object_error(line);
    if (file_schema_.text_columns.empty()) resolve_text_fields(arena);
    if (!std::ranges::equal(fields_.names, checked_names_)) {
      validate_field_choice(ColumnRole::kText, file_schema_.text_columns.back(), "--text-column");
      validate_field_choice(ColumnRole::kLabel, file_schema_.label_column, "--label-column");
      checked_names_.assign(fields_.names.begin(), fields_.names.end());
    }
    std::erase_if(roles_.unseen_names,
                  [&](auto& name) { return !find_field(name, arena).empty(); });
    if (file_schema_.has_ids) read_id(arena, out.record);
    if (const std::string& name = file_schema_.group_column; !name.empty()) {
      if (const std::string_view raw = find_field(name, arena); !is_absent(raw))
        out.group = hash_group(parse_scalar(name, raw, arena));
    }

    texts_.clear();
    for (const std::string& name : file_schema_.text_columns) {
      const std::string_view raw = find_field(name, arena);
      if (raw.starts_with('"')) {
        texts_.push_back(parse_scalar(name, raw, arena));
      } else if (file_schema_.text_columns.size() == 1 || !is_absent(raw)) {
        throw make_type_error(name, raw, "a string");
      }
    }
    if (texts_.empty()) throw make_type_error(file_schema_.text_columns[0], {}, "a string");
    out.text = join_texts(texts_, arena);
    if (options_.labelled) read_labels(arena, out.labels);
  }

  std::unique_ptr<RecordParser> fork() const override {
    auto forked = std::make_unique<JsonParser>(file_schema_, options_);
    forked->roles_ = roles_;
    forked->state_version_ = state_version_;
    return forked;
  }

  void join(const RecordParser& forked) override {
    std::erase_if(roles_.unseen_names, [&](const std::string& name) {
      return !static_cast<const JsonParser&>(forked).roles_.unseen_names.contains(name);
    });
  }

  void finish() const override {
    if (roles_.unseen_names.empty() || file_schema_.text_columns.empty()) return;
    const std::string& name = *roles_.unseen_names.begin();
    const bool is_text = std::ranges::contains(file_schema_.text_columns, name);
    throw InputError({file_schema_.name}, "no record has the field " + quote_excerpt(name),
                     is_text ? "Name the fields to read with --text-column." : "Correct the name.");
  }

  std::string get_label_hint() const override {
    const std::vector<std::string_view> expected =
        get_expected_columns(ColumnRole::kLabel, options_);
    if (!expected.empty() && file_schema_.label_column.empty()) {
      return fmt::format("No record has the field {}; specify another with --label-column.",
                         quote_excerpt(expected[0]));
    }
    return "Specify the field that holds it with --label-column.";
  }

 private:
  static bool is_absent(std::string_view raw) {
    return raw.empty() || raw == "null" || raw == "NaN";
  }

  static ParseError make_object_error(std::string_view line) {
    const bool is_multiline = line[0] == '[' || line == "{";
    return {
        is_multiline
            ? "expected one JSON object on each line, not an array or an object over several lines"
            : "the line is not one JSON object: " + quote_excerpt(line),
        is_multiline ? "Convert it to JSON Lines, for example with `jq -c '.[]' FILE`."
                     : "Correct the line."};
  }

  static ParseError make_type_error(const std::string& name, std::string_view raw,
                                    const char* expected) {
    return {raw.empty() ? fmt::format("the field {} is missing", quote_excerpt(name))
                        : fmt::format("the field {} is {}, not {}", quote_excerpt(name),
                                      describe_json_type(raw), expected),
            "Correct the record."};
  }

  FieldSample sample_fields(Lines lines, Arena& arena) {
    constexpr size_t kMaxFields = 1000;
    FieldSample sample;
    while (sample.needs_more_records() && !lines.bytes.empty()) {
      const std::string_view raw = get_first_line(lines.bytes);
      const std::string_view line = trim_whitespace(raw);
      lines.bytes.remove_prefix(raw.size());
      sample.size_bytes += std::ssize(raw);
      if (!line.starts_with('{') || !is_utf8(line) || !splitter_.split(line, arena, fields_))
        continue;
      // A nested field has a column only if an option names it.
      for (const std::string_view name : get_expected_columns(ColumnRole::kLabel, options_)) {
        const std::string_view value = name.contains('.') ? find_field(name, arena) : "";
        if (value.empty()) continue;
        fields_.names.push_back(name);
        fields_.values.push_back(value);
      }
      for (auto [name, value] : std::views::zip(fields_.names, fields_.values)) {
        const size_t column = sample.find_column(name).value_or(sample.names.size());
        if (column == kMaxFields) continue;
        if (column == sample.names.size()) sample.names.push_back(name);
        sample.columns.resize(sample.names.size());
        sample.columns[column].resize(sample.record_count + 1);
        std::string_view& sampled = sample.columns[column].back();
        if (!is_absent(value)) sampled = value;
        if (value[0] == '"') splitter_.parse_string(value, arena, sampled);
      }
      ++sample.record_count;
    }
    for (auto& values : sample.columns) values.resize(sample.record_count);
    sample.is_complete = lines.is_last || !sample.needs_more_records();
    return sample;
  }

  void resolve_text_fields(Arena& arena) {
    std::vector<std::string> names = resolve_names(ColumnRole::kText, arena);
    if (get_expected_columns(ColumnRole::kText, options_).empty()) {
      const std::string main_name = names.back();
      std::erase_if(names, [&](const std::string& name) {
        const std::string_view raw = find_field(name, arena);
        return name != main_name && (std::ranges::contains(roles_.categorical_titles, name) ||
                                     (!raw.starts_with('"') && !is_absent(raw)));
      });
      for (const std::string& title : roles_.sampled_titles) {
        const std::string_view pair[] = {title, main_name};
        if (find_field(title, arena).empty() &&
            find_columns(pair, ColumnRole::kText, options_).size() == 2)
          names.insert(names.begin(), title);
      }
    } else {
      roles_.unseen_names.insert_range(names);
    }
    file_schema_.text_columns = std::move(names);
    list_unused_fields();
    ++state_version_;
  }

  void list_unused_fields() {
    file_schema_.unused_columns = roles_.sampled_names;
    std::erase_if(file_schema_.unused_columns, [&](const std::string& name) {
      const auto reads_field = [&](const std::string& used) {
        return used == name || used.starts_with(name + '.');
      };
      return std::ranges::any_of(file_schema_.text_columns, reads_field) ||
             reads_field(file_schema_.label_column) || reads_field(file_schema_.group_column);
    });
  }

  // Returns the field names for `role`, as the current record spells them.
  std::vector<std::string> resolve_names(ColumnRole role, Arena& arena) {
    const std::vector<std::string_view> expected = get_expected_columns(role, options_);
    std::vector<std::string> names;
    for (const size_t column : find_columns(fields_.names, role, options_)) {
      names.emplace_back(fields_.names[column]);
    }
    if (!names.empty()) return names;
    bool has_any = false;
    for (const std::string_view name : expected) {
      const auto match =
          std::ranges::find(fields_.names, normalise_column_name(name), normalise_column_name);
      names.emplace_back(match == fields_.names.end() ? name : *match);
      has_any |= !find_field(names.back(), arena).empty();
    }
    if (has_any) return names;
    if (role == ColumnRole::kLabel) return {};  // The record may be unlabelled.
    throw make_missing_column_error(fields_.names, role, options_, "field");
  }

  // Throws ParseError if this record has a field that ranks above the one chosen from the first
  // record.
  void validate_field_choice(ColumnRole role, const std::string& chosen_name,
                             const char* flag) const {
    if (chosen_name.empty() || !get_expected_columns(role, options_).empty()) return;
    const std::string_view name = chosen_name;
    if (get_match_confidence(fields_.names, role, options_) <=
        get_match_confidence({&name, 1}, role, options_))
      return;
    const std::string_view better_name =
        fields_.names[find_columns(fields_.names, role, options_).back()];
    throw ParseError{fmt::format("this record has the field {}, but earlier ones were read by {}",
                                 quote_excerpt(better_name), quote_excerpt(chosen_name)),
                     fmt::format("Choose with {}.", flag)};
  }

  // Returns the raw value, or an empty view. A name such as meta.label is a path unless a field has
  // it.
  std::string_view find_field(std::string_view name, Arena& arena) {
    for (const Members* object = &fields_;; object = &nested_) {
      const auto get_value = [&](std::string_view key) {
        // The last of duplicate names wins, as in other JSON parsers.
        const auto match = std::find(object->names.rbegin(), object->names.rend(), key);
        return match == object->names.rend() ? ""
                                             : object->values[object->names.rend() - match - 1];
      };
      const size_t dot = name.find('.');
      const std::string_view direct_value = get_value(name);
      if (!direct_value.empty() || dot == std::string_view::npos) return direct_value;
      const std::string_view outer = get_value(name.substr(0, dot));
      if (!outer.starts_with('{') || !splitter_.split(outer, arena, nested_)) return {};
      name.remove_prefix(dot + 1);
    }
  }

  // Returns a string's value, or the raw text of a number or boolean.
  std::string_view parse_scalar(const std::string& name, std::string_view raw, Arena& arena) const {
    if (raw.empty() || raw == "null" || raw[0] == '{' || raw[0] == '[') {
      throw make_type_error(name, raw, "a string or a number");
    }
    std::string_view value = raw;
    if (raw[0] == '"' ? !splitter_.parse_string(raw, arena, value)
                      : raw != "true" && raw != "false" && !is_json_number(raw)) {
      throw ParseError{fmt::format("the field {} is not valid JSON", quote_excerpt(name)),
                       "Correct the record."};
    }
    return value;
  }

  void read_id(Arena& arena, Record& record) {
    std::string& name = roles_.id_name;
    if (name.empty()) {
      name = resolve_names(ColumnRole::kId, arena)[0];
      ++state_version_;
    }
    const std::string_view raw = find_field(name, arena);
    record.id = parse_scalar(name, raw, arena);
    record.id_is_number = raw[0] != '"';
  }

  void read_labels(Arena& arena, std::vector<std::string_view>& labels) {
    std::string& name = file_schema_.label_column;
    if (name.empty()) {
      const std::vector<std::string> match = resolve_names(ColumnRole::kLabel, arena);
      if (match.empty()) return;
      name = match[0];
      list_unused_fields();
      ++state_version_;
    }
    const std::string_view raw = find_field(name, arena);
    nested_.values.assign(1, raw);
    if (raw.starts_with('[') && !splitter_.split(raw, arena, nested_))
      throw make_object_error(raw.substr(1));
    for (const std::string_view value : nested_.values) {
      if (!is_absent(value))
        roles_.label_parser.split_value(parse_scalar(name, value, arena), labels);
    }
    roles_.label_parser.decode_indicators(arena, labels);
  }

  const ReadOptions& options_;
  JsonSplitter splitter_;
  Members fields_;
  Members nested_;
  std::vector<std::string> checked_names_;
  FieldRoles roles_;
  std::vector<std::string_view> texts_;
};

}  // namespace

// Also true for the start of an array or a multi-line object, for which the parser has a clear
// error.
bool is_json_object(std::string_view line) {
  line = trim_whitespace(line);
  if (line == "[" || line == "{") return true;
  Arena arena;
  Members members;
  return (line.starts_with('{') || line.starts_with("[{")) &&
         JsonSplitter().split(line, arena, members) && !members.values.empty();
}

void append_json_without(std::string_view object,
                         const std::function<bool(std::string_view name)>& is_excluded,
                         std::string& out) {
  Arena arena;
  Members members;
  if (!JsonSplitter().split(object, arena, members) ||
      std::ranges::all_of(members.names, is_excluded)) {
    out += object;
    return;
  }
  // A member extends from the preceding brace or comma to the end of its value.
  char delimiter = '{';
  const char* start = object.data();
  for (size_t i = 0; i < members.names.size(); ++i) {
    const std::string_view member(start, members.values[i].end());
    start = member.end();
    if (is_excluded(members.names[i])) continue;
    (out += std::exchange(delimiter, ',')) += member.substr(member.find_first_of("{,") + 1);
  }
  out.append(start, object.end());
}

// Without labels, a pipe's first record gets its result at once.
FormatDetection open_json_lines(FileSchema file_schema, Lines lines, const ReadOptions& options) {
  auto parser = std::make_unique<JsonParser>(std::move(file_schema), options);
  if (options.labelled && !parser->inspect_records(lines)) return {};
  return {std::move(parser)};
}

}  // namespace nnsim
