#include "data/imap/connection.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <poll.h>

#include <thread>

#include "data/parse_error.h"
#include "data/shared_library.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Commands run one at a time, so they can share a tag.
constexpr std::string_view kCommandTag = "N";
constexpr std::chrono::seconds kResponseTimeout(120);

struct Libcurl : SharedLibrary {
  using SharedLibrary::SharedLibrary;

  NN_IMPORT(curl_easy_cleanup);
  NN_IMPORT(curl_easy_getinfo);
  NN_IMPORT(curl_easy_init);
  NN_IMPORT(curl_easy_perform);
  NN_IMPORT(curl_easy_recv);
  NN_IMPORT(curl_easy_send);
  NN_IMPORT(curl_easy_setopt);
  NN_IMPORT(curl_easy_strerror);
};

const Libcurl& get_libcurl() {
  static const Libcurl library("libcurl.so.4", "libcurl4");
  return library;
}

// Returns the first line of the command's output. No error quotes the command or its output.
std::string read_secret(const std::string& command, const char* flag) {
  constexpr size_t kMaxSecretBytes = 64 << 10;
  FILE* pipe = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor)
  if (pipe == nullptr) throw_errno(flag, "run", "Check the limits on processes.");
  std::string output(kMaxSecretBytes, 0);
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  std::string secret(strip_line_end(get_first_line(output)));
  if (pclose(pipe) != 0 || secret.empty())
    throw Error(fmt::format("{} failed or printed nothing", flag), "Try the command in a shell.");
  return secret;
}

}  // namespace

ImapConnection::ImapConnection(const ImapAccount& account, const ImapOptions& options)
    : url_(account.get_url()),
      handle_(get_libcurl().curl_easy_init(), get_libcurl().curl_easy_cleanup) {
  if (options.password_command.empty() == options.token_command.empty()) {
    throw UsageError("an IMAP account needs one of --password-command and --token-command",
                     "For example, pass --password-command 'pass show mail'.");
  }
  if (!handle_) throw std::bad_alloc();
  const Libcurl& curl = get_libcurl();
  const auto set_option = [&](CURLoption option, auto value) {
    (curl.curl_easy_setopt)(handle_.get(), option, value);
  };
  char message[CURL_ERROR_SIZE] = {};
  set_option(CURLOPT_URL, fmt::format("imaps://{}:{}/", account.host, account.port).c_str());
  set_option(CURLOPT_USERNAME, account.user.c_str());
  if (options.token_command.empty()) {
    set_option(CURLOPT_PASSWORD,
               read_secret(options.password_command, "--password-command").c_str());
  } else {
    set_option(CURLOPT_XOAUTH2_BEARER,
               read_secret(options.token_command, "--token-command").c_str());
    set_option(CURLOPT_LOGIN_OPTIONS, "AUTH=XOAUTH2");
  }
  if (!options.ca_file.empty()) set_option(CURLOPT_CAINFO, options.ca_file.c_str());
  set_option(CURLOPT_CONNECT_ONLY, 1L);
  set_option(CURLOPT_TIMEOUT, static_cast<long>(kResponseTimeout.count()));
  set_option(CURLOPT_TCP_KEEPALIVE, 1L);
  set_option(CURLOPT_ERRORBUFFER, message);
  const CURLcode status = curl.curl_easy_perform(handle_.get());
  set_option(CURLOPT_ERRORBUFFER, nullptr);
  const std::string cause =
      make_printable(*message != 0 ? message : curl.curl_easy_strerror(status));
  if (status == CURLE_LOGIN_DENIED)
    throw InputError({url_}, "the server refused the login",
                     "Check the user, and the output of the password or token command.");
  if (status == CURLE_PEER_FAILED_VERIFICATION || status == CURLE_SSL_CACERT_BADFILE)
    throw InputError({url_}, "the server's certificate cannot be verified: " + cause,
                     "Check the host name, or name a private CA with --ca-file.");
  if (status != CURLE_OK) throw_connection_error(cause);
  (curl.curl_easy_getinfo)(handle_.get(), CURLINFO_ACTIVESOCKET, &socket_);
  execute("CAPABILITY", [&](const ImapValue& response) {
    if (response[1].equals("CAPABILITY")) capabilities_ = response;
  });
}

void ImapConnection::throw_connection_error(const std::string& cause) const {
  throw ConnectionError(
      {url_}, "the connection failed: " + cause,
      "No message is lost. Check the host and the network, and run the command again.");
}

bool ImapConnection::wait_for_socket(short events, Clock::time_point deadline) const {
  pollfd descriptor{socket_, events, 0};
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return poll(&descriptor, 1, static_cast<int>(std::max<int64_t>(timeout.count(), 0))) != 0;
}

void ImapConnection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    size_t size = 0;
    const CURLcode status =
        get_libcurl().curl_easy_send(handle_.get(), bytes.data(), bytes.size(), &size);
    if (status != CURLE_OK &&
        (status != CURLE_AGAIN || !wait_for_socket(POLLOUT, Clock::now() + kResponseTimeout)))
      throw_connection_error(get_libcurl().curl_easy_strerror(status));
    bytes.remove_prefix(size);
  }
}

bool ImapConnection::receive(Clock::time_point deadline) {
  char bytes[16 << 10];
  size_t size = 0;
  CURLcode status = CURLE_OK;
  while ((status = get_libcurl().curl_easy_recv(handle_.get(), bytes, sizeof bytes, &size)) ==
         CURLE_AGAIN) {
    if (!wait_for_socket(POLLIN, deadline)) return false;
  }
  if (status != CURLE_OK || size == 0)
    throw_connection_error(status == CURLE_OK ? "the server closed it"
                                              : get_libcurl().curl_easy_strerror(status));
  buffer_.erase(0, std::exchange(consumed_bytes_, 0)).append(bytes, size);
  return true;
}

ImapValue ImapConnection::read_response() {
  size_t size = 0;  // of the complete lines and the literals so far
  while (true) {
    const std::string_view available = std::string_view(buffer_).substr(consumed_bytes_);
    const std::string_view line =
        get_first_line(available.substr(std::min(size, available.size())));
    if (std::max(size, available.size()) > kMaxRecordBytes)
      throw make_record_size_error().locate({url_});
    if (!line.ends_with('\n')) {
      if (!receive(Clock::now() + kResponseTimeout))
        throw_connection_error("the server does not answer");
      continue;
    }
    const std::optional<size_t> literal_bytes = parse_literal_size(line);
    size += line.size() + std::min<size_t>(literal_bytes.value_or(0), kMaxRecordBytes);
    if (literal_bytes) continue;
    consumed_bytes_ += size;
    try {
      return parse_imap_response(available.substr(0, size));
    } catch (const ParseError& error) {
      throw error.locate({url_});
    }
  }
}

ImapValue ImapConnection::read_result(const Visitor& visit) {
  while (true) {
    ImapValue response = read_response();
    if (response[0].text == kCommandTag) return response;
    if (response[1].equals("BYE"))
      throw_connection_error("the server closed it: " + make_printable(response[3].text));
    visit(response);
  }
}

bool ImapConnection::try_execute(const std::string& command, const Visitor& visit) {
  send(fmt::format("{} {}\r\n", kCommandTag, command));
  const ImapValue result = read_result(visit);
  status_text_ = make_printable(result[3].text);
  return result[1].equals("OK");
}

void ImapConnection::execute(const std::string& command, const Visitor& visit) {
  if (try_execute(command, visit)) return;
  throw InputError(
      {url_}, fmt::format("the server refused {}: {}", quote_excerpt(command), status_text_),
      "No message is lost. Check the account's quota and permissions, and run the command again.");
}

void ImapConnection::wait_for_message() {
  // Routers drop idle connections long before the 29 minutes of RFC 2177.
  constexpr std::chrono::minutes kIdleTime(5);
  constexpr std::chrono::minutes kPollInterval(1);
  if (!has_capability("IDLE")) return std::this_thread::sleep_for(kPollInterval);
  const Clock::time_point deadline = Clock::now() + kIdleTime;
  send(fmt::format("{} IDLE\r\n", kCommandTag));
  bool is_idle = false;
  for (bool has_message = false; !is_idle || !has_message;) {
    if (is_idle && consumed_bytes_ == buffer_.size() && !receive(deadline)) break;
    const ImapValue response = read_response();
    if (response[0].text == kCommandTag) throw_connection_error("the server refused IDLE");
    is_idle |= response[0].text == "+";
    has_message |= response[2].equals("EXISTS");
  }
  send("DONE\r\n");
  read_result([](const ImapValue&) {});
}

}  // namespace nnsim
