#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <vector>

namespace nnsim {

// The formatted results of consecutive documents.
struct ResultText {
  // Appends the 1-based number in the output of the chunk's document `index`. If first_document is
  // not yet known, the number is left out until insert_document_numbers.
  void append_document_number(int64_t index) {
    if (!first_document) return missing_numbers.push_back({text.size(), index});
    const fmt::format_int digits(*first_document + index + 1);
    text.append(digits.data(), digits.size());
  }

  // `other` has the same first_document.
  void append(const ResultText& other) {
    for (const auto [offset, index] : other.missing_numbers)
      missing_numbers.push_back({text.size() + offset, index});
    text += other.text;
  }

  void insert_document_numbers(int64_t known_first_document) {
    if (missing_numbers.empty()) return;
    const std::string original = std::exchange(text, {});
    first_document = known_first_document;
    size_t copied_bytes = 0;
    for (const auto [offset, index] : std::exchange(missing_numbers, {})) {
      text.append(original, copied_bytes, offset - copied_bytes);
      copied_bytes = offset;
      append_document_number(index);
    }
    text.append(original, copied_bytes);
  }

  struct MissingNumber {
    size_t offset;  // in `text`
    int64_t index;
  };

  std::optional<int64_t> first_document = 0;  // the number of documents before the chunk
  std::string text = {};
  std::vector<MissingNumber> missing_numbers = {};
  int64_t result_count = 0;
  int64_t escaped_cell_count = 0;  // table cells that were given an apostrophe
};

}  // namespace nnsim
