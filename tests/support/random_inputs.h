// Seeded random input files in each format, with the documents that a reader must find in them.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace nnsim::test {

struct ExpectedDocument {
  int64_t line;
  std::string content;  // the text, or the numbers in decimal with a space after each
  std::string label;

  bool operator==(const ExpectedDocument&) const = default;
};

struct RandomInput {
  std::string bytes;
  std::vector<ExpectedDocument> documents;
  std::vector<int64_t> bad_lines;
  int64_t next_line = 1;

  void append(const std::string& record) {
    bytes += record;
    next_line += std::ranges::count(record, '\n');
  }
};

class InputGenerator {
 public:
  // One record in bad_interval is invalid, on average. With 0, none is.
  InputGenerator(uint32_t seed, int bad_interval) : random_(seed), bad_interval_(bad_interval) {}

  RandomInput generate_lines(size_t size_bytes) {
    return generate("", size_bytes, "__label__a \xFF\n", [&](ExpectedDocument& document) {
      document.content = " " + generate_text({"word", " ", "\xC3\xA9", "_", "\""});
      return "__label__" + document.label + document.content + (draw(4) == 0 ? "\r\n" : "\n");
    });
  }

  // Quoted cells contain lines that look like rows, and quotes on either side of a separator.
  RandomInput generate_table(size_t size_bytes, char separator, char escape) {
    const std::string delimiter(1, separator);
    const std::string bad_row = fmt::format("a{0}b{0}c\n", separator);
    return generate(
        "text" + delimiter + "label\n", size_bytes, bad_row, [&](ExpectedDocument& document) {
          if (draw(3) == 0)
            return (document.content = generate_text({"word", " ", "5\""})) + delimiter +
                   document.label + '\n';
          document.content =
              generate_text({"word", "\n", delimiter, "\"", "row" + delimiter + "a\n", " "});
          std::string cell;
          for (const char byte : document.content) (byte == '"' ? cell += escape : cell) += byte;
          return '"' + cell + '"' + delimiter + document.label + '\n';
        });
  }

  // The first records have no label, so the parser learns the label's field in a later chunk.
  RandomInput generate_json_lines(size_t size_bytes) {
    std::string unlabelled;
    for (int count = draw(200); count > 0; --count) unlabelled += "{\"body\": \"no label\"}\n";
    return generate(
        "{\"body\": \"\"}\n" + unlabelled, size_bytes, "{\"body\": 1}\n",
        [&](ExpectedDocument& document) {
          const std::string text = generate_text({"word", " ", "{", "}"});
          document.content = text + '\n';
          return fmt::format(R"({{"body": "{}\n", "class": "{}"}})", text, document.label) + '\n';
        });
  }

  RandomInput generate_number_table(size_t size_bytes) {
    return generate("x,label,z\n", size_bytes, "1,a,one\n", [&](ExpectedDocument& document) {
      const int x = draw(1000);
      const int z = draw(1000);
      document.content = fmt::format("{} {}.5 ", x, z);
      return fmt::format("{},{},{}.5\n", x, document.label, z);
    });
  }

  // Several files with a header each are concatenated, and each has a higher feature count.
  RandomInput generate_sparse_rows(size_t size_bytes) {
    RandomInput input;
    for (int feature_count = 10; input.bytes.size() < size_bytes; feature_count += 10) {
      const int row_count = 20 + draw(2000);
      input.append(fmt::format("{} {} 3\n", row_count, feature_count));
      for (int row = 0; row < row_count; ++row) {
        add_record(input, fmt::format("1 {}:1\n", feature_count), [&](ExpectedDocument& document) {
          const int index = draw(feature_count);
          document.label = std::to_string(draw(3));
          document.content = fmt::format("{} 2 ", index);
          return fmt::format("{} {}:2\n", document.label, index);
        });
      }
    }
    return input;
  }

  RandomInput generate_mbox(size_t size_bytes, const std::string& label) {
    const std::string envelope = "From a@b Thu Jan  1 00:00:00 1970\n";
    return generate("", size_bytes, "", [&](ExpectedDocument& document) {
      const std::string body = generate_text({"word", " ", "\nFrom here on "}) + '\n';
      document.label = label;
      document.content = "hello\na@b\n" + body + '\n';
      return envelope + "From: a@b\nSubject: hello\n\n" + body;
    });
  }

  int draw(int count) { return static_cast<int>(random_() % count); }

  // Most texts are short, and a few are longer than a chunk.
  std::string generate_text(const std::vector<std::string>& parts) {
    std::string text = "start";
    for (int count = draw(draw(500) == 0 ? 20000 : 60); count > 0; --count)
      text += parts[draw(static_cast<int>(parts.size()))];
    return text + "end";
  }

 private:
  RandomInput generate(const std::string& header, size_t size_bytes, const std::string& bad_record,
                       const auto& format_record) {
    RandomInput input;
    input.append(header);
    while (input.bytes.size() < size_bytes) add_record(input, bad_record, format_record);
    return input;
  }

  // The first records are valid, since they decide the format.
  void add_record(RandomInput& input, const std::string& bad_record, const auto& format_record) {
    if (bad_interval_ > 0 && input.documents.size() > 40 && !bad_record.empty() &&
        draw(bad_interval_) == 0) {
      input.bad_lines.push_back(input.next_line);
      return input.append(bad_record);
    }
    ExpectedDocument document{input.next_line, "",
                              std::string(1, static_cast<char>('a' + draw(3)))};
    input.append(format_record(document));
    input.documents.push_back(std::move(document));
  }

  std::mt19937 random_;
  int bad_interval_;
};

}  // namespace nnsim::test
