// A session with an IMAP server. libcurl connects, verifies TLS and logs in.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "common/base/error.h"
#include "data/imap/account.h"
#include "data/imap/response.h"
#include "data/read_options.h"

namespace nnsim {

// A failure that connecting again may cure.
class ConnectionError : public InputError {
 public:
  using InputError::InputError;
};

class ImapConnection {
 public:
  using Visitor = std::function<void(const ImapValue& response)>;

  ImapConnection(const ImapAccount& account, const ImapOptions& options);

  bool has_capability(std::string_view name) const { return capabilities_.contains(name); }
  // Passes each untagged response to `visit`. Throws InputError unless the command succeeds.
  void execute(const std::string& command, const Visitor& visit = [](const ImapValue&) {});
  // The same, but returns false if the server refuses it.
  bool try_execute(const std::string& command, const Visitor& visit = [](const ImapValue&) {});
  // Returns when the selected folder gets a message, or at the latest after a few minutes.
  void wait_for_message();

 private:
  using Clock = std::chrono::steady_clock;

  // Returns the tagged response.
  ImapValue read_result(const Visitor& visit);
  ImapValue read_response();
  void send(std::string_view bytes);
  // Appends to buffer_. Returns false if nothing arrives before the deadline.
  bool receive(Clock::time_point deadline);
  bool wait_for_socket(short events, Clock::time_point deadline) const;
  [[noreturn]] void throw_connection_error(const std::string& cause) const;

  std::string url_;
  std::unique_ptr<void, void (*)(void*)> handle_;
  int socket_ = -1;
  std::string buffer_;
  size_t consumed_bytes_ = 0;  // of buffer_
  ImapValue capabilities_;
  std::string status_text_;  // of the latest command
};

}  // namespace nnsim
