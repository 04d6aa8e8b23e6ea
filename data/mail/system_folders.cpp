#include "data/mail/system_folders.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <vector>

#include "data/mail/folder_names.h"
#include "data/mail/system_folder_names.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Providers differ in spacing ("Sent_Items", "보낸 편지함"), in apostrophes, and in writing ё or е.
std::string get_name_key(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kReplacements[] = {
      {" ", ""}, {"_", ""}, {"’", "'"}, {"ё", "е"}};
  std::string key = fold_case(name);
  for (const auto& [from, to] : kReplacements) {
    for (size_t offset = 0; (offset = key.find(from, offset)) != std::string::npos;)
      key.replace(offset, from.size(), to);
  }
  return key;
}

template <const std::string_view& Names>
bool is_listed(std::string_view name) {
  static const auto kKeys =
      std::views::split(Names, ',') |
      std::views::transform([](auto entry) { return get_name_key(std::string_view(entry)); }) |
      std::ranges::to<std::unordered_set>();
  return kKeys.contains(get_name_key(name));
}

// Outside Gmail, only the form with a colon counts, so that "Category Theory" stays a label.
bool is_category_label(std::string_view label, bool is_gmail) {
  const std::string name = fold_case(label);
  const auto starts_with_category_word = [&](const char* delimiters) {
    const size_t end = name.find_first_of(delimiters);
    return end != std::string::npos && is_listed<kCategoryWords>(name.substr(0, end));
  };
  return starts_with_category_word(":") || (is_gmail && starts_with_category_word(" _"));
}

bool is_top_level_system_name(std::string_view name, const FolderContext& context) {
  return is_listed<kTopLevelFolderNames>(name) || is_listed<kStatusLabelNames>(name) ||
         is_category_label(name, context.is_gmail) ||
         (context.is_gmail &&
          (is_listed<kGmailLabelNames>(name) || to_lowercase(name).starts_with("imap_"))) ||
         (context.is_exchange && is_listed<kGroupwareFolderNames>(name));
}

bool is_system_path(std::span<const std::string> parts, const FolderContext& context) {
  if (parts.empty()) return false;
  if (is_listed<kInboxNames>(parts.back())) return true;
  if (std::ranges::any_of(parts, is_listed<kSystemFolderNames>)) return true;
  // This rule needs no translation of the children's names.
  if (const auto parent = std::ranges::find_if(parts, is_gmail_namespace); parent != parts.end())
    return parent + 1 == parts.end() || !is_listed<kSpamFolderNames>(parent[1]);
  // Courier and Cyrus keep every folder under INBOX.
  return is_top_level_system_name(parts[to_lowercase(parts[0]) == "inbox" ? 1 : 0], context);
}

std::vector<std::string> split_label(std::string_view label, const std::string& extra_separators) {
  std::vector<std::string> parts = split_string(label, "/.|" + extra_separators);
  std::erase(parts, "");
  return parts;
}

}  // namespace

FolderContext infer_folder_context(std::span<const std::string> labels) {
  // Exchange has all five groupware folders, and a user's own may share a name or two with them.
  constexpr int kMinGroupwareFolderCount = 4;
  return {.is_gmail = std::ranges::any_of(labels, is_listed<kStatusLabelNames>),
          .is_exchange = std::ranges::count_if(labels, is_listed<kGroupwareFolderNames>) >=
                         kMinGroupwareFolderCount};
}

bool is_inbox(std::string_view label) {
  return is_listed<kInboxNames>(label.substr(label.rfind('/') + 1));
}

bool is_account_inbox(std::string_view label) {
  const std::vector<std::string> parts = split_label(label, "");
  return !parts.empty() && is_inbox(parts.back()) &&
         !is_system_path(std::span(parts).first(parts.size() - 1), {});
}

bool is_gmail_namespace(std::string_view name) {
  const std::string key = get_name_key(name);
  return key == "[gmail]" || key == "[googlemail]";
}

bool is_system_folder(std::string_view label, const FolderContext& context) {
  // An extra separator may also occur inside a name, as in "Deleted_Items".
  return is_system_path(split_label(label, ""), context) ||
         (!context.extra_separators.empty() &&
          is_system_path(split_label(label, context.extra_separators), context));
}

}  // namespace nnsim
