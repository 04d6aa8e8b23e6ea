#include "data/mail/dovecot_keywords.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <ranges>
#include <thread>

#include "common/base/error.h"
#include "data/bytes/output_file.h"
#include "data/mail/mail_store.h"
#include "data/strings.h"

namespace nnsim {
namespace {

constexpr size_t kKeywordLetterCount = 26;

// Dovecot changes a Maildir's keywords only while it has created this file.
class UidListLock {
 public:
  explicit UidListLock(const std::string& maildir) : path_(maildir + "/dovecot-uidlist.lock") {
    using namespace std::chrono_literals;
    constexpr auto kStaleAge = 2min;  // as in Dovecot
    while (!FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) {
      if (errno != EEXIST) throw_errno(path_, "create", kMoveHint);
      std::error_code error;
      const auto modified = std::filesystem::last_write_time(path_, error);
      if (!error && std::chrono::abs(std::chrono::file_clock::now() - modified) > kStaleAge)
        std::filesystem::remove(path_);
      std::this_thread::sleep_for(50ms);
    }
  }
  UidListLock(const UidListLock&) = delete;
  UidListLock& operator=(const UidListLock&) = delete;
  ~UidListLock() { unlink(path_.c_str()); }

 private:
  std::string path_;
};

}  // namespace

DovecotKeywords::DovecotKeywords(std::string maildir) : maildir_(std::move(maildir)) {
  std::ifstream file(maildir_ + "/dovecot-keywords");
  std::string keyword;
  for (unsigned index = 0; file >> index >> keyword;) {
    if (index < kKeywordLetterCount) keywords_[static_cast<char>('a' + index)] = keyword;
  }
}

std::vector<std::string> DovecotKeywords::find_missing(const std::string& letters,
                                                       const DovecotKeywords& source) const {
  std::vector<std::string> missing;
  for (const auto& [letter, keyword] : source.keywords_) {
    if (letters.contains(letter) &&
        !std::ranges::contains(keywords_ | std::views::values, to_lowercase(keyword), to_lowercase))
      missing.push_back(keyword);
  }
  return missing;
}

bool DovecotKeywords::can_translate(const std::string& letters,
                                    const DovecotKeywords& source) const {
  return keywords_.size() + find_missing(letters, source).size() <= kKeywordLetterCount;
}

void DovecotKeywords::add_keywords(const std::string& letters, const DovecotKeywords& source) {
  const UidListLock lock(maildir_);
  *this = DovecotKeywords(maildir_);
  const std::string path = maildir_ + "/dovecot-keywords";
  if (!can_translate(letters, source))
    throw InputError({path}, "there is no free letter for another keyword",
                     "Run the command again.");
  for (char letter = 'a'; const std::string& keyword : find_missing(letters, source)) {
    while (keywords_.contains(letter)) ++letter;
    keywords_[letter] = keyword;
  }
  std::error_code error;
  const auto previous_time = std::filesystem::last_write_time(path, error);
  OutputFile file(path, {});
  for (const auto& [letter, keyword] : keywords_)
    file.write(fmt::format("{} {}\n", letter - 'a', keyword));
  file.commit();
  inherit_owner(path, maildir_);
  // Dovecot reads the file again only if its time in seconds has changed.
  const auto later_time = previous_time + std::chrono::seconds(1);
  if (!error && std::filesystem::last_write_time(path) < later_time)
    std::filesystem::last_write_time(path, later_time);
}

std::string DovecotKeywords::translate(const std::string& letters, const DovecotKeywords& source) {
  if (!find_missing(letters, source).empty()) add_keywords(letters, source);
  std::string translated;
  for (const char letter : letters) {
    const auto definition = source.keywords_.find(letter);
    if (definition == source.keywords_.end() && !keywords_.contains(letter)) translated += letter;
    if (definition == source.keywords_.end()) continue;
    for (const auto& [local_letter, keyword] : keywords_) {
      if (to_lowercase(keyword) == to_lowercase(definition->second)) translated += local_letter;
    }
  }
  return translated;
}

}  // namespace nnsim
