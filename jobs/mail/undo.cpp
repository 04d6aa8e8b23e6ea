#include "jobs/mail/undo.h"

#include <filesystem>

#include "data/mail/journal.h"
#include "jobs/mail/open_store.h"

namespace nnsim {

UndoReport run_undo(const UndoJob& job) {
  UndoReport report;
  const std::unique_ptr<MailStore> store = open_mail_store(job.store, job.imap);
  store->validate_movable();
  Journal journal(*store, std::filesystem::exists(store->get_journal_path()));
  int64_t run_count = 0;
  // Runs are undone latest first, because one may have moved a message from an earlier destination.
  for (size_t end = journal.get_moves().size(); end > 0 && run_count < job.max_runs;) {
    std::vector<size_t> indices;
    std::vector<Rename> reversals;
    for (const int64_t run = journal.get_moves()[end - 1].run;
         end > 0 && journal.get_moves()[end - 1].run == run; --end) {
      const Move& move = journal.get_moves()[end - 1];
      if (move.state != Move::kMoved) continue;
      const std::optional<std::string> current_path = store->find_message(move.to, move.message);
      if (!current_path) {
        ++report.missing_count;
        continue;
      }
      store->claim(*current_path);
      indices.push_back(end - 1);
      reversals.push_back(
          {*current_path,
           store->prepare_move(*current_path, get_message_folder(move.from), move.from)});
    }
    const std::vector<bool> succeeded = journal.undo_moves(indices, reversals);
    for (size_t i = 0; i < succeeded.size(); ++i) {
      ++(succeeded[i] ? report.restored_count : report.changed_count);
      if (succeeded[i])
        job.on_result(store->get_display_path(reversals[i].from),
                      store->get_display_path(reversals[i].to));
    }
    run_count += reversals.empty() ? 0 : 1;
  }
  return report;
}

}  // namespace nnsim
