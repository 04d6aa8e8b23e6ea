// Converts mail folder names, and selects the folders that are training labels.
#pragma once

#include <string>
#include <string_view>

#include "data/read_options.h"

namespace nnsim {

constexpr std::string_view kInbox = "INBOX";

// These convert from and to IMAP's modified UTF-7. A name that cannot be converted is unchanged.
std::string decode_imap_utf7(std::string_view name);
std::string encode_imap_utf7(std::string_view name);

// True if `label` is a valid relative path that cannot leave its parent directory.
bool is_safe_folder_name(std::string_view label);

// True if `pattern`, a value of --folder or --skip-folder, matches the mail folder `label`.
bool matches_mail_folder(const std::string& pattern, const std::string& label);
// A system folder is a training label only if --folder matches it, or options.learns_inbox applies.
bool is_training_folder(const std::string& label, bool is_system_folder,
                        const ReadOptions& options);

}  // namespace nnsim
