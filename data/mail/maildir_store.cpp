#include "data/mail/maildir_store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "common/base/error.h"
#include "common/base/file_descriptor.h"
#include "data/mail/folder_names.h"
#include "data/mail/headers.h"
#include "data/mail/listing.h"
#include "data/mail/maildir_name.h"
#include "data/strings.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

std::vector<MaildirFolder> list_store_folders(const std::string& root) {
  if (access(root.c_str(), R_OK) != 0)
    throw_errno(root, "open", "Check the path and its permissions.");
  return fs::is_directory(root) ? find_maildirs(root) : std::vector<MaildirFolder>();
}

// The new name keeps the delivery time that old_name starts with.
std::string make_unique_name(const std::string& old_name) {
  std::random_device random;
  return fmt::format("{}.R{:08x}{:08x}.nnsim-sort", std::strtoull(old_name.c_str(), nullptr, 10),
                     random(), random());
}

int rename_without_replacing(const std::string& from, const std::string& to) {
  const int status = renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
  if (status == 0 || errno != EINVAL) return status;
  // NFS does not support RENAME_NOREPLACE. link() would leave two copies after a crash, and no
  // other program generates this name between the two calls.
  if (access(to.c_str(), F_OK) != 0) return rename(from.c_str(), to.c_str());
  errno = EEXIST;
  return -1;
}

}  // namespace

MaildirStore::MaildirStore(std::string root)
    : root_(std::move(root)), folders_(list_store_folders(root_)), accounts_(root_, folders_) {
  if (folders_.empty()) {
    throw InputError({root_}, "this is not a Maildir, and contains none",
                     "Pass the directory that has cur/ and new/, or the parent of all that do.");
  }
  // With a single folder as the root, new folders would be created inside it and not beside it.
  const fs::path canonical_root = fs::canonical(root_);
  const bool is_subfolder = canonical_root.filename().native().starts_with('.') &&
                            is_maildir(canonical_root.parent_path());
  if (folders_.size() == 1 && (is_subfolder || is_inbox(canonical_root.filename().native()))) {
    throw InputError({root_}, "this is one folder of a mail store",
                     fmt::format("Pass the whole store, {}. --inbox chooses the folder to sort.",
                                 canonical_root.parent_path().native()));
  }
}

std::string MaildirStore::get_full_path(const std::string& path) const {
  return fs::path(root_) / path;
}

bool MaildirStore::is_inside(const std::string& path) const {
  std::error_code error;
  const fs::path canonical_path = fs::weakly_canonical(fs::absolute(get_full_path(path)), error);
  return !error && *canonical_path.lexically_relative(fs::canonical(root_)).begin() != "..";
}

std::string MaildirStore::select_inbox(const std::string& name) {
  // If the root and a subfolder are both the inbox, the one that has messages wins.
  const MaildirFolder* match = nullptr;
  for (const MaildirFolder& folder : folders_) {
    if (to_lowercase(folder.label) != to_lowercase(normalise_nfc(name))) continue;
    if (match == nullptr || list_messages(match->path).empty()) match = &folder;
  }
  if (match == nullptr) {
    throw InputError({root_}, "there is no folder called " + quote_excerpt(name),
                     "Specify the folder to sort with --inbox, as `nnsim check` spells it.");
  }
  if (!is_inside(fs::path(match->path) / "cur") || !is_inside(fs::path(match->path) / "new")) {
    throw InputError({get_full_path(match->path)},
                     "the inbox is a link that leads out of the store",
                     "Pass the store that contains it.");
  }
  inbox_ = match->path;
  if (fs::exists(get_full_path(inbox_ + ".msf"))) {
    throw InputError({get_full_path(inbox_ + ".msf")},
                     "this is Thunderbird's index, which would not show the moves",
                     "Sort the account on its server, as imaps://USER@HOST.");
  }
  destinations_.emplace(*this, inbox_);
  inbox_events_ = FileDescriptor(inotify_init1(IN_CLOEXEC));
  for (const char* part : {"cur", "new"})
    inotify_add_watch(inbox_events_.get(), get_full_path(fs::path(inbox_) / part).c_str(),
                      IN_CREATE | IN_MOVED_TO);
  return inbox_;
}

std::string MaildirStore::get_move_warning() const {
  if (!destinations_ || !destinations_->get_layout().has_mbsync()) return {};
  return "mbsync does not store IMAP keywords such as $Todo, so a moved message loses them; "
         "sorting imaps://USER@HOST keeps them";
}

std::vector<Input> MaildirStore::list_inbox() {
  std::vector<Input> files;
  for (const std::string& message : list_messages(inbox_)) {
    std::error_code error;
    const auto size = static_cast<int64_t>(fs::file_size(get_full_path(message), error));
    files.push_back(
        {get_full_path(message), message, error ? 0 : size, true, "", InputFormat::kMail});
  }
  return files;
}

void MaildirStore::wait_for_mail() {
  char events[4096];
  if (read(inbox_events_.get(), events, sizeof events) < 0)
    throw_errno(get_full_path(inbox_), "watch", "Raise fs.inotify.max_user_instances.");
  destinations_.reset();
  folders_ = list_store_folders(root_);
  accounts_ = Accounts(root_, folders_);
  contents_.clear();
  prepared_routes_.clear();
}

std::expected<std::string, SortAction> MaildirStore::find_destination(const std::string& message,
                                                                      const std::string& label) {
  if (MaildirName::from_path(message).has_flag('T')) return std::unexpected(SortAction::kDeleted);
  const std::expected<std::string, SortAction>& folder = destinations_.value().resolve(label);
  if (folder && !get_contents(*folder).keywords.can_translate(
                    MaildirName::from_path(message).keywords, get_contents(inbox_).keywords))
    return std::unexpected(SortAction::kKeyword);
  return folder;
}

std::vector<std::string> MaildirStore::list_messages(const std::string& folder) const {
  std::vector<std::string> paths;
  for (const char* part : {"cur", "new"}) {
    const fs::path directory = fs::path(folder) / part;
    if (!fs::is_directory(get_full_path(directory))) continue;
    SortedFiles names(get_full_path(directory), SIZE_MAX);
    while (const std::optional<std::string> name = names.read_next())
      paths.push_back(directory / *name);
  }
  return paths;
}

std::optional<Fingerprint> MaildirStore::compute_fingerprint(const std::string& message) {
  const std::string path = get_full_path(message);
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  try {
    InputStream stream(path, "");
    const RawMessage raw(stream.peek_all(kMaxRecordBytes));
    return Fingerprint{raw.compute_identity(), status.st_size, status.st_mtim.tv_sec};
  } catch (const InputError&) {
    return {};
  } catch (const ParseError&) {
    return {};
  }
}

MaildirStore::Contents& MaildirStore::get_contents(const std::string& folder) {
  const auto [entry, is_new] = contents_.try_emplace(folder);
  Contents& contents = entry->second;
  if (!is_new) return contents;
  for (const std::string& path : list_messages(folder))
    contents.paths_by_unique_name.emplace(MaildirName::from_path(path).unique, path);
  contents.is_served_by_dovecot = fs::exists(get_full_path(fs::path(folder) / "dovecot-uidlist"));
  contents.keywords = DovecotKeywords(get_full_path(folder));
  return contents;
}

void MaildirStore::index_size_and_time(const std::string& message) {
  auto& index = get_contents(get_message_folder(message)).paths_by_size_and_time;
  struct stat status{};
  if (index && stat(get_full_path(message).c_str(), &status) == 0)
    index->emplace(std::pair(status.st_size, status.st_mtim.tv_sec), message);
}

std::optional<std::string> MaildirStore::find_message(const std::string& message,
                                                      const Fingerprint& expected) {
  Contents& folder = get_contents(get_message_folder(message));
  const auto search = [&](const auto& range) -> std::optional<std::string> {
    for (auto candidate = range.first; candidate != range.second; ++candidate) {
      if (folder.claimed_paths.contains(candidate->second) ||
          MaildirName::from_path(candidate->second).has_flag('T'))
        continue;
      const std::optional<Fingerprint> match = compute_fingerprint(candidate->second);
      if (match && match->identity == expected.identity) return candidate->second;
    }
    return {};
  };
  if (auto match =
          search(folder.paths_by_unique_name.equal_range(MaildirName::from_path(message).unique)))
    return match;
  // offlineimap gives a message a new name when it uploads it.
  if (!folder.paths_by_size_and_time) {
    folder.paths_by_size_and_time.emplace();
    for (const auto& [unique, path] : folder.paths_by_unique_name) index_size_and_time(path);
  }
  return search(
      folder.paths_by_size_and_time->equal_range({expected.size_bytes, expected.modified}));
}

bool MaildirStore::has_message_name(const std::string& message) {
  return get_contents(get_message_folder(message))
      .paths_by_unique_name.contains(MaildirName::from_path(message).unique);
}

void MaildirStore::claim(const std::string& message) {
  get_contents(get_message_folder(message)).claimed_paths.insert(message);
}

std::string MaildirStore::prepare_move(const std::string& message, const std::string& folder,
                                       const std::string& origin) {
  if (!has_folder(folder)) {
    if (destinations_) {
      for (const std::string& parent : destinations_->get_layout().get_required_parents(folder)) {
        if (is_inside(parent)) create_folder(parent);
      }
    }
    if (is_inside(folder)) create_folder(folder);
  }
  MaildirName name = MaildirName::from_path(message);
  // The origin's keywords are restored too, since version 0.4.0 could drop them in a move.
  const std::string letters =
      get_contents(folder).keywords.translate(name.keywords,
                                              get_contents(get_message_folder(message)).keywords) +
      MaildirName::from_path(origin).keywords;
  const std::set<char> keywords(letters.begin(), letters.end());
  name.keywords.assign(keywords.begin(), keywords.end());
  if (!origin.empty()) name.unique = MaildirName::from_path(origin).unique;
  // Dovecot remembers the names that a folder has held, and logs an error if one reappears.
  Contents& target = get_contents(folder);
  if (target.is_served_by_dovecot || target.paths_by_unique_name.contains(name.unique))
    name.unique = make_unique_name(name.unique);
  std::string path =
      fs::path(folder) / fs::path(message).parent_path().filename() / name.format_without_uid();
  target.paths_by_unique_name.emplace(name.unique, path);
  return path;
}

// cur/ is created last, so that any directory that is_maildir accepts is complete.
void MaildirStore::create_folder(const std::string& folder) {
  struct stat root{};
  stat(root_.c_str(), &root);
  const auto create_directory = [&](const fs::path& path) {
    const std::string full_path = get_full_path(path);
    if (mkdir(full_path.c_str(), root.st_mode & 07777) == 0) {
      inherit_owner(full_path, root_);
      unsynced_directories_.insert(path.parent_path());
    } else if (errno != EEXIST) {
      throw_errno(full_path, "create", kMoveHint);
    }
  };
  fs::path path;
  for (const fs::path& part : fs::path(folder)) create_directory(path /= part);
  if (!has_folder(folder) && path.filename().native().starts_with('.') &&
      accounts_.is_account_directory(path.parent_path())) {
    // This file tells a delivery agent that the Maildir++ root, with the quota, is the parent.
    const std::string marker = get_full_path(path / "maildirfolder");
    const FileDescriptor file(
        open(marker.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, root.st_mode & 0666));
    if (!file) throw_errno(marker, "create", kMoveHint);
    inherit_owner(marker, root_);
  }
  for (const char* part : {"tmp", "new", "cur"}) create_directory(path / part);
}

bool MaildirStore::move_message(const std::string& from, const std::string& to) {
  const std::string source = fs::path(from).parent_path();
  const std::string target = fs::path(to).parent_path();
  if (prepared_routes_.insert(source + '\n' + target).second) {
    if (!is_inside(source) || !is_inside(target)) {
      throw InputError({get_full_path(is_inside(source) ? target : source)},
                       "this leads out of the mail store", "Replace the link with a directory.");
    }
    create_folder(get_message_folder(to));
  }
  if (rename_without_replacing(get_full_path(from), get_full_path(to)) != 0) {
    if (errno == ENOENT || errno == EEXIST) return false;
    throw_errno(get_full_path(from), ("move it to " + make_printable(target)).c_str(),
                errno == EXDEV ? "Keep the store's folders on one file system." : kMoveHint);
  }
  index_size_and_time(to);
  unsynced_directories_.insert(source);
  unsynced_directories_.insert(target);
  return true;
}

std::vector<bool> MaildirStore::move_messages(std::span<const Rename> renames) {
  std::vector<bool> results;
  for (const Rename& rename : renames) results.push_back(move_message(rename.from, rename.to));
  for (const std::string& directory : std::exchange(unsynced_directories_, {}))
    sync_directory(get_full_path(directory));
  return results;
}

// A rename is atomic, so it did not happen if the message is still at its source.
bool MaildirStore::recover_move(const Rename& rename, const Fingerprint& /*message*/,
                                bool /*may_write*/) {
  return has_message_name(rename.to) || !has_message_name(rename.from);
}

}  // namespace nnsim
