#include "data/imap/message_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <csignal>
#include <ctime>
#include <filesystem>
#include <ranges>
#include <set>

#include "common/base/checksum.h"
#include "common/base/file_descriptor.h"
#include "data/strings.h"

namespace nnsim {
namespace {

constexpr const char* kCacheHint = "Free some space, or set XDG_CACHE_HOME to another directory.";

int64_t parse_internal_date(const std::string& text) {
  std::tm time{};
  if (strptime(text.c_str(), " %d-%b-%Y %T %z", &time) == nullptr) return 0;
  const int64_t offset_seconds = time.tm_gmtoff;
  return timegm(&time) - offset_seconds;
}

// The file is not synced, since a lost one is downloaded again.
void write_cache_file(const std::string& directory, const std::string& name,
                      std::string_view bytes) {
  const std::string temporary = fmt::format("{}/.{}", directory, getpid());
  const FileDescriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) throw_errno(temporary, "create", kCacheHint);
  while (!bytes.empty()) {
    const ssize_t size = write(file.get(), bytes.data(), bytes.size());
    if (size < 0) throw_errno(temporary, "write", kCacheHint);
    bytes.remove_prefix(size);
  }
  std::filesystem::rename(temporary, directory + '/' + name);
}

void remove_other_entries(const std::string& directory, const std::set<std::string>& names) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(directory)) {
    // A hidden file is a download of a concurrent process, unless that has ended.
    const std::string name = path.filename();
    const bool is_in_use = name.starts_with('.') &&
                           kill(parse_integer<pid_t>(name.substr(1)).value_or(getpid()), 0) == 0;
    std::error_code error;
    if (!names.contains(name) && !is_in_use) std::filesystem::remove_all(path, error);
  }
}

std::string get_cache_name(const std::string& folder) {
  return fmt::format("{:016x}", compute_checksum(std::as_bytes(std::span(folder))));
}

}  // namespace

std::string FolderListing::get_message_name(int64_t uid) const {
  return fmt::format("{}.{:010}", uid_validity, uid);
}

std::string format_uid_set(std::span<const int64_t> uids) {
  std::vector<std::string> ranges;
  for (const auto range :
       uids | std::views::chunk_by([](int64_t a, int64_t b) { return b == a + 1; }))
    ranges.push_back(range.size() == 1 ? std::to_string(range.front())
                                       : fmt::format("{}:{}", range.front(), range.back()));
  return fmt::format("{}", fmt::join(ranges, ","));
}

FolderListing select_folder(ImapConnection& connection, const std::string& folder,
                            bool is_writable) {
  FolderListing listing;
  connection.execute((is_writable ? "SELECT " : "EXAMINE ") + quote_imap_string(folder),
                     [&](const ImapValue& response) {
                       if (response[2].equals("EXISTS"))
                         listing.message_count = response[1].to_number();
                       if (response[2][0].equals("UIDVALIDITY"))
                         listing.uid_validity = response[2][1].to_number();
                       if (response[2][0].equals("UIDNEXT"))
                         listing.next_uid = response[2][1].to_number();
                     });
  return listing;
}

FolderListing list_folder(ImapConnection& connection, const std::string& folder) {
  FolderListing listing = select_folder(connection, folder, false);
  if (listing.message_count == 0) return listing;
  const char* gmail_items = connection.has_capability("X-GM-EXT-1") ? " X-GM-LABELS" : "";
  connection.execute(
      fmt::format("UID FETCH 1:* (FLAGS RFC822.SIZE INTERNALDATE{})", gmail_items),
      [&](const ImapValue& response) {
        const ImapValue& items = response[3];
        const std::string& date = items.find_attribute("INTERNALDATE").text;
        if (!response[2].equals("FETCH") || date.empty()) return;
        ImapMessage& message = listing.messages[items.find_attribute("UID").to_number()] = {
            items.find_attribute("RFC822.SIZE").to_number(), parse_internal_date(date),
            items.find_attribute("FLAGS").contains("\\Deleted")};
        for (const ImapValue& label : items.find_attribute("X-GM-LABELS").items)
          message.gmail_labels.push_back(label.text);
      });
  return listing;
}

std::string MessageCache::get_directory(const std::string& folder) const {
  std::string path = root_ + '/' + get_cache_name(folder);
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw_errno(path, "create", kCacheHint);
  return path;
}

void MessageCache::download(ImapConnection& connection, const std::string& folder,
                            const FolderListing& listing, std::span<const int64_t> uids,
                            const ProgressCallback& progress) const {
  constexpr size_t kBatchSize = 500;
  const std::string directory = get_directory(folder);
  std::vector<int64_t> missing;
  for (const int64_t uid : uids) {
    // A power failure may have left a file empty.
    struct stat status{};
    if (stat((directory + '/' + listing.get_message_name(uid)).c_str(), &status) != 0 ||
        status.st_size == 0)
      missing.push_back(uid);
  }
  if (missing.empty() ||
      select_folder(connection, folder, false).uid_validity != listing.uid_validity)
    return;
  const std::string stage = "downloading " + make_printable(folder);
  int64_t count = 0;
  for (const auto batch : missing | std::views::chunk(kBatchSize)) {
    connection.execute(
        fmt::format("UID FETCH {} (BODY.PEEK[]<0.{}>)", format_uid_set(batch), kMaxMessageBytes),
        [&](const ImapValue& response) {
          const std::string& bytes = response[3].find_attribute("BODY[").text;
          const int64_t uid = response[3].find_attribute("UID").to_number();
          if (bytes.empty() || !std::ranges::binary_search(batch, uid)) return;
          write_cache_file(directory, listing.get_message_name(uid), bytes);
          ++count;
          progress(stage, static_cast<double>(count) / static_cast<double>(missing.size()), count);
        });
  }
}

std::vector<int64_t> MessageCache::synchronise(ImapConnection& connection,
                                               const std::string& folder,
                                               const FolderListing& listing,
                                               const ProgressCallback& progress) const {
  std::vector<int64_t> uids;
  std::set<std::string> names;
  for (const auto& [uid, message] : listing.messages) {
    if (message.is_deleted) continue;
    uids.push_back(uid);
    names.insert(listing.get_message_name(uid));
  }
  remove_other_entries(get_directory(folder), names);
  download(connection, folder, listing, uids, progress);
  return uids;
}

void MessageCache::retain_folders(std::span<const std::string> folders) const {
  remove_other_entries(root_, {std::from_range, folders | std::views::transform(get_cache_name)});
}

}  // namespace nnsim
