#include "cli/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace nnsim::cli {
namespace {

constexpr double kTerminalIntervalSeconds = 0.1;
constexpr double kLogIntervalSeconds = 10;
constexpr int kBarColumns = 20;
constexpr const char* kClearLine = "\r\x1B[K";

}  // namespace

ProgressBar::ProgressBar(bool results_on_standard_output)
    : is_terminal_(isatty(STDERR_FILENO) != 0),
      is_silent_(is_terminal_ && results_on_standard_output && isatty(STDOUT_FILENO) != 0) {}

ProgressBar::~ProgressBar() { erase(); }

void ProgressBar::erase() {
  if (is_drawn_) std::fputs(kClearLine, stderr);
  is_drawn_ = false;
}

ProgressCallback ProgressBar::make_callback() {
  if (is_silent_) return ignore_progress;
  return [this](std::string_view stage, double fraction, int64_t document_count) {
    update(stage, fraction, document_count);
  };
}

void ProgressBar::update(std::string_view stage, double fraction, int64_t document_count) {
  const double now = stopwatch_.get_seconds();
  if (stage != stage_) {
    stage_ = stage;
    start_ = {now, fraction, document_count};
  }
  const double seconds = now - start_.seconds;
  if (seconds == 0 ||
      now - last_update_seconds_ < (is_terminal_ ? kTerminalIntervalSeconds : kLogIntervalSeconds))
    return;
  last_update_seconds_ = now;

  std::string line = stage_;
  if (fraction > start_.fraction && start_.fraction < 1) {
    fraction = std::min(fraction, 1.0);
    const auto filled = static_cast<size_t>(fraction * kBarColumns);
    if (is_terminal_) line += fmt::format(" [{:<{}}]", std::string(filled, '#'), kBarColumns);
    const auto remaining =
        static_cast<int64_t>(seconds * (1 - fraction) / (fraction - start_.fraction));
    line +=
        fmt::format(" {:3.0f}%, {}:{:02} left,", 100 * fraction, remaining / 60, remaining % 60);
  } else {
    line += fmt::format(" {} done,", document_count);
  }
  line += fmt::format(" {:.0f} documents/s",
                      static_cast<double>(document_count - start_.document_count) / seconds);
  std::fputs((is_terminal_ ? kClearLine + line : "nnsim: " + line + "\n").c_str(), stderr);
  is_drawn_ = is_terminal_;
}

}  // namespace nnsim::cli
