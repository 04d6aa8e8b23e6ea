// Moves messages within a tree of Maildirs.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "common/base/file_descriptor.h"
#include "data/mail/accounts.h"
#include "data/mail/destinations.h"
#include "data/mail/dovecot_keywords.h"
#include "data/mail/mail_store.h"

namespace nnsim {

class MaildirStore final : public MailStore {
 public:
  // Throws InputError if `root` is not the top of a tree of Maildirs.
  explicit MaildirStore(std::string root);

  std::string get_journal_path() const override { return get_full_path(std::string(kJournalName)); }
  std::string get_display_path(const std::string& message) const override {
    return get_full_path(message);
  }
  void validate_movable() const override {}
  std::string get_move_warning() const override;
  std::string select_inbox(const std::string& name) override;
  std::vector<Input> list_inbox() override;
  void wait_for_mail() override;
  std::expected<std::string, SortAction> find_destination(const std::string& message,
                                                          const std::string& label) override;
  bool has_folder(const std::string& folder) const override {
    return is_maildir(get_full_path(folder));
  }
  std::optional<Fingerprint> compute_fingerprint(const std::string& message) override;
  std::optional<std::string> find_message(const std::string& message,
                                          const Fingerprint& expected) override;
  void claim(const std::string& message) override;
  std::string prepare_move(const std::string& message, const std::string& folder,
                           const std::string& origin) override;
  std::vector<bool> move_messages(std::span<const Rename> renames) override;
  bool recover_move(const Rename& rename, const Fingerprint& message, bool may_write) override;

  const std::string& get_root() const { return root_; }
  std::string get_full_path(const std::string& path) const;
  const Accounts& get_accounts() const { return accounts_; }
  // True if `path` stays below the root when its symbolic links are resolved.
  bool is_inside(const std::string& path) const;

 private:
  struct Contents {
    std::multimap<std::string, std::string> paths_by_unique_name;
    std::optional<std::multimap<std::pair<int64_t, int64_t>, std::string>> paths_by_size_and_time;
    std::unordered_set<std::string> claimed_paths;
    DovecotKeywords keywords;
    bool is_served_by_dovecot = false;
  };

  // Returns the messages in cur/ and then those in new/, each sorted by name.
  std::vector<std::string> list_messages(const std::string& folder) const;
  Contents& get_contents(const std::string& folder);
  void index_size_and_time(const std::string& message);
  // True if the Maildir of `message` has a file of that name, ignoring flags and UID.
  bool has_message_name(const std::string& message);
  // Creates the parts of the Maildir `folder` that are missing.
  void create_folder(const std::string& folder);
  // Never overwrites. Returns false if `from` no longer exists or `to` already does.
  bool move_message(const std::string& from, const std::string& to);

  std::string root_;
  std::vector<MaildirFolder> folders_;
  Accounts accounts_;
  std::string inbox_;
  std::optional<Destinations> destinations_;
  FileDescriptor inbox_events_;
  std::map<std::string, Contents> contents_;
  std::set<std::string> prepared_routes_;
  std::set<std::string> unsynced_directories_;
};

}  // namespace nnsim
