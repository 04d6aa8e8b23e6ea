#include "jobs/mail/filter.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/printing.h"
#include "common/base/file_descriptor.h"
#include "data/mail/result_header.h"
#include "data/parse_error.h"

namespace nnsim::cli {
namespace {

constexpr size_t kChunkBytes = 64 << 10;

// Appends raw bytes without decompression, because the output must reproduce the input exactly.
// They end at a line end or kChunkBytes into a line. Returns false at the end of the input.
bool append_input_chunk(std::string& bytes) {
  const size_t previous_size = bytes.size();
  bytes.resize_and_overwrite(previous_size + 2 * kChunkBytes, [&](char* data, size_t capacity) {
    size_t size = previous_size + std::fread(data + previous_size, 1, kChunkBytes, stdin);
    for (int byte = 0; size < capacity && byte != '\n' && (byte = getc_unlocked(stdin)) != EOF;)
      data[size++] = static_cast<char>(byte);
    return size;
  });
  if (std::ferror(stdin) != 0) throw_errno("standard input", "read", "Pipe in one message.");
  return bytes.size() > previous_size;
}

// Writes `start` and then the rest of standard input.
void copy_message(std::string_view field, std::string start) {
  ResultHeaderWriter writer(
      field, [](std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); });
  do {
    writer.write(start);
    start.clear();
  } while (append_input_chunk(start));
  flush_standard_output();
}

[[noreturn]] void classify_and_exit(const FilterJob& job, std::string_view message, int output) {
  std::string text;
  int status = 1;
  try {
    const FilterResult result = run_filter(job, message);
    if (!result.limit_message.empty()) log_info(result.limit_message);
    text = result.field;
    status = 0;
  } catch (const std::bad_alloc&) {
    text = "out of memory";
  } catch (const std::exception& error) {
    text = error.what();
  }
  _exit(write(output, text.data(), text.size()) == std::ssize(text) ? status : 1);
}

// Returns the result field. GLib aborts if it runs out of memory, and the message must outlive
// that.
std::string classify_in_child_process(const FilterJob& job, std::string_view message) {
  constexpr const char* kHint = "Check the limits on memory and processes.";
  int ends[2];
  if (pipe(ends) != 0) throw_errno("a pipe", "create", kHint);
  const FileDescriptor input(ends[0]);
  std::signal(SIGCHLD, SIG_DFL);  // an inherited SIG_IGN would discard the exit status
  const pid_t child = fork();
  if (child == 0) classify_and_exit(job, message, ends[1]);
  if (child < 0) throw_errno("a process", "create", kHint);
  close(ends[1]);
  std::string text;
  char buffer[4096];
  for (ssize_t size = 0; (size = read(input.get(), buffer, sizeof buffer)) > 0;)
    text.append(buffer, size);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    throw Error(std::string("classifying the message failed: ") + strsignal(WTERMSIG(status)),
                kHint);
  if (status != 0) throw std::runtime_error(text);
  return text;
}

}  // namespace

void run_filter_command(CommandLine& line) {
  FilterJob job;
  // One message is too small to benefit from more threads.
  job.device_options.thread_count = 1;
  add_move_threshold_option(line, job.threshold);
  add_device_options(line, job.device_options);
  try {
    job.model = line.parse_arguments(1, 1)[0];
  } catch (const UsageError&) {
    // Pass the message through, so that a usage error in a delivery rule loses no mail.
    if (isatty(STDIN_FILENO) == 0) copy_message("", "");
    throw;
  }

  std::string start;
  std::string field;
  try {
    while (start.size() < kMaxRecordBytes && append_input_chunk(start)) continue;
    field = classify_in_child_process(job, start);
  } catch (...) {
    copy_message("", std::move(start));
    throw;
  }
  copy_message(field, std::move(start));
}

}  // namespace nnsim::cli
