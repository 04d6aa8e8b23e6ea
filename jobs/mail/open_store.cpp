#include "jobs/mail/open_store.h"

#include "data/imap/imap_store.h"
#include "data/mail/maildir_store.h"

namespace nnsim {

std::unique_ptr<MailStore> open_mail_store(const std::string& location, const ImapOptions& options,
                                           const ProgressCallback& progress) {
  if (is_imap_url(location))
    return std::make_unique<ImapStore>(ImapAccount::parse(location), options, progress);
  return std::make_unique<MaildirStore>(location);
}

std::string get_journal_path(const std::string& location) {
  return is_imap_url(location) ? ImapAccount::parse(location).get_journal_path()
                               : (std::filesystem::path(location) / kJournalName).string();
}

}  // namespace nnsim
