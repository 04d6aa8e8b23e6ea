#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "cli/commands.h"
#include "cli/printing.h"
#include "common/base/mapped_file.h"
#include "common/base/thread_pool.h"
#include "jobs/version.h"

namespace nnsim::cli {
namespace {

constexpr Command kCommands[] = {
    {"train", "", "CORPUS...", "Train a classifier on labelled documents", "nnsim train corpus.txt",
     run_train_command},
    {"simulate", "predict", "MODEL INPUT...", "Predict the labels of each document",
     "nnsim simulate corpus.nnsim new.txt -k 3", run_simulate_command},
    {"verify", "test", "MODEL CORPUS...", "Evaluate a model on a labelled corpus",
     "nnsim verify corpus.nnsim test.txt", run_verify_command},
    {"explain", "", "MODEL INPUT...", "Show the words that contributed most to each prediction",
     "nnsim explain corpus.nnsim new.txt", run_explain_command},
    {"check", "", "CORPUS...", "Show how a corpus is parsed, and report its problems",
     "nnsim check train.csv test.csv", run_check_command},
    {"sort", "", "MODEL MAILDIR", "Move inbox messages to their predicted folders, or --undo that",
     "nnsim sort Maildir.nnsim ~/Maildir --apply", run_sort_command},
    {"filter", "", "MODEL", "Copy one message to standard output, with its label in a header",
     "nnsim filter Maildir.nnsim < message.eml", run_filter_command},
    {"match", "", "LEXICON INPUT...", "Find a lexicon's words and phrases in documents",
     "nnsim match names.txt news.txt", run_match_command},
    {"speedup", "", "[CORPUS...]",
     "Benchmark a corpus or the built-in suite on CPU cores and the GPU",
     "nnsim speedup corpus.txt --report speedup.html", run_speedup_command},
    {"convert", "", "MODEL", "Convert a fastText model to nnsim's format",
     "nnsim convert lid.176.bin -o lid.nnsim", run_convert_command},
    {"info", "", "MODEL", "Describe a model", "nnsim info corpus.nnsim", run_info_command},
    {"devices", "", "", "Describe this machine's processor and GPU", "nnsim devices --json",
     run_devices_command}};

// Threads that decode mail allocate constantly, and would contend for a shared arena. Each arena
// reserves 64 MB of address space, so the arenas are limited to a sixteenth of `ulimit -v`.
void limit_malloc_arenas() {
  constexpr rlim_t kAddressBytesPerArena = 1 << 30;
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  const rlim_t max_arenas =
      std::min<rlim_t>(get_usable_core_count(), address_space.rlim_cur / kAddressBytesPerArena);
  mallopt(M_ARENA_MAX, std::max(2, static_cast<int>(max_arenas)));
}

// Reading a mapped file that was truncated or overwritten can fault before any check sees the
// change.
void handle_memory_fault(int signal) {
  const std::string_view message = MappedFile::find_change_message();
  if (message.empty()) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  for (const std::string_view part : std::array<std::string_view, 3>{"nnsim: ", message, "\n"})
    std::ignore = write(STDERR_FILENO, part.data(), part.size());
  _exit(1);
}

void print_overview() {
  fmt::print("Usage: nnsim COMMAND [OPTIONS] ARGUMENTS\n\nCommands:\n");
  for (const Command& command : kCommands) {
    fmt::print("  {:<10}{}{}\n", command.name, command.summary,
               *command.alias != 0 ? fmt::format(" (also: {})", command.alias) : "");
  }
  fmt::print("\nSee nnsim COMMAND --help for its options, and nnsim --version.\n\nExample:\n");
  for (const Command& command : std::span(kCommands, 3)) fmt::print("  {}\n", command.example);
}

void run_command(Arguments arguments) {
  constexpr const char* kHint = "List the commands with: nnsim --help";
  if (arguments.empty()) throw UsageError("a command is missing", kHint);
  const std::string& name = arguments[0];
  if (name == "--version") {
    fmt::print("nnsim {}\n", kVersion);
    return;
  }
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview();
    return;
  }
  const Command* command = std::ranges::find_if(kCommands, [&](const Command& candidate) {
    return name == candidate.name || (!name.empty() && name == candidate.alias);
  });
  if (command == std::end(kCommands)) throw UsageError("'" + name + "' is not a command", kHint);
  CommandLine line(*command, arguments.subspan(1));
  try {
    command->run(line);
  } catch (const CommandLine::HelpShown&) {
    return;
  }
}

}  // namespace
}  // namespace nnsim::cli

int main(int argc, char** argv) {
  using nnsim::cli::log_info;
  // A closed pipe terminates silently, and exceeding RLIMIT_FSIZE becomes an ordinary write error.
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGBUS, SIGSEGV}) std::signal(signal, nnsim::cli::handle_memory_fault);
  nnsim::cli::limit_malloc_arenas();
  try {
    nnsim::cli::run_command(std::vector<std::string>(argv + 1, argv + argc));
    nnsim::cli::flush_standard_output();
    return 0;
  } catch (const nnsim::UsageError& error) {
    log_info(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    log_info(
        "out of memory\n  Free memory, raise the limit, or use fewer threads, documents or units.");
  } catch (const std::exception& error) {
    log_info(error.what());
  }
  return 1;
}
