// Divides the folders under one root into accounts.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/mail/find_mail.h"
#include "data/mail/system_folders.h"

namespace nnsim {

struct Account {
  // Returns `label` without label_prefix. The root of a Maildir++ becomes INBOX.
  std::string get_relative_label(std::string_view label) const;

  std::string label_prefix;  // such as "work/" or "work."; empty for the account at the root
  // From the root. Absent if the account is only a prefix of folder names, as in "work.INBOX".
  std::optional<std::string> directory;
  std::vector<MaildirFolder> folders = {};  // with paths from the root and relative labels
  FolderContext context = {};
};

// Each inbox defines an account, which owns the folders beside and below that inbox. The account at
// the root owns all other folders.
class Accounts {
 public:
  Accounts(const std::string& root, std::span<const MaildirFolder> folders);

  // `label` is relative to the root, and need not name an existing folder.
  const Account& find_owner(std::string_view label) const { return accounts_[find_index(label)]; }
  bool is_system_folder(std::string_view label) const;
  bool is_account_directory(const std::string& path) const;

 private:
  size_t find_index(std::string_view label) const;
  void add_inbox_accounts(std::span<const MaildirFolder> folders);
  void add_plus_plus_accounts(const std::string& root, std::span<const MaildirFolder> folders);

  std::vector<Account> accounts_{{"", ""}};
};

}  // namespace nnsim
