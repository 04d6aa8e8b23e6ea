#include "data/class_directories.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "data/mail/folder_names.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// True if one of `words` is among the runs of letters in `name`, as "train" is in "seg_train2".
bool contains_word(std::string_view name, std::span<const std::string_view> words) {
  return std::ranges::any_of(split_string(to_lowercase(name), "-_. 0123456789"),
                             [&](auto& word) { return std::ranges::contains(words, word); });
}

}  // namespace

void select_class_directories(const ReadOptions& options, Inputs& inputs, ReadReport& report) {
  if (options.folders.empty() && options.skipped_folders.empty()) return;
  const std::string first_root = inputs.files.front().get_root();
  std::erase_if(inputs.files, [&](const Input& file) {
    if (file.mail_format || file.label.empty()) return false;
    const std::string directory =
        normalise_nfc(file.relative_path.substr(0, file.relative_path.rfind('/')));
    for (const auto* patterns : {&options.folders, &options.skipped_folders}) {
      for (const std::string& pattern : *patterns) {
        if (matches_mail_folder(pattern, directory)) report.matched_folders.insert(pattern);
      }
    }
    if (is_training_folder(directory, false, options)) return false;
    report.skipped_files.add(file.path, 0);
    return true;
  });
  for (const std::string& pattern : report.matched_folders) report.unmatched_folders.erase(pattern);
  if (inputs.files.empty())
    throw InputError({first_root}, "every directory is excluded",
                     "Correct --folder or --skip-folder.");
}

// A class may be named "train" or "test". So both must exist, and either the first has
// subdirectories or no directory has another kind of name.
void validate_not_split(const Inputs& inputs, const ReadOptions& options) {
  constexpr std::string_view kTrainingWords[] = {"train", "training"};
  constexpr std::string_view kTestWords[] = {"test",       "testing", "val", "valid",
                                             "validation", "dev",     "eval"};
  if (!options.folders.empty()) return;
  const auto have_same_root = [](const Input& a, const Input& b) {
    return a.get_root() == b.get_root();
  };
  auto labelled = inputs.files | std::views::filter([](auto& file) { return !file.label.empty(); });
  for (auto files : labelled | std::views::chunk_by(have_same_root)) {
    std::map<std::string, bool> has_subdirectories;
    for (const Input& file : files) {
      const bool is_nested = file.mail_format ? file.label.contains('/')
                                              : std::ranges::count(file.relative_path, '/') > 1;
      has_subdirectories[file.label.substr(0, file.label.find('/'))] |= is_nested;
    }
    std::string training;
    std::vector<std::string> tests;
    for (const std::string& name : has_subdirectories | std::views::keys) {
      if (contains_word(name, kTrainingWords)) {
        training = name;
      } else if (contains_word(name, kTestWords)) {
        tests.push_back(name);
      }
    }
    if (training.empty() || tests.empty()) continue;
    const bool has_nested_test =
        std::ranges::any_of(tests, [&](auto& name) { return has_subdirectories[name]; });
    const bool is_all = tests.size() + 1 == has_subdirectories.size();
    // A mail store has many folders, among which two such names are chance.
    if (!is_all &&
        !(has_subdirectories[training] && (has_nested_test || !files.front().mail_format)))
      continue;
    const std::string root = files.front().get_root();
    throw InputError(
        {root},
        fmt::format(
            "the subdirectories {} and {} look like a training set and a test set, not like "
            "labels",
            quote_excerpt(training), quote_excerpt(tests.front())),
        fmt::format(
            "Name one of them as the input, such as {}. If they are labels, pass --folder '*'.",
            make_printable(root + training)));
  }
}

}  // namespace nnsim
