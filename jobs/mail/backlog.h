// Finds the inbox messages that belong in a folder and have not been filed yet, so that `train` can
// learn the others as mail that stays in the inbox. docs/mail.md has the method.
#pragma once

#include <unordered_set>

#include "jobs/job.h"

namespace nnsim {

// True if the mail among `inputs` may have both an inbox and other folders, and can be read twice.
bool may_learn_inbox(const Inputs& inputs, const ReadOptions& options);

// Returns the messages' identities. job.read_options.learns_inbox is set.
std::unordered_set<uint64_t> find_backlog(Job job, Inputs inputs, uint64_t seed);

}  // namespace nnsim
