// Moves messages on an IMAP server. A message's path is FOLDER/cur/UIDVALIDITY.UID, with the
// folder's name percent-encoded. A destination's path has the lowest UID that the message can get
// there.
#pragma once

#include <set>

#include "data/imap/folder_list.h"
#include "data/imap/message_cache.h"
#include "data/mail/mail_store.h"

namespace nnsim {

class ImapStore final : public MailStore {
 public:
  ImapStore(ImapAccount account, const ImapOptions& options, ProgressCallback progress);

  // Updates the cache, and returns its directories. Those of the folders that are not training
  // labels are counted, but not updated.
  Inputs download_folders(const ReadOptions& options);

  std::string get_journal_path() const override { return account_.get_journal_path(); }
  std::string get_display_path(const std::string& message) const override;
  void validate_movable() const override;
  std::string select_inbox(const std::string& name) override;
  std::vector<Input> list_inbox() override;
  void wait_for_mail() override;
  std::expected<std::string, SortAction> find_destination(const std::string& message,
                                                          const std::string& label) override;
  bool has_folder(const std::string& folder) const override;
  std::optional<Fingerprint> compute_fingerprint(const std::string& message) override;
  std::optional<std::string> find_message(const std::string& message,
                                          const Fingerprint& expected) override;
  void claim(const std::string& message) override { claimed_paths_.insert(message); }
  std::string prepare_move(const std::string& message, const std::string& folder,
                           const std::string& origin) override;
  std::vector<bool> move_messages(std::span<const Rename> renames) override;
  bool recover_move(const Rename& rename, const Fingerprint& message, bool may_write) override;

 private:
  struct MessageLocation;

  // `folder` is a name on the server. A missing folder has an empty listing.
  FolderListing& get_listing(const std::string& folder);
  // Returns null if the message does not exist.
  const ImapMessage* find_listed(const MessageLocation& location);
  std::optional<std::string> find_copy(const MessageLocation& first, const Fingerprint& expected,
                                       const std::set<std::string>& excluded);
  // Moves those of the UIDs that still exist, and returns them.
  std::vector<int64_t> move_uids(const MessageLocation& source, std::span<const int64_t> uids,
                                 const std::string& destination);
  // The UIDs are of the selected folder.
  void expunge(const std::string& uid_set);

  ImapAccount account_;
  ProgressCallback progress_;
  ImapConnection connection_;
  ImapFolderList folders_;
  MessageCache cache_;
  std::string inbox_;
  int64_t inbox_next_uid_ = 0;  // when it was listed
  std::map<std::string, FolderListing> listings_;
  std::map<std::string, std::string> destination_names_;  // by folder, until the next move
  std::set<std::string> claimed_paths_;
  std::set<std::string> recovered_paths_;
};

}  // namespace nnsim
