// The header field that `filter` adds.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace nnsim {

// Returns "X-Nnsim: ACTION PROBABILITY LABEL", which may be folded, with LF line ends.
std::string format_result_field(std::string_view action, float probability, std::string_view label);

// Copies a message with `field`, which may be empty, as its first field, and without any other
// X-Nnsim field. All other bytes are unchanged. It allocates no memory.
class ResultHeaderWriter {
 public:
  ResultHeaderWriter(std::string_view field, std::function<void(std::string_view)> output)
      : field_(field), output_(std::move(output)) {}

  // `bytes` may end inside a line, but not inside a field's name.
  void write(std::string_view bytes);

 private:
  void start_line(std::string_view line);

  enum class Section { kEnvelope, kHeader, kBody };

  std::string_view field_;
  std::function<void(std::string_view)> output_;
  Section section_ = Section::kEnvelope;
  bool uses_crlf_ = false;
  bool is_at_start_ = true;
  bool is_at_line_start_ = true;
  bool is_in_result_field_ = false;
};

}  // namespace nnsim
