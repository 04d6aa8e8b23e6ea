#include "jobs/explain/output.h"

#include <fmt/format.h>

#include "data/escapes.h"
#include "data/strings.h"
#include "jobs/explain/excerpt.h"

namespace nnsim {
namespace {

// ANSI Select Graphic Rendition codes.
constexpr std::string_view kBold = "1";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kRed = "31";

std::string get_style(float strength) {
  constexpr float kStrong = 0.5F;
  if (strength == 0) return {};
  const std::string_view colour = strength > 0 ? kGreen : kRed;
  return std::abs(strength) < kStrong ? std::string(colour) : fmt::format("{};{}", kBold, colour);
}

void append_json_attributions(const char* key, std::span<const TokenAttribution> tokens,
                              std::string& out) {
  fmt::format_to(std::back_inserter(out), R"(,"{}":[)", key);
  for (const TokenAttribution& token : tokens) {
    append_json_string(token.text, out += &token == tokens.data() ? R"({"text":)" : R"(,{"text":)");
    fmt::format_to(std::back_inserter(out), R"(,"weight":{:.4g},"offsets":[)", token.weight);
    for (size_t i = 0; i < token.ranges.size() && !token.in_fields; ++i) {
      fmt::format_to(std::back_inserter(out), "{}[{},{}]", i > 0 ? "," : "", token.ranges[i].begin,
                     token.ranges[i].end);
    }
    out += "]}";
  }
  out += ']';
}

}  // namespace

void ExplanationWriter::append(const FileSchema& file_schema, const Record& record,
                               std::string_view text, int64_t index, const Explanation& explanation,
                               ResultText& results) const {
  std::string& out = results.text;
  if (format_ != ExplanationFormat::kJsonLines) {
    if (index > 0 || results.first_document != 0) out += '\n';
    if (file_schema.has_ids) {
      out += make_printable(record.id);
    } else {
      results.append_document_number(index);
    }
    if (record.is_bad) {
      out += "  (a bad record)\n";
    } else {
      append_paragraph(text, explanation, out);
    }
    return;
  }

  out += R"({"id":)";
  if (file_schema.has_ids) {
    append_json_id(record, out);
  } else {
    results.append_document_number(index);
  }
  if (record.is_bad) {
    out += R"(,"label":null,"probability":null)";
  } else {
    append_json_string(labels_[explanation.best.label], out += R"(,"label":)");
    fmt::format_to(std::back_inserter(out), R"(,"probability":{:.6f})",
                   explanation.best.probability);
  }
  append_json_attributions("for", explanation.attributions.supporting, out);
  append_json_attributions("against", explanation.attributions.opposing, out);
  append_json_string(text, out += R"(,"text":)");
  out += "}\n";
}

void ExplanationWriter::append_paragraph(std::string_view text, const Explanation& explanation,
                                         std::string& out) const {
  const Attributions& attributions = explanation.attributions;
  append_styled(kBold, make_printable(labels_[explanation.best.label]), out += "  ");
  fmt::format_to(std::back_inserter(out), "  {:.6f}\n", explanation.best.probability);
  if (const std::vector<Passage> passages = make_excerpt(text, attributions); !passages.empty()) {
    out += "  text     ";
    for (const Passage& passage : passages)
      append_styled(get_style(passage.strength), passage.text, out);
    out += '\n';
  }
  append_side("for", attributions.supporting, out);
  append_side("against", attributions.opposing, out);
  if (attributions.supporting.empty() && attributions.opposing.empty())
    out += "  (no word contributed)\n";
}

void ExplanationWriter::append_side(const char* heading, std::span<const TokenAttribution> tokens,
                                    std::string& out) const {
  if (tokens.empty()) return;
  fmt::format_to(std::back_inserter(out), "  {:<7}", heading);
  for (const TokenAttribution& token : tokens) {
    append_styled(token.weight > 0 ? kGreen : kRed, format_short_name(token.text), out += "  \"");
    fmt::format_to(std::back_inserter(out), "\" {:+.3f}", token.weight);
  }
  out += '\n';
}

void ExplanationWriter::append_styled(std::string_view style, std::string_view text,
                                      std::string& out) const {
  if (format_ != ExplanationFormat::kColoured || style.empty()) {
    out += text;
  } else {
    fmt::format_to(std::back_inserter(out), "\x1B[{}m{}\x1B[0m", style, text);
  }
}

}  // namespace nnsim
