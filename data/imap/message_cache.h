// Lists an IMAP account's messages, and keeps a private local copy of the start of each.
#pragma once

#include <map>
#include <span>

#include "common/base/progress.h"
#include "data/imap/connection.h"

namespace nnsim {

struct ImapMessage {
  int64_t size_bytes = 0;
  int64_t arrival_time = 0;  // in seconds since 1970
  bool is_deleted = false;
  std::vector<std::string> gmail_labels = {};  // as the server spells folder names
};

struct FolderListing {
  // A message's UID is meaningful only together with its folder's UIDVALIDITY.
  std::string get_message_name(int64_t uid) const;

  int64_t uid_validity = 0;
  int64_t next_uid = 0;
  int64_t message_count = 0;
  std::map<int64_t, ImapMessage> messages = {};  // by UID
};

// Returns a sequence set of the UIDs, which are in ascending order.
std::string format_uid_set(std::span<const int64_t> uids);

// Opens `folder` read-only or for writing, and returns its listing without the messages.
FolderListing select_folder(ImapConnection& connection, const std::string& folder,
                            bool is_writable);
// Selects `folder` read-only, and lists its messages.
FolderListing list_folder(ImapConnection& connection, const std::string& folder);

class MessageCache {
 public:
  // Text beyond this is not downloaded. Attachments usually follow the text.
  static constexpr int64_t kMaxMessageBytes = 256 << 10;

  explicit MessageCache(std::string root) : root_(std::move(root)) {}

  // Creates the directory. It has a file for each cached message, under its get_message_name.
  std::string get_directory(const std::string& folder) const;
  // Downloads those of the messages that are not cached. A message that has vanished is skipped.
  void download(ImapConnection& connection, const std::string& folder, const FolderListing& listing,
                std::span<const int64_t> uids, const ProgressCallback& progress) const;
  // Makes the folder's directory hold exactly its messages that are not marked as deleted, and
  // returns their UIDs.
  std::vector<int64_t> synchronise(ImapConnection& connection, const std::string& folder,
                                   const FolderListing& listing,
                                   const ProgressCallback& progress) const;
  // Removes the messages of all other folders.
  void retain_folders(std::span<const std::string> folders) const;

 private:
  std::string root_;
};

}  // namespace nnsim
