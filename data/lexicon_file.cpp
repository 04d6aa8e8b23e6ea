#include "data/lexicon_file.h"

#include <algorithm>

#include "common/match/pattern_table.h"
#include "data/bytes/input_stream.h"
#include "data/inputs.h"
#include "data/strings.h"

namespace nnsim {
namespace {

void read_lexicon_text(InputStream& stream, Array<char>& text) {
  const auto locate = [&](int64_t offset) {
    return Location{stream.get_name(), 1 + std::count(text.data(), text.data() + offset, '\n')};
  };
  for (std::string_view block; !(block = stream.peek(1)).empty(); stream.skip(block.size())) {
    text.append(block);
    if (const size_t nul = block.find('\0'); nul != std::string_view::npos) {
      throw InputError(
          locate(text.size() - std::ssize(block.substr(nul))),
          "the lexicon has a NUL byte, so it is UTF-16 or not text",
          "Save it as text, or specify its encoding, as in --lexicon-encoding UTF-16.");
    }
    if (text.size() > kMaxLexiconBytes) {
      throw InputError({stream.get_name()}, "the lexicon is larger than the limit of 1 GiB",
                       "Split it.");
    }
  }
  if (std::optional<ParseError> error = stream.get_error()) {
    // The stream's hint names --encoding, which applies to a job's inputs.
    if (const size_t flag = error->hint.find("--encoding"); flag != std::string::npos)
      error->hint.insert(flag + 2, "lexicon-");
    throw error->locate(locate(text.size()));
  }
}

// Writes `line` to `out` without the white space around its fields, and returns the end of what it
// wrote. `out` may overlap the line, but does not point past its start.
char* write_trimmed_line(std::string_view line, const Location& location, char* out) {
  const size_t tab = line.find('\t');
  const std::string_view entry = trim_whitespace(line.substr(0, tab));
  const std::string_view tag = tab < line.size() ? trim_whitespace(line.substr(tab)) : "";
  if (entry.empty() && !tag.empty()) {
    throw InputError(location, "the tag " + quote_excerpt(tag) + " has no entry before it",
                     "Write the entry, a tab and the tag, or remove the tab.");
  }
  if (tag.contains('\t')) {
    throw InputError(location, "the line has more than two columns",
                     "Keep the entry and its tag, as with: cut -f 1,2");
  }
  const auto append = [&out](std::string_view field, char terminator) {
    if (field.data() != out) std::memmove(out, field.data(), field.size());
    out += field.size();
    *out++ = terminator;
  };
  append(entry, tag.empty() ? '\n' : '\t');
  if (!tag.empty()) append(tag, '\n');
  return out;
}

// Trims every line in place. A line ends in LF, CRLF or CR.
void trim_lines(Array<char>& text, Location location) {
  const int64_t size = text.size();
  text.resize(size + 1)[size] = '\n';
  char* out = text.data();
  for (const char *cursor = text.data(), *end = cursor + size; cursor < end;) {
    const char* line_end =
        std::find_if(cursor, end, [](char byte) { return byte == '\n' || byte == '\r'; });
    const std::string_view line(cursor, line_end);
    cursor = line_end + (line_end[0] == '\r' && line_end[1] == '\n' ? 2 : 1);
    ++location.line;
    out = write_trimmed_line(line, location, out);
  }
  text.resize(out - text.data());
}

}  // namespace

std::optional<Array<char>> read_lexicon_lines(const LexiconFile& file) {
  Array<char> text;
  try {
    InputStream stream(file.path, file.encoding);
    if (starts_as_tensor_file(stream.peek(kFileTypeBytes))) return std::nullopt;
    validate_file_type(stream.peek(), true);
    read_lexicon_text(stream, text);
  } catch (const ParseError& error) {
    throw error.locate({get_display_name(file.path)});
  } catch (const UsageError&) {
    throw UsageError(
        "--lexicon-encoding: " + quote_excerpt(file.encoding) + " is not a known encoding",
        "Use a name that `iconv --list` prints.");
  }
  trim_lines(text, {get_display_name(file.path)});
  return text;
}

}  // namespace nnsim
