#include "data/imap/response.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "data/parse_error.h"
#include "data/strings.h"

namespace nnsim {
namespace {

ParseError make_syntax_error() {
  return {"the server's response is not valid IMAP", "Check the host and the port."};
}

std::string take_quoted_string(std::string_view& rest) {
  std::string text;
  for (size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == '"') {
      rest.remove_prefix(i + 1);
      return text;
    }
    if (rest[i] == '\\' && i + 1 < rest.size()) ++i;
    text += rest[i];
  }
  throw make_syntax_error();
}

std::string take_literal(std::string_view& rest) {
  const std::string_view line = get_first_line(rest);
  const std::optional<size_t> size = parse_literal_size(line);
  if (!size || *size > rest.size() - line.size()) throw make_syntax_error();
  const std::string_view literal = rest.substr(line.size(), *size);
  rest.remove_prefix(line.size() + *size);
  return std::string(literal);
}

// Takes values up to a closing parenthesis or the end.
ImapValue take_list(std::string_view& rest, int depth, size_t max_count = SIZE_MAX) {
  constexpr int kMaxDepth = 32;
  if (depth > kMaxDepth) throw make_syntax_error();
  ImapValue list;
  while (!rest.empty() && list.items.size() < max_count) {
    const char first = rest[0];
    if (first == '"' || first == '{') {
      list.items.push_back({first == '"' ? take_quoted_string(rest) : take_literal(rest)});
    } else if (is_space(first) || first == '(' || first == ')') {
      rest.remove_prefix(1);
      if (first == ')') break;
      if (first == '(') list.items.push_back(take_list(rest, depth + 1));
    } else {
      const std::string_view atom = rest.substr(0, rest.find_first_of(" ()\r\n"));
      list.items.push_back({std::string(atom == "NIL" ? "" : atom)});
      rest.remove_prefix(atom.size());
    }
  }
  return list;
}

}  // namespace

const ImapValue& ImapValue::operator[](size_t index) const {
  static const ImapValue kEmpty;
  return index < items.size() ? items[index] : kEmpty;
}

const ImapValue& ImapValue::find_attribute(std::string_view prefix) const {
  size_t index = 0;
  while (index < items.size() &&
         to_lowercase(items[index].text.substr(0, prefix.size())) != to_lowercase(prefix))
    index += 2;
  return (*this)[index + 1];
}

bool ImapValue::equals(std::string_view atom) const {
  return text.size() == atom.size() && to_lowercase(text) == to_lowercase(atom);
}

bool ImapValue::contains(std::string_view atom) const {
  return std::ranges::any_of(items, [&](const ImapValue& item) { return item.equals(atom); });
}

int64_t ImapValue::to_number() const { return parse_integer<int64_t>(text).value_or(0); }

ImapValue parse_imap_response(std::string_view response) {
  if (response.starts_with('+')) return {"", {{"+"}}};
  ImapValue values = take_list(response, 0, 2);
  const auto is_status = [&](const char* name) { return values[1].equals(name); };
  if (!std::ranges::any_of(std::array{"OK", "NO", "BAD", "BYE"}, is_status)) {
    values.items.append_range(take_list(response, 0).items | std::views::as_rvalue);
    return values;
  }
  response = trim_whitespace(response);
  ImapValue code;
  if (const size_t end = response.find(']');
      response.starts_with('[') && end != std::string_view::npos) {
    for (std::string& word : split_string(response.substr(1, end - 1), " "))
      code.items.push_back({std::move(word)});
    response = trim_whitespace(response.substr(end + 1));
  }
  values.items.push_back(std::move(code));
  values.items.push_back({std::string(response)});
  return values;
}

std::optional<size_t> parse_literal_size(std::string_view line) {
  line = strip_line_end(line);
  const size_t brace = line.rfind('{');
  if (!line.ends_with('}') || brace == std::string_view::npos) return {};
  return parse_integer<size_t>(line.substr(brace + 1, line.size() - brace - 2));
}

std::string quote_imap_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char byte : text) {
    if (byte == '\r' || byte == '\n' || byte == 0)
      throw ParseError{"the folder name " + quote_excerpt(text) + " has a control character",
                       "Rename the folder."};
    if (byte == '"' || byte == '\\') quoted += '\\';
    quoted += byte;
  }
  return quoted + '"';
}

}  // namespace nnsim
