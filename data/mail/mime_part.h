// The structure of a MIME message. GMime parses only the fields of each part: its parser of whole
// messages has no limits, takes over 1 kB for each part, and copies every attachment.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "data/mail/headers.h"
#include "data/mail/libraries.h"

namespace nnsim {

// The values of a part's Content-Type, Content-Transfer-Encoding and Content-Disposition.
struct PartHeader {
  // `default_type` applies if there is no Content-Type.
  static PartHeader parse(const RawMessage& part, std::string_view default_type);

  std::string type;  // in lower case, such as "text/plain"
  std::string charset;
  std::string boundary;
  std::string file_name;
  GMimeContentEncoding encoding;
  bool is_attachment;
};

// Yields the parts of a multipart body.
class MultipartReader {
 public:
  MultipartReader(std::string_view body, std::string_view boundary);

  // Returns the header and the body of the next part.
  std::optional<std::string_view> read_next();

 private:
  std::string delimiter_;
  std::string_view rest_;
  bool is_finished_ = false;
};

}  // namespace nnsim
