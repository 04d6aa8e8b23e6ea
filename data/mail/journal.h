// The log of a mail store's moves, from which they can be undone. docs/mail.md has its format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/base/file_descriptor.h"
#include "data/mail/mail_store.h"

namespace nnsim {

constexpr int kJournalVersion = 2;

struct Move : Rename {
  enum State { kMoving, kMoved, kUndoing, kUndone };

  Fingerprint message;
  int64_t run = 0;
  State state = kMoving;
  Rename reversal = {};  // the latest undo, which version 1 does not record
  // Set once the message has been seen in the inbox again; see MessageInfo::sender.
  std::optional<uint64_t> returned_sender = {};
};

// A write-ahead log: each move's intent is on disk before it happens, and its outcome afterwards.
class Journal {
 public:
  // Resolves the pending moves of an interrupted run from where their messages are. If is_writable,
  // it first waits for an exclusive lock on the journal.
  Journal(MailStore& store, bool is_writable);
  // Returns the moves as they are recorded, or none if there is no file.
  static std::vector<Move> read_moves(const std::string& path);

  // Each move's state is kMoved or kUndone.
  const std::vector<Move>& get_moves() const { return moves_; }
  // These return whether each message moved. The indices refer to get_moves().
  std::vector<bool> apply_moves(std::span<const Move> moves);
  std::vector<bool> undo_moves(std::span<const size_t> indices, std::span<const Rename> reversals);
  void record_return(size_t index, uint64_t sender);

 private:
  Journal(std::string path, bool is_writable);

  // Returns the version.
  int load(std::string_view text);
  bool load_line(std::string_view line);
  void resolve_pending_moves();
  void set_state(size_t move, Move::State state);
  void flush();
  std::vector<bool> execute(std::span<const size_t> indices, std::span<const Rename> renames,
                            Move::State on_success, Move::State on_failure);

  MailStore* store_ = nullptr;
  std::string path_;
  FileDescriptor file_;
  std::vector<Move> moves_;
  int64_t run_count_ = 0;
  bool has_begun_run_ = false;
  std::string write_buffer_;
};

}  // namespace nnsim
