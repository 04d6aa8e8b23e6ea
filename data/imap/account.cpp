#include "data/imap/account.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cctype>
#include <filesystem>

#include "common/base/error.h"
#include "data/inputs.h"
#include "data/strings.h"

namespace nnsim {
namespace {

constexpr int kImapsPort = 993;

std::string format_account_name(const ImapAccount& account) {
  return fmt::format("{}@{}{}", encode_percent(account.user, "@.-_+"), account.host,
                     account.port == kImapsPort ? "" : fmt::format(":{}", account.port));
}

std::filesystem::path create_account_directory(const ImapAccount& account, const char* variable,
                                               const char* default_path) {
  const auto get_absolute = [](const char* name) {
    const char* value = std::getenv(name);
    return std::filesystem::path(value != nullptr && *value == '/' ? value : "");
  };
  std::filesystem::path base = get_absolute(variable);
  if (base.empty() && get_absolute("HOME").empty())
    throw Error(fmt::format("neither {} nor HOME is set", variable), "Set one to a directory.");
  if (base.empty()) base = get_absolute("HOME") / default_path;
  std::filesystem::path path;
  for (const std::filesystem::path& part : base / "nnsim" / format_account_name(account)) {
    path /= part;
    if (mkdir(path.c_str(), 0700) != 0 && !std::filesystem::is_directory(path))
      throw_errno(path, "create", "Check the permissions of its parent directory.");
  }
  return path;
}

}  // namespace

bool is_imap_url(std::string_view location) {
  const std::string start = to_lowercase(location.substr(0, 8));
  return start == "imaps://" || start.starts_with("imap://");
}

std::string encode_percent(std::string_view text, std::string_view unreserved) {
  std::string encoded;
  for (const char byte : text) {
    const bool is_literal = (byte > 0 && std::isalnum(byte) != 0) || unreserved.contains(byte);
    encoded +=
        is_literal ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<uint8_t>(byte));
  }
  return encoded;
}

std::string decode_percent(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const std::optional<uint8_t> byte = text[0] == '%' && text.size() >= 3
                                            ? parse_integer<uint8_t>(text.substr(1, 2), 16)
                                            : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

// No message quotes the URL, which may hold a password.
ImapAccount ImapAccount::parse(std::string_view url) {
  constexpr const char* kHint = "Write imaps://USER@HOST or imaps://USER@HOST:PORT.";
  if (to_lowercase(url.substr(0, 8)) != "imaps://")
    throw UsageError("IMAP is supported only over TLS", kHint);
  url.remove_prefix(8);
  if (url.ends_with('/')) url.remove_suffix(1);
  const size_t at_sign = url.rfind('@');
  if (at_sign == std::string_view::npos || at_sign == 0)
    throw UsageError("the IMAP URL has no user", kHint);
  if (url.substr(0, at_sign).contains(':'))
    throw UsageError("the IMAP URL has a password, which other users can see in the process list",
                     "Remove it, and pass --password-command.");
  std::string_view host = url.substr(at_sign + 1);
  std::optional<uint16_t> port = kImapsPort;
  if (const size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    port = parse_integer<uint16_t>(host.substr(colon + 1));
    host = host.substr(0, colon);
  }
  const std::string user = decode_percent(url.substr(0, at_sign));
  if (!port || host.empty() || encode_percent(host, ".-_[]:") != host ||
      make_printable(user) != user)
    throw UsageError("the IMAP URL has an invalid user, host or port, or a path", kHint);
  return {user, to_lowercase(host), *port};
}

std::string ImapAccount::get_url() const { return "imaps://" + format_account_name(*this); }

std::string ImapAccount::get_model_path() const {
  return create_account_directory(*this, "XDG_DATA_HOME", ".local/share") / "model.nnsim";
}

std::string ImapAccount::get_journal_path() const {
  return create_account_directory(*this, "XDG_STATE_HOME", ".local/state") / kJournalName;
}

std::string ImapAccount::get_cache_directory() const {
  return create_account_directory(*this, "XDG_CACHE_HOME", ".cache");
}

}  // namespace nnsim
