// The mail folders of an IMAP account, and their labels.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/imap/connection.h"
#include "data/mail/system_folders.h"

namespace nnsim {

struct ImapFolder {
  std::string name;   // as the server spells it
  std::string label;  // in UTF-8, without the namespace's prefix, and with '/' as the separator
  bool is_system;
};

class ImapFolderList {
 public:
  // Lists the selectable folders of the personal namespace.
  explicit ImapFolderList(ImapConnection& connection);

  const std::vector<ImapFolder>& get_folders() const { return folders_; }
  // Case is ignored unless two labels differ only in case. Returns null if there is no such folder.
  const ImapFolder* find_label(const std::string& label) const;
  // Returns nothing if no folder could have this label.
  std::optional<ImapFolder> make_folder(const std::string& label) const;

 private:
  std::string get_label(std::string_view name, std::string_view delimiter) const;
  bool is_system_label(const std::string& label) const;

  std::string prefix_;     // such as "INBOX."
  std::string delimiter_;  // empty if the server has no hierarchy
  std::vector<std::string>
      special_labels_;  // of the folders whose attributes make them system folders
  FolderContext context_;
  std::vector<ImapFolder> folders_;
};

}  // namespace nnsim
