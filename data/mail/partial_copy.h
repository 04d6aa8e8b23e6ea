// Recognises local messages that stand in for a larger original on a server.
#pragma once

#include "data/mail/headers.h"

namespace nnsim {

// True if a sync program or a mail client downloaded only part of `message`. After a move, the next
// sync would upload the partial copy and delete the original.
bool is_partial_copy(const RawMessage& message);
// Thunderbird and IMAP servers flag a deleted message in an mbox, and expunge it later.
bool is_marked_deleted(const RawMessage& raw);

}  // namespace nnsim
