#include "data/mail/folder_names.h"

#include <fnmatch.h>

#include <algorithm>

#include "data/bytes/codec.h"
#include "data/mail/system_folders.h"
#include "data/parse_error.h"
#include "data/strings.h"

namespace nnsim {
namespace {

constexpr const char* kImapEncoding = "UTF-7-IMAP";

std::string transcode_name(std::string_view name, const char* from, const char* to) {
  if (is_plain_ascii(name) && !name.contains('&')) return std::string(name);
  try {
    return convert_all(*make_transcoder(from, to), name);
  } catch (const ParseError&) {
    return std::string(name);
  } catch (const UsageError&) {
    throw Error("the mail folder " + quote_excerpt(name) + " needs iconv's UTF-7-IMAP module",
                "Install the gconv modules of glibc 2.36 or later.");
  }
}

}  // namespace

std::string decode_imap_utf7(std::string_view name) {
  const std::string decoded = transcode_name(name, kImapEncoding, "UTF-8");
  // The round trip rejects names that only look encoded, such as "R&D-Team".
  return encode_imap_utf7(decoded) == name ? decoded : std::string(name);
}

std::string encode_imap_utf7(std::string_view name) {
  return transcode_name(name, "UTF-8", kImapEncoding);
}

bool is_safe_folder_name(std::string_view label) {
  // A file name has at most 255 bytes, including prefixes and suffixes.
  constexpr size_t kMaxNameBytes = 240;
  return make_printable(label) == label && encode_imap_utf7(label).size() <= kMaxNameBytes &&
         label.size() <= kMaxNameBytes &&
         std::ranges::none_of(split_string(label, "/"), [](const std::string& part) {
           return part.empty() || part.starts_with('.') || part.ends_with('.') ||
                  part.contains("..");
         });
}

bool matches_mail_folder(const std::string& pattern, const std::string& label) {
  const std::string lowercase_pattern = to_lowercase(normalise_nfc(pattern));
  const std::string name = to_lowercase(label);
  return name == lowercase_pattern || name.starts_with(lowercase_pattern + '/') ||
         fnmatch(lowercase_pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

bool is_training_folder(const std::string& label, bool is_system_folder,
                        const ReadOptions& options) {
  const auto matches = [&](const std::string& pattern) {
    return matches_mail_folder(pattern, label);
  };
  if (std::ranges::any_of(options.skipped_folders, matches)) return false;
  return options.folders.empty()
             ? !is_system_folder || (options.learns_inbox && is_account_inbox(label))
             : std::ranges::any_of(options.folders, matches);
}

}  // namespace nnsim
