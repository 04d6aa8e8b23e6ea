#include "data/mail/account_layout.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>

#include "data/inputs.h"
#include "data/mail/folder_names.h"
#include "data/strings.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

struct SyncMarkers {
  bool has_mbsync = false;
  bool has_offlineimap = false;
  bool is_empty = true;
};

SyncMarkers read_sync_markers(const fs::path& maildir) {
  constexpr int kMaxSampledFileCount = 1000;
  SyncMarkers markers;
  std::error_code ignored;
  for (const char* name : {".uidvalidity", ".isyncuidmap.db", ".mbsyncstate"})
    markers.has_mbsync |= fs::exists(maildir / name, ignored);
  for (const char* subdirectory : {"cur", "new"}) {
    for (const fs::directory_entry& file : fs::directory_iterator(maildir / subdirectory, ignored) |
                                               std::views::take(kMaxSampledFileCount)) {
      const std::string name = file.path().filename();
      markers.is_empty = false;
      if (!name.contains(",U=")) continue;
      (name.contains(",FMD5=") ? markers.has_offlineimap : markers.has_mbsync) = true;
      return markers;
    }
  }
  return markers;
}

bool is_reserved_name(const std::string& name) {
  return name == "cur" || name == "new" || name == "tmp" || is_ignored_file(name);
}

}  // namespace

AccountLayout::AccountLayout(const std::string& root, const Account& account)
    : directory_(account.directory), extra_separators_(account.context.extra_separators) {
  for (const MaildirFolder& folder : account.folders) {
    const fs::path maildir = fs::path(root) / folder.path;
    const SyncMarkers markers = read_sync_markers(maildir);
    has_mbsync_ |= markers.has_mbsync;
    has_offlineimap_ |= markers.has_offlineimap;
    has_dovecot_ |= fs::exists(maildir / "dovecot-uidlist");
    const size_t prefix_size = directory_.value_or("").empty() ? 0 : directory_->size() + 1;
    entries_.push_back({folder, folder.path.substr(std::min(prefix_size, folder.path.size())),
                        get_label_key(folder.label), markers.has_mbsync || markers.has_offlineimap,
                        markers.is_empty});
  }
  hierarchy_ = infer_hierarchy(false);
  // OfflineIMAP leaves no marker in an empty folder.
  if (hierarchy_ == Hierarchy::kUnknown) hierarchy_ = infer_hierarchy(true);
}

AccountLayout::Hierarchy AccountLayout::classify_name(const std::string& name) {
  if (name.starts_with('.')) return name.contains('/') ? Hierarchy::kMixed : Hierarchy::kPlusPlus;
  if (name.contains("/.")) return Hierarchy::kLegacy;
  return name.contains('/') ? Hierarchy::kNested : Hierarchy::kUnknown;
}

// Equal for labels that differ in case or separators, as those from different stores may.
std::string AccountLayout::get_label_key(const std::string& label) const {
  // Models of version 0.4.0 have the label "/a" for mbsync's "..a".
  std::string key = fold_case(label.starts_with('/') ? std::string(kInbox) + label : label);
  std::ranges::replace_if(
      key, [this](char byte) { return byte == '.' || extra_separators_.contains(byte); }, '/');
  return key;
}

bool AccountLayout::has_flat_child(const std::string& parent) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return entry.name.starts_with(parent + '.'); });
}

AccountLayout::Hierarchy AccountLayout::infer_hierarchy(bool includes_empty_folders) const {
  std::set<Hierarchy> hierarchies;
  bool has_plain_folder = false;
  bool is_flat = !extra_separators_.empty();
  for (const Entry& entry : entries_) {
    if (entry.name.empty()) continue;
    const std::string first_part = entry.name.substr(0, entry.name.find_first_of("./"));
    is_flat |= !first_part.empty() && has_flat_child(first_part) &&
               (first_part == entry.name || is_gmail_namespace(first_part) ||
                (has_offlineimap_ && entry.name.starts_with(first_part + '/')));
    if (is_synced() && !entry.is_synced && !(includes_empty_folders && entry.is_empty)) continue;
    has_plain_folder |= !entry.name.starts_with('.');
    hierarchies.insert(classify_name(entry.name));
  }
  hierarchies.erase(Hierarchy::kUnknown);
  if (hierarchies.size() > 1 || (hierarchies.contains(Hierarchy::kPlusPlus) && has_plain_folder))
    return Hierarchy::kMixed;
  if (!hierarchies.empty()) return *hierarchies.begin();
  if (has_plain_folder && is_flat && (is_synced() || !has_dovecot_)) return Hierarchy::kFlat;
  const auto is_plus_plus = [](const Entry& entry) { return entry.name.starts_with('.'); };
  if (!has_plain_folder && std::ranges::any_of(entries_, is_plus_plus)) return Hierarchy::kPlusPlus;
  if (is_synced()) return Hierarchy::kUnknown;
  if (has_plain_folder) return Hierarchy::kNested;
  // Dovecot's inbox looks the same in both of its layouts.
  return has_dovecot_ ? Hierarchy::kUnknown : Hierarchy::kPlusPlus;
}

bool AccountLayout::is_visible(const Entry& entry) const {
  if (!is_synced() || entry.is_synced || entry.name.empty()) return true;
  const Hierarchy hierarchy = classify_name(entry.name);
  return hierarchy == Hierarchy::kUnknown ? hierarchy_ != Hierarchy::kPlusPlus
                                          : hierarchy == hierarchy_;
}

const AccountLayout::Entry* AccountLayout::find_entry(const std::string& label) const {
  const std::string key = get_label_key(label);
  // If one name exists in both encodings, the program reads UTF-8.
  const auto get_rank = [&](const Entry& entry) {
    return std::tuple(entry.is_synced, entry.folder.label == label, !is_ascii(entry.name));
  };
  const Entry* best = nullptr;
  for (const Entry& entry : entries_) {
    if (entry.key != key || !is_visible(entry)) continue;
    if (best == nullptr || get_rank(entry) > get_rank(*best)) best = &entry;
  }
  return best;
}

std::optional<std::string> AccountLayout::find_folder(const std::string& label) const {
  const Entry* entry = find_entry(label);
  return entry == nullptr ? std::nullopt : std::optional(entry->folder.path);
}

// mbsync 1.4 keeps the server's modified UTF-7, mbsync 1.5 writes UTF-8, and OfflineIMAP does
// either.
std::optional<std::string> AccountLayout::encode_name(const std::string& name) const {
  std::string utf7_name = encode_imap_utf7(name);
  if (utf7_name == name) return name;
  bool has_utf7 = false;
  bool has_utf8 = false;
  for (const Entry& entry : entries_) {
    if (is_synced() && !entry.is_synced && !entry.is_empty) continue;
    has_utf7 |= decode_imap_utf7(entry.name) != entry.name;
    has_utf8 |= !is_ascii(entry.name);
  }
  if (is_synced() && has_utf7 == has_utf8) return {};
  return has_utf8 ? name : utf7_name;
}

bool AccountLayout::can_server_create(const std::string& label, Hierarchy hierarchy) const {
  // Each of these may be the server's hierarchy separator, or is special in IMAP's LIST command.
  if (label.find_first_of("|^\\\"%*" + extra_separators_) != std::string::npos) return false;
  if (label.contains('.') && hierarchy != Hierarchy::kFlat) return false;
  const std::string key = get_label_key(label);
  const auto has_folder = [this](std::string_view prefix) {
    return std::ranges::any_of(entries_,
                               [&](auto& entry) { return entry.key.starts_with(prefix); });
  };
  // The inbox may be the only folder that is synced, or the root of a Maildir++ in this directory.
  const auto is_part_of_inbox = [](const Entry& entry) {
    return entry.key == "inbox" || (entry.key.starts_with("inbox/") && entry.name.contains("/."));
  };
  if (std::ranges::all_of(entries_, is_part_of_inbox)) return false;
  // With `Patterns *`, mbsync 1.5.0 does not list the subdirectories of an inbox that is under
  // Path.
  const bool is_nested = hierarchy == Hierarchy::kNested || hierarchy == Hierarchy::kLegacy;
  if (has_mbsync_ && is_nested && key.starts_with("inbox/") && !has_folder("inbox/")) return false;
  // Proton Mail Bridge creates folders only under Folders.
  if (has_folder("folders") && has_folder("all mail")) return key.starts_with("folders/");
  // OfflineIMAP shows the namespace of Courier and Cyrus, which create folders only under INBOX.
  const auto is_under_inbox = [](const Entry& entry) {
    return (entry.key + '/').starts_with("inbox/");
  };
  if (has_offlineimap_ && has_folder("inbox/") && std::ranges::all_of(entries_, is_under_inbox))
    return key.starts_with("inbox/");
  // OfflineIMAP writes a Maildir++ only through `nametrans`, which may have no inverse.
  return !has_offlineimap_ || hierarchy != Hierarchy::kPlusPlus;
}

std::optional<std::string> AccountLayout::get_new_folder_path(const std::string& label) const {
  if (!directory_ || !is_safe_folder_name(label) || hierarchy_ == Hierarchy::kMixed) return {};
  const std::vector<std::string> parts = split_string(label, "/");
  const bool has_root_inbox = std::ranges::contains(entries_, "", &Entry::name);
  Hierarchy hierarchy = hierarchy_;
  if (hierarchy == Hierarchy::kUnknown && has_flat_child(parts[0])) hierarchy = Hierarchy::kFlat;
  // A top-level name is the same in every layout but Maildir++.
  const auto is_synced_sibling = [](auto& entry) { return entry.is_synced && !entry.name.empty(); };
  const bool may_be_plus_plus = has_root_inbox && std::ranges::none_of(entries_, is_synced_sibling);
  if (hierarchy == Hierarchy::kUnknown && (parts.size() > 1 || may_be_plus_plus)) return {};
  // A name such as "Work-old" is weak evidence that '-' is the separator.
  if (parts.size() > 1 && hierarchy == Hierarchy::kFlat && !extra_separators_.empty()) return {};
  if (is_synced() && !can_server_create(label, hierarchy)) return {};
  const bool uses_dots = hierarchy == Hierarchy::kPlusPlus || hierarchy == Hierarchy::kFlat;
  if (hierarchy != Hierarchy::kPlusPlus && std::ranges::any_of(parts, is_reserved_name)) return {};

  const std::string separator = uses_dots ? "." : hierarchy == Hierarchy::kLegacy ? "/." : "/";
  std::string name = hierarchy == Hierarchy::kPlusPlus ? "." : "";
  std::string ancestor_label;
  for (size_t index = 0; index < parts.size(); ++index) {
    ancestor_label += (index > 0 ? "/" : "") + parts[index];
    const bool is_inbox_part = index == 0 && to_lowercase(parts[0]) == "inbox";
    const Entry* ancestor = find_entry(ancestor_label);
    if (is_inbox_part && (uses_dots || has_root_inbox)) {
      if (!uses_dots && is_synced()) return {};
      // mbsync's Maildir++ spells INBOX/a as "..a", and Dovecot's as ".INBOX.a".
      if (hierarchy != Hierarchy::kPlusPlus || !has_mbsync_) name += kInbox;
    } else if (ancestor != nullptr) {
      name = ancestor->name;
    } else if (const std::optional<std::string> encoded = encode_name(parts[index])) {
      name += (index > 0 ? separator : "") + *encoded;
    } else {
      return {};
    }
  }
  return fs::path(*directory_) / name;
}

std::vector<std::string> AccountLayout::get_required_parents(const std::string& path) const {
  std::vector<std::string> parents;
  if (!has_offlineimap_) return parents;
  const char separator = hierarchy_ == Hierarchy::kNested ? '/' : '.';
  size_t end = directory_.value_or("").size();
  while ((end = path.find(separator, end + 1)) != std::string::npos)
    parents.push_back(path.substr(0, end));
  return parents;
}

}  // namespace nnsim
