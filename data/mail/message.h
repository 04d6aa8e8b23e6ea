// Decodes a message into the text that a mail client shows. Saved models depend on these rules.
#pragma once

#include <string>
#include <vector>

#include "common/base/documents.h"
#include "data/mail/headers.h"

namespace nnsim {

// `text` and `fields` are valid UTF-8, in the format that Documents describes.
struct Message {
  std::string text;  // the subject on a line of its own, the sender, and the body
  std::string fields;
  int64_t time = 0;
  ThreadKeys thread = {};
};

// Throws ParseError if `raw` is not mail, or has too many parts.
Message decode_message(const RawMessage& raw);

// Returns a hash of the first From address, or 0 if there is none.
uint64_t hash_sender(const Message& message);

// Returns the labels in the X-Gmail-Labels field of a Google Takeout export.
std::vector<std::string> parse_gmail_labels(const RawMessage& raw);

}  // namespace nnsim
