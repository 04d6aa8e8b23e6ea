// The operations that `sort` and its journal need of a tree of Maildirs or of an IMAP account.
// A message's path is FOLDER/cur/NAME or FOLDER/new/NAME, relative to the store.
#pragma once

#include <expected>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/inputs.h"
#include "data/mail/sort_action.h"

namespace nnsim {

constexpr const char* kMoveHint =
    "No message is lost. Free some space or check the permissions, and run the command again.";

// Identifies a message after it has been renamed.
struct Fingerprint {
  uint64_t identity = 0;  // from RawMessage::compute_identity
  int64_t size_bytes = 0;
  int64_t modified = 0;  // in seconds since 1970
};

struct Rename {
  std::string from;
  std::string to;
};

// Returns the folder of a message path: "a" for a/cur/name, and an empty string for cur/name.
inline std::string get_message_folder(const std::string& message) {
  return std::filesystem::path(message).parent_path().parent_path();
}

// A store lists each folder once, and does not see later changes until wait_for_mail returns.
class MailStore {
 public:
  virtual ~MailStore() = default;

  virtual std::string get_journal_path() const = 0;
  // Returns the path or URL by which users know a message.
  virtual std::string get_display_path(const std::string& message) const = 0;
  // Throws unless messages can be moved safely.
  virtual void validate_movable() const = 0;
  // Returns a warning that applies to every move, or an empty string.
  virtual std::string get_move_warning() const { return {}; }

  // Selects the mail folder to sort, and returns its path. Throws InputError if there is none.
  virtual std::string select_inbox(const std::string& name) = 0;
  // Returns a local file for each inbox message, whose relative_path is the message's path.
  virtual std::vector<Input> list_inbox() = 0;
  // Blocks until the inbox may have changed since select_inbox, which must then be called again.
  virtual void wait_for_mail() = 0;

  // Returns the existing or new folder for an inbox message with `label`, or why it must stay.
  virtual std::expected<std::string, SortAction> find_destination(const std::string& message,
                                                                  const std::string& label) = 0;
  virtual bool has_folder(const std::string& folder) const = 0;
  // Returns nothing if the message no longer exists.
  virtual std::optional<Fingerprint> compute_fingerprint(const std::string& message) = 0;
  // Returns the current path of the message that was at `message`, if it is still in that folder,
  // is not marked as deleted, and has not been passed to claim().
  virtual std::optional<std::string> find_message(const std::string& message,
                                                  const Fingerprint& expected) = 0;
  virtual void claim(const std::string& message) = 0;

  // Creates `folder` if it is missing, and returns the path to move `message` to. `origin` is its
  // former path there, if the move is an undo.
  virtual std::string prepare_move(const std::string& message, const std::string& folder,
                                   const std::string& origin) = 0;
  // Returns whether each message moved. It does not if another program has changed it. The moves
  // are durable on return.
  virtual std::vector<bool> move_messages(std::span<const Rename> renames) = 0;
  // Returns whether an interrupted move took place. If may_write, it completes a partial move.
  virtual bool recover_move(const Rename& rename, const Fingerprint& message, bool may_write) = 0;
};

// If the process runs as root, gives `path` the owner of `directory`, so that the user can access
// it.
void inherit_owner(const std::string& path, const std::string& directory);
// Flushes a directory's entries to disk.
void sync_directory(const std::string& path);

}  // namespace nnsim
