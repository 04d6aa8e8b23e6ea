#include "data/mail/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "common/base/error.h"
#include "data/strings.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSignature = "nnsim-journal\t";
// In the order of Move::State.
constexpr std::string_view kStateNames[] = {"move", "moved", "undo", "undone"};

template <class Number>
bool read_number(std::string_view text, Number& number, int base = 10) {
  const std::optional<Number> parsed = parse_integer<Number>(text, base);
  number = parsed.value_or(0);
  return parsed.has_value();
}

// Percent-encodes control and non-ASCII bytes, since a file name may contain any byte.
std::string escape_path(std::string_view path) {
  std::string text;
  for (const char byte : path) {
    if (byte < ' ' || byte == '%' || byte == 0x7F) {
      text += fmt::format("%{:02X}", static_cast<uint8_t>(byte));
    } else {
      text += byte;
    }
  }
  return text;
}

// Decodes `text` into `path`. Returns false unless that is a message path within the store.
bool read_path(std::string_view text, std::string& path) {
  while (!text.empty()) {
    auto byte = static_cast<uint8_t>(text[0]);
    const size_t size = byte == '%' ? 3 : 1;
    if (size == 3 && (text.size() < 3 || !read_number(text.substr(1, 2), byte, 16) || byte == 0))
      return false;
    path += static_cast<char>(byte);
    text.remove_prefix(size);
  }
  const fs::path parts = path;
  const fs::path directory = parts.parent_path().filename();
  return parts.is_relative() && !std::ranges::contains(parts, "..") &&
         (directory == "cur" || directory == "new");
}

}  // namespace

Journal::Journal(MailStore& store, bool is_writable)
    : Journal(store.get_journal_path(), is_writable) {
  store_ = &store;
  resolve_pending_moves();
}

std::vector<Move> Journal::read_moves(const std::string& path) {
  return Journal(path, false).moves_;
}

Journal::Journal(std::string path, bool is_writable) : path_(std::move(path)) {
  const int access = is_writable ? O_RDWR | O_CREAT : O_RDONLY;
  FileDescriptor file(open(path_.c_str(), access | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file && !is_writable && errno == ENOENT) return;
  if (!file) throw_errno(path_, "open", kMoveHint);
  if (is_writable && flock(file.get(), LOCK_EX) != 0) throw_errno(path_, "lock", kMoveHint);

  std::string text;
  char bytes[64 << 10];
  for (ssize_t size = 0; (size = read(file.get(), bytes, sizeof bytes)) != 0;) {
    if (size < 0) throw_errno(path_, "read", "Check the disk.");
    text.append(bytes, size);
  }
  // A truncated last line is dropped: no message moves until its whole line is on disk.
  text.resize(text.rfind('\n') + 1);
  const int version = load(text);
  if (!is_writable) return;
  file_ = std::move(file);
  const std::string signature = fmt::format("{}{}", kSignature, kJournalVersion);
  const bool is_older = !text.empty() && version < kJournalVersion;  // its lines are still valid
  if (ftruncate(file_.get(), std::ssize(text)) != 0 || lseek(file_.get(), 0, SEEK_END) < 0 ||
      (is_older && pwrite(file_.get(), signature.data(), signature.size(), 0) < 0))
    throw_errno(path_, "write", kMoveHint);
  if (!text.empty()) return;
  const std::string directory = fs::absolute(path_).parent_path();
  inherit_owner(path_, directory);
  sync_directory(directory);
  write_buffer_ = signature + '\n';
}

int Journal::load(std::string_view text) {
  int version = 0;
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = strip_line_end(get_first_line(text));
    text.remove_prefix(get_first_line(text).size());
    if (number == 1 && line.starts_with(kSignature) &&
        read_number(line.substr(kSignature.size()), version) && version > kJournalVersion) {
      throw InputError({path_, 1},
                       fmt::format("the journal has version {}, and this nnsim reads up to {}",
                                   version, kJournalVersion),
                       "Use a newer nnsim.");
    }
    if (number == 1 ? version < 1 : !load_line(line)) {
      throw InputError({path_, number}, "the journal is corrupt at " + quote_excerpt(line),
                       "Restore it from a backup, or move it away to forget the moves so far.");
    }
  }
  return version;
}

bool Journal::load_line(std::string_view line) {
  const std::vector<std::string> columns = split_string(line, "\t");
  int64_t seconds = 0;
  if (columns.size() == 2 && columns[0] == "run" && read_number(columns[1], seconds)) {
    ++run_count_;
    return true;
  }
  size_t number = 0;
  if (columns.size() < 2 || !read_number(columns[1], number)) return false;
  if (columns[0] != kStateNames[Move::kMoving]) {
    if (number < 1 || number > moves_.size()) return false;
    Move& move = moves_[number - 1];
    if (columns[0] == "returned")
      return columns.size() == 3 && read_number(columns[2], move.returned_sender.emplace(), 16);
    const auto* state_name = std::ranges::find(kStateNames, columns[0]);
    if (state_name == std::end(kStateNames)) return false;
    move.state = static_cast<Move::State>(state_name - kStateNames);
    move.reversal = {};
    return columns.size() == 2 ||
           (columns.size() == 4 && move.state == Move::kUndoing &&
            read_path(columns[2], move.reversal.from) && read_path(columns[3], move.reversal.to));
  }
  Move& move = moves_.emplace_back();
  move.run = run_count_;
  return columns.size() == 7 && number == moves_.size() &&
         read_number(columns[2], move.message.identity, 16) &&
         read_number(columns[3], move.message.size_bytes) &&
         read_number(columns[4], move.message.modified) && read_path(columns[5], move.from) &&
         read_path(columns[6], move.to);
}

void Journal::resolve_pending_moves() {
  const bool may_write = static_cast<bool>(file_);
  for (size_t index = 0; index < moves_.size(); ++index) {
    const Move& move = moves_[index];
    if (move.state == Move::kMoving) {
      set_state(index,
                store_->recover_move(move, move.message, may_write) ? Move::kMoved : Move::kUndone);
    } else if (move.state == Move::kUndoing) {
      const bool is_undone = move.reversal.from.empty()
                                 ? !store_->find_message(move.to, move.message)
                                 : store_->recover_move(move.reversal, move.message, may_write);
      set_state(index, is_undone ? Move::kUndone : Move::kMoved);
    }
  }
  flush();
}

void Journal::set_state(size_t move, Move::State state) {
  moves_[move].state = state;
  write_buffer_ += fmt::format("{}\t{}\n", kStateNames[state], move + 1);
}

void Journal::flush() {
  const std::string text = std::exchange(write_buffer_, {});
  if (!file_ || text.empty()) return;
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t size = write(file_.get(), rest.data(), rest.size());
    if (size < 0) throw_errno(path_, "write", kMoveHint);
    rest.remove_prefix(size);
  }
  if (fdatasync(file_.get()) != 0) throw_errno(path_, "write", kMoveHint);
}

std::vector<bool> Journal::apply_moves(std::span<const Move> moves) {
  if (!moves.empty() && !std::exchange(has_begun_run_, true)) {
    write_buffer_ += fmt::format("run\t{}\n", std::time(nullptr));
    ++run_count_;
  }
  std::vector<size_t> indices;
  for (const Move& move : moves) {
    indices.push_back(moves_.size());
    moves_.emplace_back(move).run = run_count_;
    write_buffer_ +=
        fmt::format("move\t{}\t{:016x}\t{}\t{}\t{}\t{}\n", moves_.size(), move.message.identity,
                    move.message.size_bytes, move.message.modified, escape_path(move.from),
                    escape_path(move.to));
  }
  return execute(indices, std::vector<Rename>(moves.begin(), moves.end()), Move::kMoved,
                 Move::kUndone);
}

std::vector<bool> Journal::undo_moves(std::span<const size_t> indices,
                                      std::span<const Rename> reversals) {
  for (size_t i = 0; i < indices.size(); ++i)
    write_buffer_ += fmt::format("undo\t{}\t{}\t{}\n", indices[i] + 1,
                                 escape_path(reversals[i].from), escape_path(reversals[i].to));
  return execute(indices, reversals, Move::kUndone, Move::kMoved);
}

void Journal::record_return(size_t index, uint64_t sender) {
  if (std::exchange(moves_[index].returned_sender, sender)) return;
  write_buffer_ += fmt::format("returned\t{}\t{:016x}\n", index + 1, sender);
  flush();
}

std::vector<bool> Journal::execute(std::span<const size_t> indices, std::span<const Rename> renames,
                                   Move::State on_success, Move::State on_failure) {
  flush();
  std::vector<bool> results = store_->move_messages(renames);
  for (size_t i = 0; i < indices.size(); ++i)
    set_state(indices[i], results[i] ? on_success : on_failure);
  flush();
  return results;
}

}  // namespace nnsim
