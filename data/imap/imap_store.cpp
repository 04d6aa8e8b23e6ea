#include "data/imap/imap_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <ranges>

#include "data/mail/folder_names.h"
#include "data/mail/headers.h"
#include "data/strings.h"

namespace nnsim {
namespace {

std::string encode_folder(const std::string& name) { return encode_percent(name, "-_ "); }

std::string make_message_path(const std::string& folder, const FolderListing& listing,
                              int64_t uid) {
  return fmt::format("{}/cur/{}", encode_folder(folder), listing.get_message_name(uid));
}

}  // namespace

struct ImapStore::MessageLocation {
  explicit MessageLocation(const std::string& path)
      : folder(decode_percent(get_message_folder(path))) {
    const std::vector<std::string> numbers = split_string(path.substr(path.rfind('/') + 1), ".");
    uid_validity = parse_integer<int64_t>(numbers.front()).value_or(0);
    uid = parse_integer<int64_t>(numbers.back()).value_or(0);
  }

  std::string folder;
  int64_t uid_validity;
  int64_t uid;
};

ImapStore::ImapStore(ImapAccount account, const ImapOptions& options, ProgressCallback progress)
    : account_(std::move(account)),
      progress_(std::move(progress)),
      connection_(account_, options),
      folders_(connection_),
      cache_(account_.get_cache_directory()) {}

Inputs ImapStore::download_folders(const ReadOptions& options) {
  Inputs inputs;
  std::vector<std::string> names;
  for (const ImapFolder& folder : folders_.get_folders()) {
    int64_t size_bytes = 0;
    int64_t message_count = 0;
    if (is_training_folder(folder.label, folder.is_system, options)) {
      const FolderListing listing = list_folder(connection_, folder.name);
      for (const int64_t uid : cache_.synchronise(connection_, folder.name, listing, progress_)) {
        size_bytes += std::min(listing.messages.at(uid).size_bytes, MessageCache::kMaxMessageBytes);
        ++message_count;
      }
    } else {
      message_count = select_folder(connection_, folder.name, false).message_count;
    }
    const std::filesystem::path directory = cache_.get_directory(names.emplace_back(folder.name));
    inputs.files.push_back({.path = directory,
                            .relative_path = directory.filename(),
                            .size_bytes = size_bytes,
                            .is_document = true,
                            .label = folder.label,
                            .mail_format = InputFormat::kMail,
                            .message_count = message_count,
                            .is_system_folder = folder.is_system});
  }
  cache_.retain_folders(names);
  if (inputs.files.empty())
    throw InputError({account_.get_url()}, "the account has no folders", "Check the user.");
  return inputs;
}

std::string ImapStore::get_display_path(const std::string& message) const {
  const MessageLocation location(message);
  return fmt::format("{}/{}/;UID={}", account_.get_url(), encode_percent(location.folder, "-_./&"),
                     location.uid);
}

void ImapStore::validate_movable() const {
  if (connection_.has_capability("MOVE") || connection_.has_capability("UIDPLUS")) return;
  throw InputError(
      {account_.get_url()},
      "the server has neither MOVE nor UIDPLUS, so a move would expunge other deleted messages too",
      "Synchronise the account with mbsync, and sort its Maildir.");
}

FolderListing& ImapStore::get_listing(const std::string& folder) {
  if (!listings_.contains(folder))
    listings_[folder] =
        has_folder(encode_folder(folder)) ? list_folder(connection_, folder) : FolderListing();
  return listings_[folder];
}

const ImapMessage* ImapStore::find_listed(const MessageLocation& location) {
  const FolderListing& listing = get_listing(location.folder);
  const auto entry = listing.messages.find(location.uid);
  return listing.uid_validity == location.uid_validity && entry != listing.messages.end()
             ? &entry->second
             : nullptr;
}

std::string ImapStore::select_inbox(const std::string& name) {
  const ImapFolder* folder = folders_.find_label(normalise_nfc(name));
  if (folder == nullptr) {
    throw InputError({account_.get_url()}, "there is no folder called " + quote_excerpt(name),
                     "Specify the folder to sort with --inbox, as `nnsim check` spells it.");
  }
  return encode_folder(inbox_ = folder->name);
}

std::vector<Input> ImapStore::list_inbox() {
  const FolderListing& listing = get_listing(inbox_);
  inbox_next_uid_ = listing.next_uid;
  const std::string directory = cache_.get_directory(inbox_);
  std::vector<Input> files;
  for (const int64_t uid : cache_.synchronise(connection_, inbox_, listing, progress_)) {
    files.push_back({directory + '/' + listing.get_message_name(uid),
                     make_message_path(inbox_, listing, uid),
                     std::min(listing.messages.at(uid).size_bytes, MessageCache::kMaxMessageBytes),
                     true, "", InputFormat::kMail});
  }
  return files;
}

void ImapStore::wait_for_mail() {
  if (select_folder(connection_, inbox_, false).next_uid == inbox_next_uid_)
    connection_.wait_for_message();
  folders_ = ImapFolderList(connection_);
  listings_.clear();
  destination_names_.clear();
  recovered_paths_.clear();
}

std::expected<std::string, SortAction> ImapStore::find_destination(const std::string& message,
                                                                   const std::string& label) {
  const ImapFolder* existing = folders_.find_label(label);
  const std::optional<ImapFolder> folder =
      existing != nullptr ? *existing : folders_.make_folder(label);
  if (!folder) return std::unexpected(SortAction::kNoFolder);
  // On Gmail, undoing such a move would remove a label that the message had before.
  const ImapMessage* listed = find_listed(MessageLocation(message));
  if (folder->name == inbox_ ||
      (listed != nullptr && std::ranges::contains(listed->gmail_labels, folder->name)))
    return std::unexpected(SortAction::kInbox);
  if (folder->is_system) return std::unexpected(SortAction::kSystemFolder);
  return encode_folder(folder->name);
}

bool ImapStore::has_folder(const std::string& folder) const {
  return std::ranges::contains(folders_.get_folders(), decode_percent(folder), &ImapFolder::name);
}

std::optional<Fingerprint> ImapStore::compute_fingerprint(const std::string& message) {
  const MessageLocation location(message);
  const ImapMessage* listed = find_listed(location);
  if (listed == nullptr) return {};
  const FolderListing& listing = get_listing(location.folder);
  cache_.download(connection_, location.folder, listing, {&location.uid, 1}, ignore_progress);
  std::ifstream file(cache_.get_directory(location.folder) + '/' +
                     listing.get_message_name(location.uid));
  if (!file) return {};
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  return Fingerprint{RawMessage(bytes).compute_identity(), listed->size_bytes,
                     listed->arrival_time};
}

// A move keeps a message's arrival time. Its size is only an estimate on some servers.
std::optional<std::string> ImapStore::find_copy(const MessageLocation& first,
                                                const Fingerprint& expected,
                                                const std::set<std::string>& excluded) {
  const FolderListing& listing = get_listing(first.folder);
  const int64_t first_uid = listing.uid_validity == first.uid_validity ? first.uid : 0;
  std::vector<int64_t> candidates;
  for (const auto& [uid, message] :
       std::ranges::subrange(listing.messages.lower_bound(first_uid), listing.messages.end())) {
    if (!message.is_deleted && message.arrival_time == expected.modified) candidates.push_back(uid);
  }
  std::ranges::stable_partition(candidates, [&](int64_t uid) {
    return listing.messages.at(uid).size_bytes == expected.size_bytes;
  });
  for (const int64_t uid : candidates) {
    std::string path = make_message_path(first.folder, listing, uid);
    if (excluded.contains(path)) continue;
    const std::optional<Fingerprint> actual = compute_fingerprint(path);
    if (actual && actual->identity == expected.identity) return path;
  }
  return {};
}

std::optional<std::string> ImapStore::find_message(const std::string& message,
                                                   const Fingerprint& expected) {
  return find_copy(MessageLocation(message), expected, claimed_paths_);
}

std::string ImapStore::prepare_move(const std::string& /*message*/, const std::string& folder,
                                    const std::string& /*origin*/) {
  const std::string name = decode_percent(folder);
  if (!has_folder(folder)) {
    connection_.execute("CREATE " + quote_imap_string(name));
    connection_.try_execute("SUBSCRIBE " + quote_imap_string(name));
    folders_ = ImapFolderList(connection_);
  }
  std::string& path = destination_names_[folder];
  if (path.empty()) {
    const FolderListing listing = select_folder(connection_, name, false);
    path = make_message_path(name, listing, listing.next_uid);
  }
  return path;
}

void ImapStore::expunge(const std::string& uid_set) {
  connection_.execute(fmt::format("UID STORE {} +FLAGS.SILENT (\\Deleted)", uid_set));
  connection_.execute("UID EXPUNGE " + uid_set);
}

std::vector<int64_t> ImapStore::move_uids(const MessageLocation& source,
                                          std::span<const int64_t> uids,
                                          const std::string& destination) {
  std::vector<int64_t> present;
  if (select_folder(connection_, source.folder, true).uid_validity != source.uid_validity)
    return present;
  connection_.execute(fmt::format("UID FETCH {} (FLAGS)", format_uid_set(uids)),
                      [&](const ImapValue& response) {
                        const int64_t uid = response[3].find_attribute("UID").to_number();
                        if (std::ranges::binary_search(uids, uid) &&
                            !response[3].find_attribute("FLAGS").contains("\\Deleted"))
                          present.push_back(uid);
                      });
  if (present.empty()) return present;
  std::ranges::sort(present);
  const std::string uid_set = format_uid_set(present);
  const bool has_move = connection_.has_capability("MOVE");
  connection_.execute(fmt::format("UID {} {} {}", has_move ? "MOVE" : "COPY", uid_set,
                                  quote_imap_string(destination)));
  if (!has_move) expunge(uid_set);
  return present;
}

std::vector<bool> ImapStore::move_messages(std::span<const Rename> renames) {
  constexpr size_t kBatchSize = 500;
  // For each source folder, its UIDVALIDITY and destination: the index of each UID's rename.
  std::map<std::tuple<std::string, int64_t, std::string>, std::map<int64_t, size_t>> routes;
  for (size_t index = 0; index < renames.size(); ++index) {
    const MessageLocation source(renames[index].from);
    routes[{source.folder, source.uid_validity, MessageLocation(renames[index].to).folder}]
          [source.uid] = index;
  }
  std::vector<bool> results(renames.size());
  for (const auto& [route, indices] : routes) {
    const MessageLocation source(renames[indices.begin()->second].from);
    const std::vector<int64_t> uids(std::from_range, indices | std::views::keys);
    for (const auto batch : uids | std::views::chunk(kBatchSize)) {
      for (const int64_t uid : move_uids(source, batch, std::get<2>(route)))
        results[indices.at(uid)] = true;
    }
    listings_.erase(std::get<2>(route));
  }
  destination_names_.clear();
  return results;
}

// COPY leaves the message in both folders until the source is expunged, and so may MOVE if the
// server fails. Only a copy that is newer than the move's intent counts.
bool ImapStore::recover_move(const Rename& rename, const Fingerprint& message, bool may_write) {
  const MessageLocation source(rename.from);
  const MessageLocation target(rename.to);
  const std::optional<std::string> copy = find_copy(target, message, recovered_paths_);
  if (copy) recovered_paths_.insert(*copy);
  if (find_listed(source) == nullptr) return copy.has_value();
  if (!copy || get_listing(target.folder).uid_validity != target.uid_validity) return false;
  if (may_write && connection_.has_capability("UIDPLUS") &&
      select_folder(connection_, source.folder, true).uid_validity == source.uid_validity)
    expunge(std::to_string(source.uid));
  get_listing(source.folder).messages.erase(source.uid);
  return true;
}

}  // namespace nnsim
