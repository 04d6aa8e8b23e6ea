#include "data/inputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "common/base/error.h"
#include "data/bytes/input_stream.h"
#include "data/formats/parser.h"
#include "data/mail/find_mail.h"
#include "data/numbers/schemas.h"
#include "data/strings.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSampleBytes = 4096;

std::vector<Input> list_files(const fs::path& directory) {
  std::vector<Input> files;
  for (fs::recursive_directory_iterator entry(directory,
                                              fs::directory_options::follow_directory_symlink);
       entry != fs::end(entry); ++entry) {
    if (is_ignored_file(entry->path().filename().native())) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory()) {
      files.push_back({entry->path(), entry->path().lexically_relative(directory),
                       static_cast<int64_t>(entry->file_size())});
    }
  }
  std::ranges::sort(files, {}, &Input::relative_path);
  return files;
}

// True if `file` is a shard, judging by the names that Spark and Hive use, or by its first line.
bool holds_records(const Input& file, const ReadOptions& options) {
  const fs::path path = file.relative_path;
  if (path.filename().string().starts_with("part-") || path.parent_path().string().contains('='))
    return true;
  InputStream stream(file.path, options.encoding);
  const std::string_view line =
      strip_bom(get_first_line(stream.peek(kSampleBytes).substr(0, kSampleBytes)));
  return has_label_word(line, options.label_prefix) || line.starts_with("{\"");
}

bool has_image_extension(const std::string& path, const ReadOptions& options) {
  constexpr std::string_view kExtensions[] = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
  const bool accepts_images =
      options.format ? options.format == InputFormat::kImages
                     : !options.whole_lines && accepts_kind(options, InputSchema::kImages);
  return accepts_images &&
         std::ranges::contains(kExtensions, to_lowercase(FileName(path).extension));
}

std::string get_top_directory(const Input& file) {
  const size_t slash = file.relative_path.find('/');
  return slash == std::string::npos ? "" : file.relative_path.substr(0, slash);
}

// Adds the images and returns true if `files` are an image set. Each image may have a sidecar file.
bool add_images(std::vector<Input>& files, const ReadOptions& options, Inputs& inputs) {
  for (Input& file : files) file.is_image = has_image_extension(file.path, options);
  const int64_t image_count = std::ranges::count_if(files, &Input::is_image);
  const bool expects_images = options.format == InputFormat::kImages ||
                              (image_count > 0 && expects_kind(options, InputSchema::kImages));
  if (!expects_images && 3 * image_count <= std::ssize(files)) {
    for (Input& file : files) file.is_image = false;
    return false;
  }
  for (Input& file : files) {
    file.is_document = true;
    file.label = get_top_directory(file);
    if (file.is_image) {
      inputs.files.push_back(std::move(file));
    } else {
      inputs.ignored_files.push_back(file.path);
    }
  }
  return true;
}

void add_directory(const std::string& directory, const ReadOptions& options, Inputs& inputs) {
  const std::optional<InputFormat> format = options.format;
  std::vector<Input> files = list_files(directory);
  if (add_images(files, options, inputs)) return;
  const auto is_nested = [](const Input& file) { return file.relative_path.contains('/'); };
  const auto has_format_extension = [](const Input& file) {
    return FileName(file.path).format.has_value();
  };
  const auto is_class_member = [&](const Input& file) {
    return is_nested(file) && !has_format_extension(file);
  };
  const auto is_metadata = [](const Input& file) {
    const std::string stem = to_lowercase(fs::path(FileName(file.path).stem).filename().string());
    return stem.starts_with('_') || stem == "readme" || stem == "license" || stem == "licence";
  };
  // Class directories may have an index beside them, and shards a README or their writer's
  // _metadata.
  const bool is_class_tree =
      format ? format == InputFormat::kDocuments && std::ranges::any_of(files, is_nested)
             : 2 * std::ranges::count_if(files, is_class_member) > std::ssize(files) &&
                   !holds_records(*std::ranges::find_if(files, is_class_member), options);
  for (Input& file : files) {
    file.is_document = is_class_tree || format == InputFormat::kDocuments;
    if (is_class_tree ? !is_nested(file) : !file.is_document && is_metadata(file)) {
      inputs.ignored_files.push_back(file.path);
      continue;
    }
    if (is_class_tree) file.label = get_top_directory(file);
    inputs.files.push_back(std::move(file));
  }
}

}  // namespace

bool is_ignored_file(std::string_view name) {
  constexpr std::string_view kNames[] = {"Thumbs.db",  "desktop.ini", "__MACOSX",  "_SUCCESS",
                                         "_temporary", "lost+found",  kJournalName};
  constexpr std::string_view kSuffixes[] = {".nnsim", ".nnsim.checkpoint", ".nnsim.profile.json",
                                            ".emlxpart"};
  return name.starts_with('.') || std::ranges::contains(kNames, name) ||
         std::ranges::any_of(kSuffixes, [&](auto suffix) { return name.ends_with(suffix); });
}

bool starts_as_tensor_file(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(8).starts_with(R"({"__metadata__")");
}

FileName::FileName(const std::string& path) {
  fs::path remainder = path;
  for (const Compression candidate : {Compression::kGzip, Compression::kZstd, Compression::kXz}) {
    if (to_lowercase(remainder.extension().string()) == get_extension(candidate))
      compression = candidate;
  }
  if (compression != Compression::kNone) remainder.replace_extension();
  extension = remainder.extension();
  stem = remainder.replace_extension();
  const std::string name = to_lowercase(extension);
  if (name == ".csv") format = InputFormat::kCsv;
  if (name == ".tsv" || name == ".tab") format = InputFormat::kTsv;
  if (name == ".jsonl" || name == ".ndjson" || name == ".json") format = InputFormat::kJsonLines;
  if (name == ".eml" || name == ".emlx") format = InputFormat::kMail;
  if (name == ".mbox" || name == ".mbx") format = InputFormat::kMbox;
}

std::vector<std::string> Inputs::get_paths() const {
  return files | std::views::filter([](const Input& file) { return file.documents == nullptr; }) |
         std::views::transform(&Input::path) | std::ranges::to<std::vector>();
}

std::vector<std::string> Inputs::get_paths_with(const std::string& other) const {
  std::vector<std::string> paths = get_paths();
  paths.push_back(other);
  return paths;
}

int64_t Inputs::get_size_bytes() const {
  int64_t total = 0;
  for (const Input& file : files) {
    if (file.size_bytes < 0) return -1;
    total += file.size_bytes;
  }
  return total;
}

Inputs find_inputs(std::span<const std::string> paths, const ReadOptions& options) {
  Inputs inputs;
  for (const std::string& path : paths) {
    struct stat status{};
    if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
      throw_errno(get_display_name(path), "open", "Check the path and its permissions.");
    }
    if (!S_ISDIR(status.st_mode) || path == "-") {
      inputs.files.push_back({path, fs::path(path).filename(),
                              S_ISREG(status.st_mode) ? status.st_size : -1,
                              options.format == InputFormat::kDocuments});
      Input& file = inputs.files.back();
      file.is_image = options.format == InputFormat::kImages || has_image_extension(path, options);
      file.is_document |= file.is_image;
      if (S_ISREG(status.st_mode) && path != "-" && !file.is_image)
        recognise_mail_file(file, options);
      continue;
    }
    const size_t previous_count = inputs.files.size();
    try {
      if (!add_mail_tree(path, options, inputs)) add_directory(path, options, inputs);
    } catch (const fs::filesystem_error& error) {
      throw InputError({error.path1().empty() ? path : error.path1().string()},
                       "cannot read: " + error.code().message(),
                       "An input directory must contain only readable files and directories.");
    }
    if (inputs.files.size() == previous_count)
      throw InputError({path}, "the directory has no files to read", "Check the path.");
  }
  return inputs;
}

}  // namespace nnsim
