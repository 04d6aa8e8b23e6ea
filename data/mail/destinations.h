// Chooses the Maildir that receives each label's messages.
#pragma once

#include <expected>
#include <map>
#include <string>

#include "data/mail/account_layout.h"
#include "data/mail/sort_action.h"

namespace nnsim {

class MaildirStore;

class Destinations {
 public:
  // `inbox` is the path of the Maildir being sorted. Every destination is in its account.
  Destinations(const MaildirStore& store, std::string inbox);

  // Returns the path of an existing or new Maildir, or the reason why the label's messages stay.
  const std::expected<std::string, SortAction>& resolve(const std::string& label);
  const AccountLayout& get_layout() const { return layout_; }

 private:
  std::expected<std::string, SortAction> find_path(const std::string& label) const;
  std::expected<std::string, SortAction> validate_path(const std::string& path) const;

  const MaildirStore& store_;
  std::string inbox_;
  const Account& account_;
  AccountLayout layout_;
  std::map<std::string, std::expected<std::string, SortAction>> results_by_label_;
};

}  // namespace nnsim
