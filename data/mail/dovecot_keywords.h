// A Maildir's dovecot-keywords file, which maps the lower-case flags of file names to IMAP
// keywords.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace nnsim {

class DovecotKeywords {
 public:
  DovecotKeywords() = default;
  explicit DovecotKeywords(std::string maildir);

  // False if this folder has too few free letters for the keywords that `letters` mean in `source`.
  bool can_translate(const std::string& letters, const DovecotKeywords& source) const;
  // Returns this folder's letters for those keywords, and adds the missing ones to its file. A
  // letter that neither folder defines is unchanged, since OfflineIMAP's apply to all folders.
  std::string translate(const std::string& letters, const DovecotKeywords& source);

 private:
  std::vector<std::string> find_missing(const std::string& letters,
                                        const DovecotKeywords& source) const;
  void add_keywords(const std::string& letters, const DovecotKeywords& source);

  std::string maildir_;
  std::map<char, std::string> keywords_;
};

}  // namespace nnsim
