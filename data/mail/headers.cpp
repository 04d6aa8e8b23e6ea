#include "data/mail/headers.h"

#include <algorithm>
#include <string>

#include "common/base/checksum.h"
#include "data/strings.h"

namespace nnsim {
namespace {

bool is_continuation(std::string_view line) {
  return line.starts_with(' ') || line.starts_with('\t');
}

bool starts_with_empty_line(std::string_view text) {
  return text.starts_with('\n') || text.starts_with("\r\n");
}

// The date formats of "From " lines vary, but each has a time and a year. Some lines have only a
// sender.
bool is_envelope(std::string_view line) {
  if (!line.starts_with("From ")) return false;
  const std::string_view rest = trim_whitespace(line.substr(5));
  if (!rest.contains(' ')) {
    return rest.empty() || rest == "-" || rest == "MAILER-DAEMON" ||
           (rest.contains('@') && !rest.ends_with(':'));
  }
  bool has_time = false;
  bool has_year = false;
  for (size_t index = 0, digit_count = 0; index < rest.size(); ++index) {
    has_time |= digit_count > 0 && rest[index] == ':' && index + 1 < rest.size() &&
                is_digit(rest[index + 1]);
    digit_count = is_digit(rest[index]) ? digit_count + 1 : 0;
    has_year |= digit_count == 4;
  }
  return has_time && has_year && !rest.ends_with(':') && !rest.ends_with('.');
}

}  // namespace

std::string_view get_field_name(std::string_view line) {
  const auto end = std::ranges::find_if(line, [](char c) { return c <= ' ' || c == ':'; });
  const std::string_view name(line.begin(), end);
  const size_t colon = line.find_first_not_of(" \t", name.size());
  return colon != std::string_view::npos && line[colon] == ':' ? name : std::string_view();
}

bool HeaderField::has_name(std::string_view lower_case_name) const {
  return std::ranges::equal(name, lower_case_name, [](char actual, char expected) {
    return (actual >= 'A' && actual <= 'Z' ? actual + ('a' - 'A') : actual) == expected;
  });
}

std::string_view HeaderField::get_value() const {
  return trim_whitespace(raw.substr(raw.find(':') + 1));
}

std::optional<uint64_t> HeaderField::parse_number(int base) const {
  const std::string_view value = get_value();
  uint64_t number = 0;
  const std::errc error = std::from_chars(value.begin(), value.end(), number, base).ec;
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

std::optional<HeaderField> take_header_field(std::string_view& header) {
  if (header.empty() || starts_with_empty_line(header)) return {};
  const char* start = header.data();
  const std::string_view name = get_field_name(header);
  do {
    header.remove_prefix(get_first_line(header).size());
  } while (is_continuation(header));
  return HeaderField{name, {start, header.data()}};
}

std::string unfold_field(const HeaderField* field) {
  std::string value;
  std::string_view rest = field == nullptr ? "" : field->get_value().substr(0, kMaxFieldBytes);
  for (; !rest.empty(); rest.remove_prefix(get_first_line(rest).size()))
    value += strip_line_end(get_first_line(rest));
  if (value.contains('\r')) std::erase(value, '\r');
  return value;
}

RawMessage::RawMessage(std::string_view bytes) : rest(strip_bom(bytes)) {
  const auto skip_line = [this] { rest.remove_prefix(get_first_line(rest).size()); };
  while (starts_with_empty_line(rest)) skip_line();
  if (rest.starts_with("From ") && get_field_name(rest).empty()) skip_line();
  envelope = {bytes.data(), rest.data()};
  read_fields();
}

RawMessage RawMessage::from_part(std::string_view bytes) {
  RawMessage part;
  part.rest = bytes;
  part.read_fields();
  return part;
}

void RawMessage::read_fields() {
  constexpr ptrdiff_t kMaxHeaderBytes = 1 << 20;
  const char* start = rest.data();
  while (const std::optional<HeaderField> field = take_header_field(rest)) {
    if (field->raw.data() - start < kMaxHeaderBytes) {
      fields.push_back(*field);
      continue;
    }
    while (take_header_field(rest)) continue;
    fields.push_back({{}, {field->raw.data(), rest.data()}});
  }
}

const HeaderField* RawMessage::find(std::string_view lower_case_name) const {
  const auto match = std::ranges::find_if(
      fields, [&](const HeaderField& field) { return field.has_name(lower_case_name); });
  return match == fields.end() ? nullptr : &*match;
}

bool RawMessage::is_mail() const {
  constexpr std::string_view kNames[] = {"from",        "to",           "subject",
                                         "date",        "received",     "message-id",
                                         "return-path", "content-type", "delivered-to"};
  return std::ranges::any_of(kNames, [this](std::string_view name) { return find(name); });
}

uint64_t RawMessage::compute_identity() const {
  std::string hashed_text;
  for (const std::string_view name : {"message-id", "received", "date", "from", "subject"}) {
    if (const HeaderField* field = find(name)) hashed_text += field->get_value();
    hashed_text += '|';
  }
  if (find("message-id") == nullptr) hashed_text += rest;
  std::erase_if(hashed_text, is_space);
  return Checksum().add(std::as_bytes(std::span(hashed_text))).get_digest();
}

bool has_return_line_ends(std::string_view bytes) {
  return std::ranges::count(strip_line_end(get_first_line(bytes)), '\r') > 1;
}

ParseError make_return_line_ends_error() {
  return {"the lines end in a carriage return alone", R"(Convert the file with: tr '\r' '\n')"};
}

bool starts_mbox_message(std::string_view bytes) {
  const std::string_view line = get_first_line(bytes);
  return is_envelope(line) && !get_field_name(bytes.substr(line.size())).empty() &&
         RawMessage(bytes).is_mail();
}

bool looks_like_message(std::string_view bytes) {
  const RawMessage message(bytes);
  const auto count = [&](std::string_view name) {
    return std::ranges::count_if(message.fields,
                                 [&](const HeaderField& f) { return f.has_name(name); });
  };
  // The sample may end inside a line.
  const bool is_truncated =
      message.rest.empty() && !message.fields.empty() && count("received") > 0;
  return count("from") == 1 && count("subject") <= 1 && count("") <= (is_truncated ? 1 : 0) &&
         count("subject") + count("date") + count("message-id") + count("to") > 0;
}

}  // namespace nnsim
