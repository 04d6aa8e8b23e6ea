// Recognises folders that hold mail because of its state, and not because of its content.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace nnsim {

// What the other folders of an account imply for the meaning of a name.
struct FolderContext {
  bool is_gmail = false;
  bool is_exchange = false;
  std::string extra_separators = {};  // hierarchy separators other than '/', '.' and '|'
};

// Infers the provider from `labels`, which are relative to the top of one account.
FolderContext infer_folder_context(std::span<const std::string> labels);

// True if the last component of `label` names an inbox, in any language.
bool is_inbox(std::string_view label);
// True for "INBOX", "work/INBOX" and "work.INBOX", but not for "Trash/Inbox".
bool is_account_inbox(std::string_view label);
// True if `name` is the parent that Gmail gives its own folders over IMAP.
bool is_gmail_namespace(std::string_view name);
// True for an inbox, and for Trash, Sent, Drafts, a status label or the like and its descendants.
// `label` is relative to the top of its account. Junk and Archive are not system folders.
bool is_system_folder(std::string_view label, const FolderContext& context = {});

}  // namespace nnsim
