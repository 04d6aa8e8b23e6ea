#include "data/mail/maildir_name.h"

#include <algorithm>

namespace nnsim {

MaildirName::MaildirName(std::string_view name) {
  // Where a file system has no colons, offlineimap writes '!' and mbsync ';'.
  const size_t info = name.find_last_of(":!;");
  if (info != std::string_view::npos && name.substr(info + 1).starts_with("2,")) {
    info_prefix = name.substr(info, 3);
    for (const char flag : name.substr(info + 3))
      (flag >= 'a' && flag <= 'z' ? keywords : flags) += flag;
    name = name.substr(0, info);
  }
  unique = name.substr(0, name.find(',', 1));
  for (name.remove_prefix(unique.size()); !name.empty();) {
    const std::string_view attribute = name.substr(0, name.find(',', 1));
    if (!attribute.starts_with(",U=") && !attribute.starts_with(",FMD5=")) attributes += attribute;
    name.remove_prefix(attribute.size());
  }
}

}  // namespace nnsim
