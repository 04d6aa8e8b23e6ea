#include "jobs/mail/sort.h"

#include <fmt/format.h>

#include <filesystem>
#include <ranges>
#include <thread>
#include <unordered_map>

#include "common/base/stopwatch.h"
#include "common/inference/load_model.h"
#include "data/imap/connection.h"
#include "data/mail/journal.h"
#include "data/mail/mbox_directory.h"
#include "data/strings.h"
#include "jobs/inference_session.h"
#include "jobs/mail/open_store.h"

namespace nnsim {

namespace {

namespace fs = std::filesystem;

// Receives each chunk's decisions, in order.
using ConsumeDecisions =
    std::function<void(std::span<SortDecision> decisions, std::span<const Record> records)>;

void report_decisions(const SortJob& job, std::span<const SortDecision> decisions,
                      SortReport& report) {
  for (const SortDecision& decision : decisions) {
    ++report.action_counts[static_cast<int>(decision.action)];
    job.on_result(decision);
  }
}

SortDecision make_decision(const MovePolicy& policy, const std::string& label, float probability,
                           const Chunk& chunk, size_t index) {
  const Record& record = chunk.records[index];
  const MessageInfo& message = chunk.messages[index];
  if (record.is_bad) return {SortAction::kUnreadable, "", 0, std::string(record.id), "", message};
  SortAction action = policy.choose_action(label, probability);
  if (action == SortAction::kMove && message.is_deleted) action = SortAction::kDeleted;
  if (action == SortAction::kMove && message.is_partial) action = SortAction::kPartial;
  return {action,
          label,
          probability,
          std::string(record.id),
          std::string(strip_line_end(get_first_line(chunk.documents.texts[index]))),
          message};
}

void classify_messages(SortJob job, Inputs inputs, SortReport& report,
                       const ConsumeDecisions& consume) {
  Model loaded = load_model(job.model);
  ExecutionContext context(job.device_options, estimate_inference_workload(loaded, inputs));
  InferenceSession session(context, std::move(loaded), estimate_text_bytes(inputs));
  const Model& model = session.get_model();
  report.policy = MovePolicy::from_model(model, job.threshold);
  const auto sort_chunk = [&](const Chunk& chunk, std::span<const Prediction> predictions) {
    std::vector<SortDecision> decisions;
    decisions.reserve(predictions.size());
    for (size_t i = 0; i < predictions.size(); ++i)
      decisions.push_back(make_decision(report.policy, model.labels[predictions[i].label],
                                        predictions[i].probability, chunk, i));
    consume(decisions, chunk.records);
  };

  job.read_options.describes_messages = true;
  SourceChain sources = job.open(std::move(inputs), false);
  const PipelineOptions options = session.make_options("sorting", job.progress);
  session.run(sources, options, [&](InferenceWorker& worker, ChunkWork& work) {
    Predictor& predictor = worker.predictor;
    const Chunk& chunk = work.chunk;
    work.submit_with_chunk(
        [&, predictions = predictor.predict(predictor.encode(chunk.documents), 1).download()](
            CommitContext&) { sort_chunk(chunk, predictions); });
  });
  report.read_report = sources.get_report();
  report.device = context.describe_device();
}

// One pass over a store's inbox.
class StoreSorter {
 public:
  StoreSorter(const SortJob& job, MailStore& store, SortReport& report)
      : job_(job),
        store_(store),
        report_(report),
        inbox_(store.select_inbox(job.inbox)),
        journal_(store, job.apply) {}

  void sort_inbox() {
    // Each batch syncs the journal and the directories.
    constexpr size_t kBatchSize = 500;
    const std::vector<Input> files = store_.list_inbox();
    std::vector<SortDecision> decisions;
    classify_messages(job_, {files}, report_, [&](std::span<SortDecision> added, auto) {
      decisions.append_range(added | std::views::as_rvalue);
    });
    find_corrections(decisions);
    for (size_t first = 0; first < decisions.size(); first += kBatchSize) {
      const std::span batch =
          std::span(decisions).subspan(first, std::min(kBatchSize, decisions.size() - first));
      move_messages(batch, std::span(files).subspan(first));
      report_decisions(job_, batch, report_);
    }
    if (report_.action_counts[0] > 0) report_.move_warning = store_.get_move_warning();
  }

 private:
  // A message that is still at its destination was not moved back: the inbox has a duplicate.
  void find_corrections(std::span<const SortDecision> decisions) {
    std::unordered_map<uint64_t, uint64_t> senders_by_identity;
    for (const SortDecision& decision : decisions) {
      if (decision.action != SortAction::kUnreadable)
        senders_by_identity.emplace(decision.message.identity, decision.message.sender);
    }
    for (size_t index = 0; index < journal_.get_moves().size(); ++index) {
      const Move& move = journal_.get_moves()[index];
      if (move.state != Move::kMoved || get_message_folder(move.from) != inbox_) continue;
      const auto in_inbox = senders_by_identity.find(move.message.identity);
      const bool is_in_inbox = in_inbox != senders_by_identity.end();
      if ((!is_in_inbox && !move.returned_sender) || store_.find_message(move.to, move.message))
        continue;
      if (is_in_inbox) journal_.record_return(index, in_inbox->second);
      returned_identities_.insert(move.message.identity);
      if (const uint64_t sender = move.returned_sender.value_or(0); sender != 0)
        refused_routes_.emplace(sender, get_message_folder(move.to));
    }
  }

  void move_messages(std::span<SortDecision> decisions, std::span<const Input> files) {
    std::vector<Move> moves;
    std::vector<SortDecision*> pending;
    for (size_t i = 0; i < decisions.size(); ++i) {
      SortDecision& decision = decisions[i];
      Move move{{files[i].relative_path}};
      decision.id = store_.get_display_path(move.from);
      if (decision.action == SortAction::kMove) decision.action = prepare_move(decision, move);
      if (decision.action != SortAction::kMove || !job_.apply) continue;
      moves.push_back(std::move(move));
      pending.push_back(&decision);
    }
    const std::vector<bool> succeeded = journal_.apply_moves(moves);
    for (size_t i = 0; i < succeeded.size(); ++i) {
      if (!succeeded[i]) pending[i]->action = SortAction::kChanged;
    }
  }

  // Fills in `move` and returns kMove, or returns the reason why the message stays.
  SortAction prepare_move(const SortDecision& decision, Move& move) {
    const std::expected<std::string, SortAction> folder =
        store_.find_destination(move.from, decision.label);
    if (!folder) return folder.error();
    const std::optional<Fingerprint> fingerprint = store_.compute_fingerprint(move.from);
    if (!fingerprint || fingerprint->identity != decision.message.identity)
      return SortAction::kChanged;
    if (returned_identities_.contains(fingerprint->identity) ||
        refused_routes_.contains({decision.message.sender, *folder}))
      return SortAction::kMovedBack;
    if (!store_.has_folder(*folder)) report_.new_folders.insert(decision.label);
    move.message = *fingerprint;
    if (job_.apply) move.to = store_.prepare_move(move.from, *folder, "");
    return SortAction::kMove;
  }

  const SortJob& job_;
  MailStore& store_;
  SortReport& report_;
  std::string inbox_;
  Journal journal_;  // takes the lock, so it must be constructed before the inbox is listed
  std::unordered_set<uint64_t> returned_identities_;
  std::set<std::pair<uint64_t, std::string>> refused_routes_;  // pairs of a sender and a folder
};

SortReport sort_store(const SortJob& job, MailStore& store) {
  const Stopwatch stopwatch;
  if (!job.output.empty())
    throw UsageError("-o applies only to an mbox; a Maildir or an IMAP account is sorted in place",
                     "Omit -o.");
  if (job.apply) store.validate_movable();
  SortReport report;
  StoreSorter(job, store, report).sort_inbox();
  report.seconds = stopwatch.get_seconds();
  return report;
}

void split_mbox(SortJob job, SortReport& report) {
  const std::string& path = job.inputs.at(0);
  job.read_options.format = InputFormat::kMbox;
  Inputs inputs = job.find_files();
  if (job.output.empty() && (path == "-" || inputs.get_size_bytes() < 0))
    throw UsageError("the output directory cannot be named after an mbox from a pipe",
                     "Name a directory with -o.");
  report.output = job.output.empty() ? FileName(path).stem + ".sorted" : job.output;
  std::optional<MboxDirectory> mailboxes;
  if (job.apply) mailboxes.emplace(report.output, path);
  classify_messages(job, std::move(inputs), report,
                    [&](std::span<SortDecision> decisions, std::span<const Record> records) {
                      for (size_t i = 0; i < decisions.size(); ++i) {
                        SortAction& action = decisions[i].action;
                        if (action == SortAction::kMove && !is_safe_folder_name(decisions[i].label))
                          action = SortAction::kNoFolder;
                        if (mailboxes)
                          mailboxes->append(action == SortAction::kMove ? decisions[i].label
                                                                        : std::string(kInbox),
                                            records[i].raw);
                      }
                      report_decisions(job, decisions, report);
                    });
  if (mailboxes) mailboxes->commit();
}

}  // namespace

SortReport run_sort(const SortJob& job) {
  const std::string& location = job.inputs.at(0);
  if (is_imap_url(location) || (location != "-" && fs::is_directory(location)))
    return sort_store(job, *open_mail_store(location, job.read_options.imap, job.progress));
  const Stopwatch stopwatch;
  SortReport report;
  split_mbox(job, report);
  report.seconds = stopwatch.get_seconds();
  return report;
}

void watch_inbox(const SortJob& job, const std::function<void(const SortReport&)>& on_pass,
                 const std::function<void(const std::string&)>& on_warning) {
  constexpr std::chrono::seconds kMinDelay(1);
  constexpr std::chrono::seconds kMaxDelay(300);
  using Results = std::set<std::pair<uint64_t, SortAction>>;
  Results previous_results;
  Results results;
  SortJob pass = job;
  pass.on_result = [&](const SortDecision& decision) {
    const std::pair result(decision.message.identity, decision.action);
    if (decision.action == SortAction::kMove && job.apply) return job.on_result(decision);
    results.insert(result);
    if (!previous_results.contains(result)) job.on_result(decision);
  };
  std::optional<std::chrono::seconds> delay;
  while (true) {
    try {
      const std::unique_ptr<MailStore> store =
          open_mail_store(job.inputs.at(0), job.read_options.imap, job.progress);
      for (;; store->wait_for_mail()) {
        on_pass(sort_store(pass, *store));
        previous_results = std::exchange(results, {});
        delay = kMinDelay;
      }
    } catch (const ConnectionError& error) {
      if (!delay) throw;
      on_warning(fmt::format("{}; reconnecting in {} s",
                             strip_line_end(get_first_line(error.what())), delay->count()));
      std::this_thread::sleep_for(std::exchange(*delay, std::min(2 * *delay, kMaxDelay)));
    }
  }
}

}  // namespace nnsim
