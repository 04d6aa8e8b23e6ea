// What `sort` does with a message.
#pragma once

#include <string_view>

namespace nnsim {

enum class SortAction {
  kMove,
  kUnsure,
  kUnfamiliar,
  kInbox,
  kMovedBack,
  kDeleted,
  kNoFolder,
  kUnreadable,
  kChanged,
  kPartial,
  kSystemFolder,
  kOtherAccount,
  kKeyword
};

// The action codes that `sort` prints, indexed by SortAction.
constexpr std::string_view kSortActionNames[] = {
    "move",           "stay:unsure",        "stay:unfamiliar",
    "stay:inbox",     "stay:moved-back",    "stay:deleted",
    "stay:no-folder", "stay:unreadable",    "stay:changed",
    "stay:partial",   "stay:system-folder", "stay:other-account",
    "stay:keyword"};

}  // namespace nnsim
