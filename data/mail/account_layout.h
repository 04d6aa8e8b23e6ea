// Maps a label to the directory that an account's server or sync program reads as that folder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/mail/accounts.h"

namespace nnsim {

// A message in a directory that the sync program ignores is deleted from the server. The program's
// configuration is not in the store, so the layout is inferred from the folders that it has synced.
// Labels are relative to the account, and paths to the store's root.
class AccountLayout {
 public:
  AccountLayout(const std::string& root, const Account& account);

  // Returns the existing folder for `label`, unless the sync program would ignore that directory.
  std::optional<std::string> find_folder(const std::string& label) const;
  // Returns the path of a folder to create, or nothing if the layout leaves that path uncertain.
  std::optional<std::string> get_new_folder_path(const std::string& label) const;
  // Returns the ancestors of the new folder `path` that must be Maildirs too. OfflineIMAP creates
  // them on the server, and aborts that sync before the upload if one has no local Maildir.
  std::vector<std::string> get_required_parents(const std::string& path) const;
  bool has_mbsync() const { return has_mbsync_; }

 private:
  // How the folder a/b is spelled on disk.
  enum class Hierarchy {
    kUnknown,   // only top-level folders exist
    kNested,    // a/b: Dovecot's fs, mbsync's Verbatim, OfflineIMAP with sep = /
    kLegacy,    // a/.b: mbsync's Legacy
    kPlusPlus,  // .a.b: Maildir++
    kFlat,      // a.b: OfflineIMAP's default, mbsync's Flatten
    kMixed
  };

  struct Entry {
    MaildirFolder folder;
    std::string name;  // the path from the account's directory
    std::string key;
    bool is_synced;
    bool is_empty;
  };

  static Hierarchy classify_name(const std::string& name);
  std::string get_label_key(const std::string& label) const;
  Hierarchy infer_hierarchy(bool includes_empty_folders) const;
  bool has_flat_child(const std::string& parent) const;
  bool is_visible(const Entry& entry) const;
  const Entry* find_entry(const std::string& label) const;
  bool can_server_create(const std::string& label, Hierarchy hierarchy) const;
  std::optional<std::string> encode_name(const std::string& name) const;
  bool is_synced() const { return has_mbsync_ || has_offlineimap_; }

  std::optional<std::string> directory_;
  std::string extra_separators_;
  std::vector<Entry> entries_;
  bool has_mbsync_ = false;
  bool has_offlineimap_ = false;
  bool has_dovecot_ = false;
  Hierarchy hierarchy_ = Hierarchy::kUnknown;
};

}  // namespace nnsim
