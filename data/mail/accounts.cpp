#include "data/mail/accounts.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <ranges>
#include <set>

#include "data/mail/folder_names.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

bool is_punctuation(char byte) { return std::ispunct(static_cast<unsigned char>(byte)) != 0; }

// OfflineIMAP's `sep` and mbsync's `Flatten` write the hierarchy into the names of sibling Maildirs
// with any separator. Returns each character that follows a parent's name, unless the account's
// folders are nested in a standard way.
std::string infer_extra_separators(const fs::path& root, const Account& account) {
  std::set<std::string> labels;
  for (const MaildirFolder& folder : account.folders) {
    const bool is_plus_plus = fs::path(folder.path).filename().native().starts_with('.');
    if (is_plus_plus || folder.label.contains('/') || !is_maildir(root / folder.path)) return {};
    labels.insert(folder.label);
  }
  std::string separators;
  for (const std::string& label : labels) {
    for (size_t index = 1; index + 1 < label.size(); ++index) {
      if (!is_punctuation(label[index]) || separators.contains(label[index])) continue;
      const std::string parent = label.substr(0, index);
      if (labels.contains(parent) || is_gmail_namespace(parent)) separators += label[index];
    }
  }
  return separators.contains('.') ? "" : separators;
}

}  // namespace

std::string Account::get_relative_label(std::string_view label) const {
  return std::string(label.size() < label_prefix.size() ? kInbox
                                                        : label.substr(label_prefix.size()));
}

Accounts::Accounts(const std::string& root, std::span<const MaildirFolder> folders) {
  add_inbox_accounts(folders);
  add_plus_plus_accounts(root, folders);
  for (const MaildirFolder& folder : folders) {
    Account& account = accounts_[find_index(folder.label)];
    account.folders.push_back({folder.path, account.get_relative_label(folder.label)});
  }
  for (Account& account : accounts_) {
    account.context =
        infer_folder_context(account.folders | std::views::transform(&MaildirFolder::label) |
                             std::ranges::to<std::vector>());
    account.context.extra_separators = infer_extra_separators(root, account);
  }
}

void Accounts::add_inbox_accounts(std::span<const MaildirFolder> folders) {
  for (const auto& [path, label] : folders) {
    size_t prefix_size = 0;
    if (is_inbox(label)) {
      prefix_size = label.rfind('/') + 1;
    } else if (label.ends_with(kInbox) && is_punctuation(label[label.size() - kInbox.size() - 1])) {
      prefix_size = label.size() - kInbox.size();
    }
    if (prefix_size == 0) continue;
    const std::string prefix = label.substr(0, prefix_size);
    const std::string name = fs::path(path).filename();
    // "Archive/Inbox" is a subfolder if "Archive" is a folder.
    const bool has_parent_folder =
        std::ranges::contains(folders, label.substr(0, prefix_size - 1), &MaildirFolder::label);
    if (has_parent_folder && name != kInbox) continue;
    Account& account = accounts_.emplace_back(prefix);
    if (is_inbox(get_path_label(name)) && !get_path_label(name).contains('/'))
      account.directory = fs::path(path).parent_path();
  }
}

// "work/.Travel" is a folder of the Maildir++ "work", or a subfolder in mbsync's Legacy layout. It
// is the former if it has Maildir++'s marker file, or if the root has no folder of its own.
void Accounts::add_plus_plus_accounts(const std::string& root,
                                      std::span<const MaildirFolder> folders) {
  std::set<std::string> candidates;
  std::set<std::string> marked;
  bool root_has_folder = false;
  for (const MaildirFolder& folder : folders) {
    const fs::path path = folder.path;
    if (!path.filename().native().starts_with('.') || !path.has_parent_path()) continue;
    if (is_inbox(path.parent_path().native()) || find_index(folder.label) != 0) continue;
    candidates.insert(path.parent_path());
    if (fs::exists(root / path / "maildirfolder")) marked.insert(path.parent_path());
  }
  for (const auto& [path, label] : folders) {
    root_has_folder |= find_index(label) == 0 && !candidates.contains(path) &&
                       !candidates.contains(fs::path(path).parent_path());
  }
  for (const std::string& directory : root_has_folder ? marked : candidates)
    accounts_.emplace_back(get_path_label(directory) + '/', directory);
}

size_t Accounts::find_index(std::string_view label) const {
  const std::string terminated_label = std::string(label) + '/';
  size_t owner = 0;
  for (size_t index = 1; index < accounts_.size(); ++index) {
    const std::string& prefix = accounts_[index].label_prefix;
    if (prefix.size() > accounts_[owner].label_prefix.size() &&
        terminated_label.starts_with(prefix))
      owner = index;
  }
  return owner;
}

bool Accounts::is_system_folder(std::string_view label) const {
  const Account& account = find_owner(label);
  return nnsim::is_system_folder(account.get_relative_label(label), account.context);
}

bool Accounts::is_account_directory(const std::string& path) const {
  return std::ranges::contains(accounts_, path, &Account::directory);
}

}  // namespace nnsim
