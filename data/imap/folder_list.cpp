#include "data/imap/folder_list.h"

#include <algorithm>

#include "data/mail/folder_names.h"
#include "data/strings.h"

namespace nnsim {

ImapFolderList::ImapFolderList(ImapConnection& connection) {
  // Junk and Archive are labels. Important is Gmail's (RFC 8457).
  constexpr const char* kSystemUses[] = {"\\Sent", "\\Drafts",  "\\Trash",
                                         "\\All",  "\\Flagged", "\\Important"};
  std::vector<std::string> foreign_prefixes;
  if (connection.has_capability("NAMESPACE")) {
    connection.execute("NAMESPACE", [&](const ImapValue& response) {
      if (!response[1].equals("NAMESPACE")) return;
      prefix_ = response[2][0][0].text;
      for (const size_t kind : {3, 4}) {
        for (const ImapValue& entry : response[kind].items) {
          if (!entry[0].text.empty()) foreign_prefixes.push_back(entry[0].text);
        }
      }
    });
  }
  std::vector<std::string> labels;
  const bool is_extended =
      connection.has_capability("SPECIAL-USE") && connection.has_capability("LIST-EXTENDED");
  connection.execute(
      is_extended ? R"(LIST "" "*" RETURN (SPECIAL-USE))" : R"(LIST "" "*")",
      [&](const ImapValue& response) {
        const ImapValue& attributes = response[2];
        const std::string name =
            response[4].equals(kInbox) ? std::string(kInbox) : response[4].text;
        const auto is_foreign = [&](const std::string& prefix) {
          return (name + response[3].text).starts_with(prefix);
        };
        if (!response[1].equals("LIST") || name.empty() || make_printable(name) != name ||
            std::ranges::any_of(foreign_prefixes, is_foreign))
          return;
        if (delimiter_.empty()) delimiter_ = response[3].text;
        const std::string& label = labels.emplace_back(get_label(name, response[3].text));
        if (std::ranges::any_of(kSystemUses,
                                [&](const char* use) { return attributes.contains(use); }))
          special_labels_.push_back(label);
        if (!attributes.contains("\\Noselect") && !attributes.contains("\\NonExistent"))
          folders_.push_back({name, label, false});
      });
  context_ = infer_folder_context(labels);
  for (ImapFolder& folder : folders_) folder.is_system = is_system_label(folder.label);
  std::ranges::sort(folders_, {}, &ImapFolder::name);
}

std::string ImapFolderList::get_label(std::string_view name, std::string_view delimiter) const {
  if (name.starts_with(prefix_) && name.size() > prefix_.size()) name.remove_prefix(prefix_.size());
  std::string label = normalise_nfc(make_printable(decode_imap_utf7(name)));
  if (!delimiter.empty()) std::ranges::replace(label, delimiter[0], '/');
  return label;
}

bool ImapFolderList::is_system_label(const std::string& label) const {
  return is_system_folder(label, context_) ||
         std::ranges::any_of(special_labels_, [&](const std::string& special) {
           return (label + '/').starts_with(special + '/');
         });
}

const ImapFolder* ImapFolderList::find_label(const std::string& label) const {
  auto folder = std::ranges::find(folders_, label, &ImapFolder::label);
  if (folder == folders_.end())
    folder = std::ranges::find(folders_, fold_case(label),
                               [](const ImapFolder& other) { return fold_case(other.label); });
  return folder == folders_.end() ? nullptr : &*folder;
}

std::optional<ImapFolder> ImapFolderList::make_folder(const std::string& label) const {
  const char delimiter = delimiter_.empty() ? '/' : delimiter_[0];
  const bool would_split = delimiter_ != "/" && label.contains(delimiter);
  if (!is_safe_folder_name(label) || would_split ||
      label.find_first_of("*%") != std::string::npos || label.starts_with('#') ||
      label.starts_with('~'))
    return {};
  std::string name = label;
  std::ranges::replace(name, '/', delimiter);
  return {{prefix_ + encode_imap_utf7(name), label, is_system_label(label)}};
}

}  // namespace nnsim
