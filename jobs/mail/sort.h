// Moves the messages in an inbox to the folders that a model predicts.
#pragma once

#include <functional>
#include <optional>

#include "common/inference/predictor.h"
#include "data/mail/folder_names.h"
#include "jobs/job.h"
#include "jobs/mail/move_policy.h"

namespace nnsim {

struct SortDecision {
  SortAction action;
  std::string label;  // empty if the message is unreadable
  float probability;
  std::string id;
  std::string subject;
  MessageInfo message;
};

// The job has one input: a tree of Maildirs, an IMAP account, or an mbox.
struct SortJob : Job {
  std::string model;
  std::optional<double> threshold;
  bool apply = false;
  std::string inbox{kInbox};
  std::string output;  // output directory for an mbox; empty selects <mbox stem>.sorted
  // Called once for each message, in order; with `apply`, after the message has moved.
  std::function<void(const SortDecision&)> on_result = [](const SortDecision&) {};
};

struct SortReport : JobReport {
  std::array<int64_t, std::size(kSortActionNames)> action_counts{};  // indexed by SortAction
  std::set<std::string> new_folders;                                 // labels
  std::string move_warning;
  std::string output;  // empty for a Maildir
  MovePolicy policy;
};

SortReport run_sort(const SortJob& job);

// Sorts a store whenever its inbox changes, until an error. A message is reported once for each
// action. After the first pass, a lost connection is passed to on_warning and opened again.
[[noreturn]] void watch_inbox(const SortJob& job,
                              const std::function<void(const SortReport&)>& on_pass,
                              const std::function<void(const std::string&)>& on_warning);

}  // namespace nnsim
