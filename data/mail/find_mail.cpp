#include "data/mail/find_mail.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/base/error.h"
#include "data/mail/accounts.h"
#include "data/mail/emlx.h"
#include "data/mail/folder_names.h"
#include "data/mail/headers.h"
#include "data/mail/listing.h"
#include "data/mail/mbox.h"

#include "data/strings.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeaderSampleBytes = 64 << 10;
constexpr size_t kSampledFileCount = 7;

bool is_directory_entry(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

int64_t get_file_size(const fs::path& file) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(file, error));
  return error ? 0 : size;
}

bool is_mail(std::optional<InputFormat> format) {
  return format == InputFormat::kMail || format == InputFormat::kMbox;
}

// Apple Mail exports NAME.mbox/mbox, and Thunderbird keeps an index beside each mailbox.
bool is_named_as_mbox(const fs::path& path) {
  return FileName(path).format == InputFormat::kMbox || path.filename() == "mbox" ||
         fs::exists(path.string() + ".msf");
}

// A file with one message may start with a "From " line too.
std::optional<InputFormat> detect_mail_format(const fs::path& path, const ReadOptions& options) {
  if (options.format) return is_mail(options.format) ? options.format : std::nullopt;
  if (is_named_as_mbox(path)) return InputFormat::kMbox;
  if (FileName(path).format == InputFormat::kMail) return InputFormat::kMail;
  try {
    InputStream stream(path, options.encoding);
    const std::optional<InputFormat> format = detect_mail_format(stream, options);
    if (format != InputFormat::kMbox) return format;
    for (size_t size = kHeaderSampleBytes; size <= kMaxRecordBytes; size *= 4) {
      const std::string_view start = stream.peek(size);
      if (has_second_message(start) || has_return_line_ends(start)) break;
      if (start.size() < size) return InputFormat::kMail;
    }
    return InputFormat::kMbox;
  } catch (const InputError&) {
    return {};  // The error is reported when the file is read.
  }
}

std::string join_path(const std::string& parent, const std::string& name) {
  return parent.empty() || name.empty() ? parent + name : parent + '/' + name;
}

std::string decode_label(const std::string& name) {
  return normalise_nfc(make_printable(decode_imap_utf7(name)));
}

// Maildir++ spells a/b as .a.b, and mbsync's spells INBOX/a as ..a. Thunderbird keeps the
// subfolders of a in a.sbd.
std::string get_folder_label(std::string name) {
  if (name.starts_with("..")) name.insert(1, kInbox);
  if (name.starts_with('.')) std::ranges::replace(name.erase(0, 1), '.', '/');
  for (const std::string_view suffix : {".sbd", ".mbox", ".imapmbox"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  return decode_label(name);
}

// Apple Mail keeps the messages of NAME.mbox in [UUID/Data/[DIGIT/]...]Messages below it. Returns
// that mailbox if `directory` is on such a path, and otherwise `directory`.
fs::path skip_apple_storage(const fs::path& directory) {
  const auto is_storage_name = [](const std::string& name) {
    constexpr size_t kUuidBytes = 36;
    return name == "Messages" || name == "Data" || (name.size() == 1 && is_digit(name[0])) ||
           (name.size() == kUuidBytes && std::ranges::count(name, '-') == 4);
  };
  fs::path mailbox = directory;
  while (is_storage_name(mailbox.filename())) mailbox = mailbox.parent_path();
  return mailbox.extension() == ".mbox" || mailbox.extension() == ".imapmbox" ? mailbox : directory;
}

std::string get_directory_label(const fs::path& directory) {
  return get_folder_label(
      skip_apple_storage(fs::canonical(directory.empty() ? "." : directory)).filename());
}

// Returns an empty label for NAME.mbox/mbox, whose directory has the name.
std::string get_mbox_label(const fs::path& path) {
  if (path.filename() == "mbox" && path.parent_path().extension() == ".mbox") return {};
  const FileName name(path.filename());
  return decode_label(name.format || name.extension == ".txt" ? name.stem
                                                              : name.stem + name.extension);
}

struct TreeNode {
  std::string path;  // relative to the root
  std::string label;
  bool is_maildir;
  bool is_in_maildir;  // other files there are the server's metadata
};

using Visitor = std::function<bool(const TreeNode&)>;

bool visit_subtree(const fs::path& root, const TreeNode& directory, const Visitor& visit,
                   std::set<fs::path>& visited) {
  const fs::path path = root / directory.path;
  const fs::path canonical_path = fs::canonical(path);
  if (!visited.insert(canonical_path).second) return true;
  if (!visit(directory)) return false;
  std::set<std::pair<EntryKind, std::string>> children;
  list_directory(path, [&](std::string_view name, EntryKind kind) {
    if (kind == EntryKind::kFile) return;
    if (directory.is_maildir && (name == "cur" || name == "new" || name == "tmp")) return;
    if (!is_ignored_file(name) || is_maildir(path / name)) children.emplace(kind, name);
  });
  for (const auto& [kind, name] : children) {
    // Beside Messages, Apple Mail keeps attachments, which may be messages too.
    if (name == "Attachments" && is_directory_entry(path / "Messages") &&
        skip_apple_storage(canonical_path / "Messages") != canonical_path / "Messages")
      continue;
    const bool is_storage = skip_apple_storage(canonical_path / name) != canonical_path / name;
    const TreeNode child{join_path(directory.path, name),
                         join_path(directory.label, is_storage ? "" : get_folder_label(name)),
                         is_maildir(path / name), directory.is_maildir || directory.is_in_maildir};
    if (!visit_subtree(root, child, visit, visited)) return false;
  }
  return true;
}

// Visits parents before their children, and each directory once despite symbolic links. Stops when
// `visit` returns false.
void visit_tree(const fs::path& root, const Visitor& visit) {
  std::set<fs::path> visited;
  visit_subtree(root, {"", "", is_maildir(root), false}, visit, visited);
}

// Counts the mail formats among the first files of a directory.
struct FileSample {
  FileSample(const fs::path& directory, const ReadOptions& options) {
    SortedFiles names(directory, kSampledFileCount);
    for (std::optional<std::string> name;
         file_count < kSampledFileCount && (name = names.read_next()); ++file_count) {
      const std::optional<InputFormat> format = detect_mail_format(directory / *name, options);
      message_count += format == InputFormat::kMail ? 1 : 0;
      mbox_count += format == InputFormat::kMbox ? 1 : 0;
      has_emlx |= name->ends_with(".emlx");
    }
  }

  size_t file_count = 0;
  size_t message_count = 0;
  size_t mbox_count = 0;
  bool has_emlx = false;
};

bool is_mail_tree(const fs::path& root, const ReadOptions& options) {
  if (options.format) return is_mail(options.format);
  bool is_certain = false;
  size_t file_count = 0;
  size_t message_count = 0;
  visit_tree(root, [&](const TreeNode& directory) {
    const fs::path path = root / directory.path;
    // A class directory of a text corpus may be called "cur" too.
    const bool has_only_cur = directory.is_maildir && !is_directory_entry(path / "new") &&
                              !is_directory_entry(path / "tmp");
    const FileSample sample(has_only_cur ? path / "cur" : path, options);
    is_certain =
        (directory.is_maildir && !has_only_cur) || sample.mbox_count > 0 || sample.has_emlx;
    file_count += sample.file_count;
    message_count += sample.message_count;
    return !is_certain && file_count < 4 * kSampledFileCount;
  });
  return is_certain || 2 * message_count > file_count;
}

class TreeReader {
 public:
  TreeReader(fs::path root, const ReadOptions& options, Inputs& inputs)
      : root_(std::move(root)), options_(options), inputs_(inputs) {}

  void add(const TreeNode& directory) {
    if (directory.is_maildir) {
      for (const char* subdirectory : {"cur", "new"}) {
        const std::string path = join_path(directory.path, subdirectory);
        if (is_directory_entry(root_ / path)) add_messages(path, directory.label);
      }
    } else if (!directory.is_in_maildir) {
      add_files(directory);
    }
  }

 private:
  // The size is estimated from a sample, because a stat of each file takes as long as reading it.
  void add_messages(const std::string& relative_path, const std::string& label) {
    constexpr int64_t kMeasuredFileCount = 256;
    const fs::path path = root_ / relative_path;
    int64_t file_count = 0;
    int64_t measured_bytes = 0;
    list_directory(path, [&](std::string_view name, EntryKind kind) {
      if (kind == EntryKind::kFile && !is_ignored_file(name) && file_count++ < kMeasuredFileCount)
        measured_bytes += get_file_size(path / name);
    });
    const int64_t size =
        measured_bytes * file_count / std::clamp<int64_t>(file_count, 1, kMeasuredFileCount);
    inputs_.files.push_back(
        {path, relative_path, size, true, label, InputFormat::kMail, file_count});
  }

  // Each file's format is detected only in a directory that has mbox files.
  void add_files(const TreeNode& directory) {
    const fs::path path = root_ / directory.path;
    const FileSample sample(path, options_);
    bool has_mboxes = sample.mbox_count > 0;
    list_directory(path, [&](std::string_view name, EntryKind kind) {
      has_mboxes |= kind == EntryKind::kFile && !options_.format && name.contains(".mb") &&
                    is_named_as_mbox(path / name);
    });
    if (!has_mboxes && (sample.message_count > 0 || sample.file_count == kSampledFileCount))
      return add_messages(directory.path, directory.label);
    SortedFiles names(path);
    while (const std::optional<std::string> name = names.read_next()) {
      const fs::path file = path / *name;
      std::optional<InputFormat> format = detect_mail_format(file, options_);
      if (!format) {
        inputs_.ignored_files.push_back(file);
        continue;
      }
      // Among mbox files, a file with a single message is an mbox too.
      const bool is_among_mboxes = sample.mbox_count >= sample.message_count;
      if (is_among_mboxes && !FileName(file).format && starts_as_mbox(file))
        format = InputFormat::kMbox;
      const bool is_own_folder =
          format == InputFormat::kMbox && (is_among_mboxes || is_named_as_mbox(file));
      inputs_.files.push_back(
          {file, join_path(directory.path, *name), get_file_size(file),
           format == InputFormat::kMail,
           join_path(directory.label, is_own_folder ? get_mbox_label(file) : ""), format});
    }
  }

  bool starts_as_mbox(const fs::path& file) const {
    InputStream stream(file, options_.encoding);
    return detect_mail_format(stream, options_) == InputFormat::kMbox;
  }

  fs::path root_;
  const ReadOptions& options_;
  Inputs& inputs_;
};

// A name's meaning depends on its account, which is known only when the whole tree is listed.
void mark_system_folders(const std::string& root, std::span<Input> inputs) {
  std::vector<MaildirFolder> folders;
  for (const Input& input : inputs) {
    if (!folders.empty() && folders.back().label == input.label) continue;
    const fs::path path = input.relative_path;
    const bool is_in_maildir = path.filename() == "cur" || path.filename() == "new";
    folders.push_back({is_in_maildir ? path.parent_path() : path, input.label});
  }
  const Accounts accounts(root, folders);
  for (Input& input : inputs) input.is_system_folder = accounts.is_system_folder(input.label);
}

}  // namespace

std::string get_path_label(const std::string& path) {
  std::string label;
  for (const fs::path& name : fs::path(path)) label = join_path(label, get_folder_label(name));
  return label;
}

// Archives and version control drop whichever of cur, new and tmp are empty.
bool is_maildir(const std::string& directory) {
  const fs::path path = directory;
  return is_directory_entry(path / "cur") ||
         (is_directory_entry(path / "new") && is_directory_entry(path / "tmp"));
}

std::vector<MaildirFolder> find_maildirs(const std::string& root) {
  std::vector<MaildirFolder> node;
  visit_tree(root, [&](const TreeNode& directory) {
    if (directory.is_maildir)
      node.push_back(
          {directory.path, directory.path.empty() ? std::string(kInbox) : directory.label});
    return true;
  });
  return node;
}

std::optional<InputFormat> detect_mail_format(InputStream& stream, const ReadOptions& options) {
  if (options.format) return is_mail(options.format) ? options.format : std::nullopt;
  if (options.any_bytes) return {};
  std::string_view start =
      strip_bom(stream.peek_available(kHeaderSampleBytes).substr(0, kHeaderSampleBytes));
  start.remove_prefix(std::min(start.find_first_not_of("\r\n"), start.size()));
  // Mail with CR line ends is detected too, so that it gets an error and is not read as lines.
  std::string converted;
  if (has_return_line_ends(start)) {
    std::ranges::replace(converted = start, '\r', '\n');
    start = converted;
  }
  if (starts_mbox_message(start)) return InputFormat::kMbox;
  if (looks_like_message(skip_emlx_byte_count(start))) return InputFormat::kMail;
  return {};
}

void recognise_mail_file(Input& file, const ReadOptions& options) {
  const fs::path path = file.path;
  file.mail_format = detect_mail_format(path, options);
  if (!file.mail_format) return;
  file.is_document = file.mail_format == InputFormat::kMail;
  if (!file.is_document) file.label = get_mbox_label(path);
  if (!file.label.empty()) return;
  const fs::path parent = fs::absolute(path).parent_path();
  file.label =
      get_directory_label(is_maildir(parent.parent_path()) ? parent.parent_path() : parent);
}

bool add_mail_tree(const std::string& directory, const ReadOptions& options, Inputs& inputs) {
  if (!is_mail_tree(directory, options)) return false;
  const size_t previous_count = inputs.files.size();
  TreeReader reader(directory, options, inputs);
  visit_tree(directory, [&](const TreeNode& node) {
    reader.add(node);
    return true;
  });
  // Messages directly in `directory` are the inbox, unless there are no other mail folders.
  const std::span<Input> added = std::span(inputs.files).subspan(previous_count);
  const bool has_no_subfolders = std::ranges::all_of(added, &std::string::empty, &Input::label);
  for (Input& input : added) {
    if (input.label.empty())
      input.label = has_no_subfolders ? get_directory_label(directory) : kInbox;
  }
  mark_system_folders(directory, added);
  return true;
}

}  // namespace nnsim
