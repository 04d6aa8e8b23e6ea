#include "data/mail/destinations.h"

#include <algorithm>
#include <filesystem>

#include "data/mail/folder_names.h"
#include "data/mail/maildir_store.h"

namespace nnsim {

namespace fs = std::filesystem;

Destinations::Destinations(const MaildirStore& store, std::string inbox)
    : store_(store),
      inbox_(std::move(inbox)),
      account_(store.get_accounts().find_owner(get_path_label(inbox_))),
      layout_(store.get_root(), account_) {}

const std::expected<std::string, SortAction>& Destinations::resolve(const std::string& label) {
  const auto [entry, is_new] = results_by_label_.try_emplace(label);
  if (is_new)
    entry->second =
        find_path(label).and_then([this](const auto& path) { return validate_path(path); });
  return entry->second;
}

std::expected<std::string, SortAction> Destinations::find_path(const std::string& label) const {
  // A model that was trained on one account has labels without a prefix.
  const Account& owner = store_.get_accounts().find_owner(label);
  const bool is_foreign = &owner != &account_;
  if (is_foreign && !owner.label_prefix.empty()) return std::unexpected(SortAction::kOtherAccount);
  std::string name = owner.get_relative_label(label);
  if (const auto path = layout_.find_folder(name)) return *path;
  if (is_foreign && std::ranges::contains(owner.folders, name, &MaildirFolder::label))
    return std::unexpected(SortAction::kOtherAccount);

  // A model that was trained on the root's parent has labels that start with an account's name.
  const size_t slash = name.find('/');
  const fs::path root = fs::canonical(store_.get_root());
  if (slash != std::string::npos && is_safe_folder_name(name) &&
      !layout_.find_folder(name.substr(0, slash))) {
    const fs::path sibling = root.parent_path() / name.substr(0, slash);
    if (sibling == root) {
      name.erase(0, slash + 1);
      if (const auto path = layout_.find_folder(name)) return *path;
    } else if (is_maildir(sibling / kInbox) || is_maildir(sibling / "Inbox") ||
               is_maildir(sibling)) {
      return std::unexpected(SortAction::kOtherAccount);
    }
  }
  if (is_system_folder(name, account_.context)) return std::unexpected(SortAction::kSystemFolder);
  if (const auto path = layout_.get_new_folder_path(name)) return *path;
  return std::unexpected(SortAction::kNoFolder);
}

std::expected<std::string, SortAction> Destinations::validate_path(const std::string& path) const {
  if (path == inbox_) return std::unexpected(SortAction::kInbox);
  for (fs::path ancestor = path; !ancestor.empty(); ancestor = ancestor.parent_path()) {
    const fs::path full_path = store_.get_full_path(ancestor);
    if (fs::exists(fs::symlink_status(full_path)) && !fs::is_directory(full_path))
      return std::unexpected(SortAction::kNoFolder);
  }
  if (!store_.is_inside(fs::path(path) / "cur") || !store_.is_inside(fs::path(path) / "new"))
    return std::unexpected(SortAction::kNoFolder);
  // A symbolic link may lead to a system folder or into another account.
  const fs::path target = fs::relative(store_.get_full_path(path), store_.get_root());
  for (const std::string& label : {get_path_label(path), get_path_label(target)}) {
    if (&store_.get_accounts().find_owner(label) != &account_)
      return std::unexpected(SortAction::kOtherAccount);
    if (store_.get_accounts().is_system_folder(label))
      return std::unexpected(SortAction::kSystemFolder);
  }
  return path;
}

}  // namespace nnsim
