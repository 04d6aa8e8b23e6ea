// Formats the output of `explain`.
#pragma once

#include <span>
#include <string>

#include "common/inference/explainer.h"
#include "data/record_batch.h"
#include "data/result_text.h"

namespace nnsim {

enum class ExplanationFormat { kPlain, kColoured, kJsonLines };

class ExplanationWriter {
 public:
  ExplanationWriter(ExplanationFormat format, std::span<const std::string> labels)
      : format_(format), labels_(labels) {}

  // Thread-safe. `index` is the document's in its chunk. Its number is printed if it has no id.
  void append(const FileSchema& file_schema, const Record& record, std::string_view text,
              int64_t index, const Explanation& explanation, ResultText& results) const;

 private:
  void append_paragraph(std::string_view text, const Explanation& explanation,
                        std::string& out) const;
  void append_side(const char* heading, std::span<const TokenAttribution> tokens,
                   std::string& out) const;
  void append_styled(std::string_view style, std::string_view text, std::string& out) const;

  ExplanationFormat format_;
  std::span<const std::string> labels_;
};

}  // namespace nnsim
