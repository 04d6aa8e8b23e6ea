#pragma once

#include <string>

#include "common/base/progress.h"
#include "common/base/stopwatch.h"

namespace nnsim::cli {

// Draws a bar on standard error if that is a terminal, and otherwise logs a line every 10 seconds.
// A job that ends before the first interval prints nothing.
class ProgressBar {
 public:
  // The bar is disabled if the results go to a terminal too, where the two would interleave.
  explicit ProgressBar(bool results_on_standard_output = false);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  ProgressCallback make_callback();
  // Clears the line for other output. The next update redraws the bar.
  void erase();

 private:
  void update(std::string_view stage, double fraction, int64_t document_count);

  bool is_terminal_;
  bool is_silent_;
  bool is_drawn_ = false;
  Stopwatch stopwatch_;
  double last_update_seconds_ = 0;
  // The current stage's first update, from which throughput and remaining time are measured.
  struct {
    double seconds, fraction;
    int64_t document_count;
  } start_{};
  std::string stage_;
};

// Returns run(job), with a progress bar that is erased on return.
template <class JobType, class Run>
auto run_with_progress(JobType job, const Run& run, bool results_on_standard_output = false) {
  ProgressBar bar(results_on_standard_output);
  job.progress = bar.make_callback();
  return run(job);
}

}  // namespace nnsim::cli
