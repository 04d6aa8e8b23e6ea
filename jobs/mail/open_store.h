#pragma once

#include <memory>

#include "common/base/progress.h"
#include "data/mail/mail_store.h"

namespace nnsim {

// `location` is a directory or an imaps:// URL.
std::unique_ptr<MailStore> open_mail_store(const std::string& location, const ImapOptions& options,
                                           const ProgressCallback& progress = ignore_progress);
// The same store's journal, without connecting to a server.
std::string get_journal_path(const std::string& location);

}  // namespace nnsim
