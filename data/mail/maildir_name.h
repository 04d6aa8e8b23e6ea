#pragma once

#include <string>
#include <string_view>

namespace nnsim {

// The parts of a message's file name, such as 1700000000.R12.host,U=5,S=1234:2,RSa.
struct MaildirName {
  explicit MaildirName(std::string_view name);
  static MaildirName from_path(std::string_view path) {
    return MaildirName(path.substr(path.rfind('/') + 1));
  }

  // Omits the UID from mbsync or OfflineIMAP, which is valid only in one folder.
  std::string format_without_uid() const {
    return unique + attributes + info_prefix + flags + keywords;
  }
  bool has_flag(char flag) const { return flags.contains(flag); }

  std::string unique;       // the part that is unchanged when the flags or the UID change
  std::string attributes;   // such as ",S=1234"
  std::string info_prefix;  // ":2,", or empty in new/
  std::string flags;        // the standard flags, in upper case
  std::string keywords;     // Dovecot's lower-case letters, which each folder defines
};

}  // namespace nnsim
