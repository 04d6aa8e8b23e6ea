#include <algorithm>

#include "data/formats/parser.h"
#include "data/inputs.h"
#include "data/strings.h"

namespace nnsim {
namespace {

int64_t count_lone_returns(std::string_view text) {
  int64_t count = 0;
  for (size_t offset = 0; (offset = text.find('\r', offset)) != std::string_view::npos;) {
    offset = text.find_first_not_of('\r', offset);
    count += offset != std::string_view::npos && text[offset] != '\n' ? 1 : 0;
  }
  return count;
}

class CarriageReturnCodec final : public Codec {
 public:
  explicit CarriageReturnCodec(bool allows_line_feeds) : allows_line_feeds_(allows_line_feeds) {}

  bool convert(std::string_view& input, std::span<char>& output, bool is_last) override {
    const std::string_view block = input.substr(0, output.size());
    if (!allows_line_feeds_ && block.contains('\n')) {
      throw ParseError{"some lines end in a carriage return alone, and others in a line feed",
                       "Save the file with one kind of line end. If the carriage returns are part "
                       "of the text, specify --input-format."};
    }
    std::ranges::replace_copy(block, output.begin(), '\r', '\n');
    input.remove_prefix(block.size());
    output = output.subspan(block.size());
    return is_last && input.empty();
  }

 private:
  bool allows_line_feeds_;
};

}  // namespace

std::unique_ptr<Codec> detect_line_ends(InputStream& stream, const std::string& path,
                                        const ReadOptions& options) {
  constexpr size_t kSampleBytes = 64 << 10;
  while (stream.peek().size() < kSampleBytes && !stream.peek().contains('\n')) {
    if (!stream.read_block()) break;
  }
  const std::string_view sample = stream.peek().substr(0, kSampleBytes);
  // A file with a NUL near its start is binary, and detect_format names its type.
  if (count_lone_returns(get_first_line(sample)) == 0 || sample.substr(0, 16).contains('\0'))
    return nullptr;
  const std::optional<InputFormat> format = options.format ? options.format : FileName(path).format;
  // A table's header contains no line break. Excel for Mac writes LF only within cells.
  if (format == InputFormat::kCsv || format == InputFormat::kTsv || format == InputFormat::kNumbers)
    return std::make_unique<CarriageReturnCodec>(true);
  const int64_t line_feed_count = std::ranges::count(sample, '\n');
  const bool ends_in_returns = count_lone_returns(sample) > line_feed_count &&
                               (line_feed_count == 0 || !options.format) && !options.any_bytes;
  return ends_in_returns ? std::make_unique<CarriageReturnCodec>(false) : nullptr;
}

}  // namespace nnsim
