// Splits an mbox file into messages.
#pragma once

#include <optional>
#include <string>

#include "data/bytes/input_stream.h"

namespace nnsim {

class Mbox {
 public:
  struct Entry {
    std::string_view raw;  // from its "From " line to the next; valid until the next call
    int64_t line;
    bool is_quoted;  // true unless a Content-Length delimits the message
  };

  // Throws InputError if the stream is not an mbox.
  explicit Mbox(InputStream stream);

  // Returns nothing at the end. Throws InputError if the stream is corrupt.
  std::optional<Entry> read_next();
  int64_t take_progress_bytes() { return stream_.take_progress_bytes(); }

 private:
  std::string_view peek(size_t min_bytes);
  std::string_view peek_header(size_t offset);
  std::optional<size_t> find_end_by_length();
  size_t find_end_by_separator();
  void skip(size_t size_bytes);

  InputStream stream_;
  int64_t line_ = 1;
};

// Removes one '>' from each line that starts with one or more '>' and then "From ".
std::string unquote_from_lines(std::string_view message);

// True if `bytes`, which start with a message, contain the start of another.
bool has_second_message(std::string_view bytes);

}  // namespace nnsim
