// An IMAP account's URL, and where its model, journal and cache are stored.
#pragma once

#include <string>
#include <string_view>

namespace nnsim {

// True for imaps://, and also for imap://, which ImapAccount::parse refuses.
bool is_imap_url(std::string_view location);

// Percent-encodes all but letters, digits and the characters in `unreserved`.
std::string encode_percent(std::string_view text, std::string_view unreserved);
std::string decode_percent(std::string_view text);

struct ImapAccount {
  // Parses imaps://USER@HOST[:PORT]. USER may contain '@' or percent escapes. Throws UsageError.
  static ImapAccount parse(std::string_view url);

  std::string get_url() const;
  // These create the account's private directory under $XDG_DATA_HOME, $XDG_STATE_HOME and
  // $XDG_CACHE_HOME.
  std::string get_model_path() const;
  std::string get_journal_path() const;
  std::string get_cache_directory() const;

  std::string user;
  std::string host;
  int port;
};

}  // namespace nnsim
