#include "data/mail/mime_part.h"

#include "data/mail/charsets.h"
#include "data/mail/field_cache.h"
#include "data/mail/transfer_encodings.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Replaces the charset of each RFC 2231 value, such as name*=latin1''caf%E9, with iconv's name.
std::string normalise_parameters(const std::string& field_value) {
  std::string value = normalise_encoded_words(field_value);
  for (size_t begin = 0; (begin = value.find("*=", begin)) != std::string::npos;) {
    begin += value[begin + 2] == '"' ? 3 : 2;
    const size_t end = value.find_first_of("';", begin);
    if (end != std::string::npos && end > begin && value[end] == '\'')
      value.replace(begin, end - begin, get_iconv_name(value.substr(begin, end - begin)));
  }
  return value;
}

PartHeader parse_part_fields(const std::string& type_field, const std::string& encoding_field,
                             const std::string& disposition_field) {
  const GMime& gmime = get_gmime();
  const auto type = adopt_object(
      gmime.g_mime_content_type_parse(nullptr, normalise_parameters(type_field).c_str()));
  const auto get_parameter = [&](const char* name) {
    return std::string(to_view(gmime.g_mime_content_type_get_parameter(type.get(), name)));
  };
  PartHeader header{
      to_lowercase(std::string(to_view(type->type)).append("/").append(to_view(type->subtype))),
      get_parameter("charset"),
      get_parameter("boundary"),
      get_parameter("name"),
      gmime.g_mime_content_encoding_from_string(encoding_field.c_str()),
      false};
  if (disposition_field.empty()) return header;
  const auto disposition = adopt_object(gmime.g_mime_content_disposition_parse(
      nullptr, normalise_parameters(disposition_field).c_str()));
  header.is_attachment = gmime.g_mime_content_disposition_is_attachment(disposition.get()) != 0;
  if (const char* name =
          gmime.g_mime_content_disposition_get_parameter(disposition.get(), "filename"))
    header.file_name = name;
  return header;
}

}  // namespace

PartHeader PartHeader::parse(const RawMessage& part, std::string_view default_type) {
  thread_local FieldCache<PartHeader> cache;
  std::string type = unfold_field(part.find("content-type"));
  if (type.empty()) type = default_type;
  const std::string encoding = unfold_field(part.find("content-transfer-encoding"));
  const std::string disposition = unfold_field(part.find("content-disposition"));
  const auto parse_fields = [&] { return parse_part_fields(type, encoding, disposition); };
  // The boundaries and file names of other types are unique, and would only fill the cache.
  if (to_lowercase(type.substr(0, 5)) != "text/") return parse_fields();
  return cache.get_or_compute(type + '\n' + encoding + '\n' + disposition, parse_fields);
}

MultipartReader::MultipartReader(std::string_view body, std::string_view boundary)
    : delimiter_(std::string("--").append(boundary)), rest_(body), is_finished_(boundary.empty()) {
  read_next();  // the preamble
}

std::optional<std::string_view> MultipartReader::read_next() {
  if (is_finished_) return {};
  for (size_t offset = 0;
       (offset = find_substring(rest_, delimiter_, offset)) != std::string_view::npos;) {
    const std::string_view part = rest_.substr(0, offset);
    const std::string_view line = get_first_line(rest_.substr(offset));
    offset += line.size();
    if (!part.empty() && !part.ends_with('\n')) continue;
    const std::string_view suffix =
        trim_whitespace(line.substr(std::min(delimiter_.size(), line.size())));
    if (!suffix.empty() && suffix != "--") continue;
    rest_.remove_prefix(offset);
    is_finished_ = !suffix.empty();
    return strip_line_end(part);
  }
  is_finished_ = true;
  return rest_;
}

}  // namespace nnsim
