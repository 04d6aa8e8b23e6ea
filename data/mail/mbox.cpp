#include "data/mail/mbox.h"

#include <algorithm>

#include "data/mail/headers.h"

#include "data/strings.h"

namespace nnsim {
namespace {

constexpr size_t kHeaderBytes = 64 << 10;
constexpr std::string_view kSeparator = "\nFrom ";

// Counts the BOM and blank lines that may precede the first message of each concatenated file.
size_t count_padding_bytes(std::string_view bytes) {
  const std::string_view rest = strip_bom(bytes);
  return bytes.size() - rest.size() + std::min(rest.find_first_not_of("\r\n"), rest.size());
}

}  // namespace

Mbox::Mbox(InputStream stream) : stream_(std::move(stream)) {
  skip(count_padding_bytes(peek_header(0)));
  const Location location{stream_.get_name(), line_};
  if (!peek(1).empty() && !peek_header(0).starts_with("From ")) {
    throw InputError(location, "this is not an mbox: it does not start with a 'From ' line",
                     "If it is one message, pass --input-format mail.");
  }
  if (has_return_line_ends(peek_header(0))) throw make_return_line_ends_error().locate(location);
}

// Returns fewer than min_bytes only at the end of the file.
std::string_view Mbox::peek(size_t min_bytes) {
  const std::string_view bytes = stream_.peek(min_bytes);
  if (bytes.size() < min_bytes && stream_.get_error())
    throw stream_.get_error()->locate({stream_.get_name(), line_});
  return bytes;
}

std::string_view Mbox::peek_header(size_t offset) {
  return peek(offset + kHeaderBytes).substr(offset, kHeaderBytes);
}

// A Content-Length is trusted only if it points to the end of the file or to another message.
std::optional<size_t> Mbox::find_end_by_length() {
  const RawMessage message(peek_header(0));
  const HeaderField* field = message.find("content-length");
  if (field == nullptr || message.rest.empty()) return {};
  size_t end = field->parse_number(10).value_or(SIZE_MAX);
  if (end > kMaxRecordBytes) return {};
  end += get_first_line(message.rest).end() - peek(0).begin();
  if (peek(end).size() < end) return {};
  end += count_padding_bytes(peek_header(end));
  const std::string_view following = peek_header(end);
  if (following.empty() || (peek(0)[end - 1] == '\n' && starts_mbox_message(following))) return end;
  return {};
}

size_t Mbox::find_end_by_separator() {
  for (size_t offset = 0;;) {
    const size_t size = peek(0).size();
    const size_t separator = find_substring(peek(0), kSeparator, offset);
    if (separator != std::string_view::npos) {
      offset = separator + 1;
      if (starts_mbox_message(peek_header(offset))) return offset;
    } else if (peek(size + 1).size() > size) {
      offset = std::max(offset, size - std::min(size, kSeparator.size()));
    } else {
      return size;
    }
  }
}

void Mbox::skip(size_t size_bytes) {
  line_ += std::ranges::count(peek(0).substr(0, size_bytes), '\n');
  stream_.skip(size_bytes);
}

std::optional<Mbox::Entry> Mbox::read_next() {
  if (peek(1).empty()) return {};
  const std::optional<size_t> declared_size = find_end_by_length();
  const size_t size = declared_size ? *declared_size : find_end_by_separator();
  const Entry entry{peek(0).substr(0, size), line_, !declared_size};
  skip(size);
  return entry;
}

std::string unquote_from_lines(std::string_view message) {
  std::string unquoted;
  size_t copied_bytes = 0;
  for (size_t offset = 0;
       (offset = find_substring(message, ">From ", offset)) != std::string_view::npos; ++offset) {
    const size_t line_end = message.find_last_not_of('>', offset);
    if (line_end == std::string_view::npos || message[line_end] != '\n') continue;
    unquoted += message.substr(copied_bytes, offset - copied_bytes);
    copied_bytes = offset + 1;
  }
  return unquoted.append(message.substr(copied_bytes));
}

bool has_second_message(std::string_view bytes) {
  for (size_t offset = count_padding_bytes(bytes);
       (offset = find_substring(bytes, kSeparator, offset)) != std::string_view::npos;) {
    if (starts_mbox_message(bytes.substr(++offset, kHeaderBytes))) return true;
  }
  return false;
}

}  // namespace nnsim
