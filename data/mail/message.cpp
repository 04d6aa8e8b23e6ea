#include "data/mail/message.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/checksum.h"
#include "data/mail/charsets.h"
#include "data/mail/field_cache.h"
#include "data/mail/html.h"
#include "data/mail/mime_part.h"
#include "data/mail/transfer_encodings.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Parts and forwarded messages that are nested deeper count as attachments.
constexpr int kMaxPartDepth = 32;
constexpr int kMaxForwardingDepth = 8;
// A message above either limit is refused.
constexpr int kMaxPartCount = 10'000;
constexpr size_t kMaxTotalHeaderBytes = 4 << 20;

std::string replace_line_breaks(std::string text) {
  for (char& byte : text) byte = is_space(byte) ? ' ' : byte;
  return text;
}

std::string decode_field(const HeaderField* field) {
  std::string value = unfold_field(field);
  if (is_plain_ascii(value) && !value.contains("=?")) return value;
  return replace_line_breaks(repair_utf8(adopt_string(get_gmime().g_mime_utils_header_decode_text(
      nullptr, normalise_encoded_words(value).c_str()))));
}

void append_field(std::string_view name, std::string_view value, std::string& fields) {
  if (!value.empty()) fields.append(name).append(replace_line_breaks(std::string(value))) += '\n';
}

void add_addresses(const std::string& name, InternetAddressList* list, std::string& fields) {
  const GMime& gmime = get_gmime();
  for (int i = 0; list != nullptr && i < gmime.internet_address_list_length(list); ++i) {
    InternetAddress* entry = gmime.internet_address_list_get_address(list, i);
    if (gmime.g_type_check_instance_is_a(&entry->parent_object.g_type_instance,
                                         gmime.internet_address_group_get_type()) != 0) {
      add_addresses(name, reinterpret_cast<InternetAddressGroup*>(entry)->members, fields);
      continue;
    }
    const std::string_view address =
        to_view(reinterpret_cast<InternetAddressMailbox*>(entry)->addr);
    append_field(name + '=', address, fields);
    if (const size_t at_sign = address.rfind('@'); at_sign != std::string_view::npos)
      append_field(name + "domain=", address.substr(at_sign + 1), fields);
  }
}

const std::string& parse_address_fields(const std::string& name, const HeaderField& field) {
  thread_local FieldCache<std::string> cache;
  const std::string value = unfold_field(&field);
  return cache.get_or_compute(name + ':' + value, [&] {
    std::string fields;
    add_addresses(
        name, adopt_object(get_gmime().internet_address_list_parse(nullptr, value.c_str())).get(),
        fields);
    return fields;
  });
}

// Removes the tags that spam filters put before the subject, such as [SPAM], ***SPAM*** or {Spam?}.
std::string_view strip_spam_tag(std::string_view subject) {
  constexpr std::string_view kSpamTags[] = {"spam", "junk", "possiblespam", "suspectedspam"};
  while (true) {
    subject = trim_whitespace(subject);
    const size_t start = subject.find_first_not_of("[{(*");
    const size_t end = subject.find_first_of("]})*", start);
    if (start == 0 || end == std::string_view::npos) return subject;
    std::string letters = to_lowercase(subject.substr(start, end - start));
    std::erase_if(letters, [](char byte) { return byte < 'a' || byte > 'z'; });
    if (!std::ranges::contains(kSpamTags, letters)) return subject;
    subject.remove_prefix(std::min(subject.find_first_not_of("]})*", end), subject.size()));
  }
}

// Prefers the time of the last Received field to Date, which the sender controls.
int64_t parse_time(const RawMessage& raw) {
  const std::string received = unfold_field(raw.find("received"));
  const size_t semicolon = received.rfind(';');
  for (const std::string& date_text :
       {semicolon == std::string::npos ? "" : received.substr(semicolon + 1),
        unfold_field(raw.find("date"))}) {
    if (GDateTime* date = get_gmime().g_mime_utils_header_decode_date(date_text.c_str())) {
      const int64_t seconds = get_gmime().g_date_time_to_unix(date);
      get_gmime().g_date_time_unref(date);
      return std::max<int64_t>(seconds, 0);
    }
  }
  return 0;
}

// Returns hashes of the thread's first Message-ID, and of the subject without prefixes such as
// "Re:" in any language or "[list]". Many programs omit References, and people edit subjects.
ThreadKeys compute_thread_keys(const RawMessage& raw, std::string_view subject) {
  std::string_view root;
  for (const char* name : {"message-id", "in-reply-to", "references"}) {
    const HeaderField* field = raw.find(name);
    const std::string_view value = field != nullptr ? field->get_value() : "";
    if (const size_t begin = value.find('<'); begin != std::string_view::npos)
      root = value.substr(begin, value.find('>', begin) - begin);
  }
  const std::string folded = is_ascii(subject) ? to_lowercase(subject) : fold_case(subject);
  const auto hash = [](std::string_view text) {
    return text.empty() ? 0 : compute_checksum(std::as_bytes(std::span(text)));
  };
  return {hash(root), hash(trim_whitespace(folded.substr(folded.find_last_of(":]") + 1)))};
}

// HTML declares its own charset, which counts if the MIME header declares none.
std::string decode_text(const PartHeader& header, std::string_view body) {
  std::string bytes = decode_transfer_encoding(body, header.encoding);
  std::string charset = header.charset;
  const bool is_undeclared = charset.empty() || to_lowercase(charset) == "us-ascii";
  if (header.type == "text/html" && is_undeclared && (!is_utf8(bytes) || bytes.contains('\x1B')))
    charset = find_meta_charset(bytes).value_or(charset);
  return convert_to_utf8(std::move(bytes), charset);
}

class MessageDecoder {
 public:
  Message decode(const RawMessage& raw) {
    const std::string subject = add_heading(raw);
    add_field("subject:", subject);
    for (const HeaderField& field : raw.fields) {
      for (const char* name : {"from", "to", "cc"}) {
        if (field.has_name(name)) message_.fields += parse_address_fields(name, field);
      }
      if (field.has_name("received")) add_relay(unfold_field(&field));
    }
    const std::string list = decode_field(raw.find("list-id"));
    const std::string_view id = std::string_view(list).substr(list.rfind('<') + 1);
    add_field("list=", id.substr(0, id.find('>')));
    add_part(raw, "text/plain", 0);
    return {repair_utf8(std::move(message_.text)), repair_utf8(std::move(message_.fields)),
            parse_time(raw), compute_thread_keys(raw, subject)};
  }

 private:
  // Returns the subject.
  std::string add_heading(const RawMessage& raw) {
    std::string subject(strip_spam_tag(decode_field(raw.find("subject"))));
    message_.text += subject + '\n' + decode_field(raw.find("from")) + '\n';
    return subject;
  }

  void add_field(std::string_view name, std::string_view value) {
    append_field(name, value, message_.fields);
  }

  // Adds only hops between machines, without their dates. A spam filter's local hop may leak the
  // label.
  void add_relay(std::string_view hop) {
    if (hop.starts_with("from ") && !hop.starts_with("from localhost"))
      add_field("relay:", hop.substr(0, hop.rfind(';')));
  }

  void validate_size() const {
    if (part_count_ <= kMaxPartCount && header_bytes_ <= kMaxTotalHeaderBytes) return;
    throw ParseError{fmt::format("the message is above the limit of {} MIME parts, with {} MiB of "
                                 "headers in all",
                                 kMaxPartCount, kMaxTotalHeaderBytes >> 20),
                     "File it by hand."};
  }

  void add_part(const RawMessage& part, std::string_view default_type, int depth) {
    for (const HeaderField& field : part.fields)
      header_bytes_ += std::min(field.raw.size(), kMaxFieldBytes);
    validate_size();
    const PartHeader header = PartHeader::parse(part, default_type);
    std::string_view body = part.rest.substr(get_first_line(part.rest).size());
    // Some programs omit the empty line before the body.
    std::string other_lines;
    if (part.rest.empty()) {
      for (const HeaderField& field : part.fields)
        other_lines += field.name.empty() ? field.raw : "";
      body = other_lines;
    }
    if (header.type.starts_with("multipart/") && depth < kMaxPartDepth)
      return add_multipart(header, body, depth);
    const bool is_message = header.type == "message/rfc822" || header.type == "message/global";
    if (is_message && forwarding_depth_ < kMaxForwardingDepth) {
      add_forwarded_message(header, body, depth);
    } else if (!header.is_attachment && header.type == "text/html") {
      append_visible_text(repair_utf8(decode_text(header, body)), markup_count_, message_.text);
    } else if (!header.is_attachment &&
               (header.type == "text/plain" || header.type == "text/enriched")) {
      message_.text += decode_text(header, body);
    } else {
      add_field("file:", header.file_name);
      add_field("type=", header.type);
    }
    message_.text += '\n';
  }

  void add_forwarded_message(const PartHeader& header, std::string_view body, int depth) {
    std::string decoded;
    if (is_transfer_encoded(header.encoding))
      body = decoded = decode_transfer_encoding(body, header.encoding);
    const RawMessage forwarded(body);
    ++forwarding_depth_;
    add_heading(forwarded);
    add_part(forwarded, "text/plain", depth + 1);
    --forwarding_depth_;
  }

  // Of alternative parts, a mail client shows the last one that it can display.
  void add_multipart(const PartHeader& header, std::string_view body, int depth) {
    std::vector<std::string_view> parts;
    MultipartReader reader(body, header.boundary);
    while (const std::optional<std::string_view> part = reader.read_next()) {
      parts.push_back(*part);
      ++part_count_;
      validate_size();
    }
    // If the boundary never occurs, the body is shown as it is.
    if (parts.empty()) message_.text += convert_to_utf8(std::string(body), header.charset);
    const bool are_alternatives = header.type == "multipart/alternative";
    if (are_alternatives) std::ranges::reverse(parts);
    const size_t previous_size = message_.text.size();
    for (const std::string_view part : parts) {
      add_part(RawMessage::from_part(part),
               header.type == "multipart/digest" ? "message/rfc822" : "text/plain", depth + 1);
      if (are_alternatives &&
          !trim_whitespace(std::string_view(message_.text).substr(previous_size)).empty())
        return;
    }
  }

  Message message_;
  int forwarding_depth_ = 0;
  int part_count_ = 0;
  size_t header_bytes_ = 0;
  int64_t markup_count_ = 0;
};

}  // namespace

Message decode_message(const RawMessage& raw) {
  if (!raw.is_mail()) {
    throw ParseError{
        "there is no mail header",
        "Remove the file, or unpack it if it is compressed with other than gzip, zstd or xz."};
  }
  if (has_return_line_ends(raw.fields.front().raw)) throw make_return_line_ends_error();
  return MessageDecoder().decode(raw);
}

uint64_t hash_sender(const Message& message) {
  for (std::string_view rest = message.fields; !rest.empty();
       rest.remove_prefix(get_first_line(rest).size())) {
    if (!rest.starts_with("from=")) continue;
    const std::string address = to_lowercase(get_first_line(rest));
    return compute_checksum(std::as_bytes(std::span(address)));
  }
  return 0;
}

std::vector<std::string> parse_gmail_labels(const RawMessage& raw) {
  std::vector<std::string> labels(1);
  bool is_quoted = false;
  char previous = 0;
  for (const char byte : decode_field(raw.find("x-gmail-labels"))) {
    if (byte == '"') {
      if (previous == '"' && !is_quoted) labels.back() += '"';
      is_quoted = !is_quoted;
    } else if (byte == ',' && !is_quoted) {
      labels.emplace_back();
    } else {
      labels.back() += byte;
    }
    previous = byte;
  }
  for (std::string& label : labels) label = normalise_nfc(trim_whitespace(label));
  std::erase(labels, "");
  return labels;
}

}  // namespace nnsim
