// Reverses the moves that `sort` has recorded in the journal.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "data/read_options.h"

namespace nnsim {

struct UndoJob {
  std::string store;
  ImapOptions imap;
  int64_t max_runs = 1;  // counts from the latest, and only runs with a move to undo
  std::function<void(const std::string& from, const std::string& to)> on_result;
};

struct UndoReport {
  int64_t restored_count = 0;
  int64_t missing_count = 0;  // moved or deleted since the sort
  int64_t changed_count = 0;  // renamed during the undo; a second run will find them
};

UndoReport run_undo(const UndoJob& job);

}  // namespace nnsim
