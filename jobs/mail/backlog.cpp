#include "jobs/mail/backlog.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <ranges>

#include "common/inference/predictor.h"
#include "common/training/trainer.h"
#include "data/imap/account.h"
#include "data/mail/folder_names.h"
#include "data/mail/journal.h"
#include "data/mail/system_folders.h"
#include "jobs/mail/open_store.h"
#include "jobs/pipeline/pipeline.h"

namespace nnsim {
namespace {

constexpr int64_t kFoldCount = 3;
constexpr int kMaxRounds = 3;
// Fewer inbox messages cannot be classified out of fold, so all of them count as unfiled.
constexpr size_t kMinCandidateCount = 10;
// The search ends when a round changes the status of at most this fraction of the inbox.
constexpr double kConvergedFraction = 0.01;
// Log-odds against the inbox are low under a large backlog and high beside a small inbox, so a
// folder's threshold follows those of its own messages. It lies below their 5th percentile by this
// fraction of the distance to their median, which allows for drift in newer mail.
constexpr float kDriftMargin = 0.6F;

struct FiledMessage {
  std::string text;
  std::string fields;
  std::string label;
  MessageInfo info;
  int64_t fold;
  bool is_in_inbox;
  bool is_backlog = false;
  // Out of fold: the best folder for an inbox message or else its own, and that folder's log-odds
  // against the inbox.
  std::string folder = {};
  float log_odds = 0;
};

// A thread stays in one fold, or each message would be recognised by its replies.
std::deque<FiledMessage> read_messages(Job job, Inputs inputs, uint64_t seed) {
  job.read_options.describes_messages = true;
  SourceChain sources = job.open(std::move(inputs), true);
  std::deque<FiledMessage> messages;
  run_pipeline(
      sources, {job.device_options.thread_count, 128 << 10, "reading", &job.progress},
      [&](ChunkWork& work) {
        work.submit_with_chunk([&, &chunk = work.chunk](CommitContext&) {
          const Documents& documents = chunk.documents;
          for (size_t i = 0; i < chunk.messages.size(); ++i) {
            const std::string_view label = documents.labels[documents.label_starts[i]];
            const uint64_t thread =
                documents.threads[i][1] != 0 ? documents.threads[i][1] : chunk.messages[i].identity;
            const bool is_in_inbox = is_account_inbox(label);
            messages.push_back(
                {std::string(documents.texts[i]), std::string(documents.fields[i]),
                 is_in_inbox ? std::string(kInbox) : std::string(label), chunk.messages[i],
                 static_cast<int64_t>(combine_hashes(seed, thread) % kFoldCount), is_in_inbox});
          }
        });
      });
  return messages;
}

Documents make_documents(std::span<FiledMessage* const> messages) {
  Documents documents;
  for (const FiledMessage* message : messages) {
    documents.labels.push_back(message->label);
    documents.add(message->text);
    documents.fields.push_back(message->fields);
  }
  return documents;
}

// Trains on the other folds without their backlog, and scores the messages of `fold`.
void score_fold(ExecutionContext& context, std::deque<FiledMessage>& messages, int64_t fold,
                uint64_t seed) {
  constexpr size_t kBatchSize = 1024;
  std::vector<FiledMessage*> training;
  std::vector<FiledMessage*> scored;
  for (FiledMessage& message : messages) {
    if (message.fold == fold) scored.push_back(&message);
    if (message.fold != fold && !message.is_backlog) training.push_back(&message);
  }
  const auto inbox_count = std::ranges::count(training, true, &FiledMessage::is_in_inbox);
  if (inbox_count == 0 || inbox_count == std::ssize(training)) return;
  Backend& backend = context.get_backend();
  const TrainingOptions options{
      .seed = seed, .task = TaskKind::kClassification, .exact_labels = true};
  const std::unique_ptr<DatasetBuilder> builder =
      create_dataset_builder(backend, context.get_pool(), nullptr, options);
  for (const auto batch : training | std::views::chunk(kBatchSize))
    builder->add(make_documents(batch));
  const DeviceModel device_model(
      train_model(backend,
                  plan_training(backend, context.get_pool(), builder->finish("the mail"), options))
          .model,
      backend);
  const std::vector<std::string>& labels = device_model.get_model()->labels;
  Predictor predictor(backend, context.get_pool(), device_model);
  for (const auto batch : scored | std::views::chunk(kBatchSize)) {
    const std::vector<Prediction> ranked =
        predictor.predict(predictor.encode(make_documents(batch)), static_cast<int>(labels.size()))
            .download();
    for (size_t i = 0; i < batch.size(); ++i) {
      FiledMessage& message = *batch[i];
      const std::span row = std::span(ranked).subspan(i * labels.size(), labels.size());
      const auto inbox =
          std::ranges::find_if(row, [&](Prediction p) { return labels[p.label] == kInbox; });
      const auto folder = std::ranges::find_if(row, [&](Prediction p) {
        return message.is_in_inbox ? labels[p.label] != kInbox : labels[p.label] == message.label;
      });
      if (folder == row.end()) continue;
      message.folder = labels[folder->label];
      message.log_odds =
          std::log(std::max(folder->probability, 1e-9F) / std::max(inbox->probability, 1e-9F));
    }
  }
}

std::map<std::string, float> compute_thresholds(const std::deque<FiledMessage>& messages) {
  std::map<std::string, std::vector<float>> filed_log_odds;
  for (const FiledMessage& message : messages) {
    if (!message.is_in_inbox && !message.folder.empty())
      filed_log_odds[message.folder].push_back(message.log_odds);
  }
  std::map<std::string, float> thresholds;
  for (auto& [folder, values] : filed_log_odds) {
    std::ranges::sort(values);
    const float low = values[values.size() / 20];
    thresholds[folder] = low - kDriftMargin * (values[values.size() / 2] - low);
  }
  return thresholds;
}

// An inbox message with one of these identities has been moved back.
std::unordered_set<uint64_t> read_moved_identities(std::span<const std::string> locations) {
  std::unordered_set<uint64_t> identities;
  for (const std::string& location : locations) {
    if (!is_imap_url(location) && !std::filesystem::is_directory(location)) continue;
    for (const Move& move : Journal::read_moves(get_journal_path(location))) {
      if (move.state == Move::kMoved) identities.insert(move.message.identity);
    }
  }
  return identities;
}

}  // namespace

bool may_learn_inbox(const Inputs& inputs, const ReadOptions& options) {
  const auto is_mail_file = [](const Input& input) {
    return input.mail_format && !input.is_stream();
  };
  if (!options.folders.empty() || !std::ranges::all_of(inputs.files, is_mail_file)) return false;
  bool has_inbox = false;
  bool has_folder = false;
  for (const Input& input : inputs.files) {
    if (input.message_count == 0) continue;
    // A Gmail export has its labels inside its mbox.
    if (input.mail_format == InputFormat::kMbox && inputs.files.size() == 1) return true;
    (is_account_inbox(input.label) ? has_inbox : has_folder) = true;
  }
  return has_inbox && has_folder;
}

std::unordered_set<uint64_t> find_backlog(Job job, Inputs inputs, uint64_t seed) {
  const std::unordered_set<uint64_t> moved_identities = read_moved_identities(job.inputs);
  std::deque<FiledMessage> messages = read_messages(job, std::move(inputs), seed);
  std::unordered_set<uint64_t> filed_identities;
  for (const FiledMessage& message : messages) {
    if (!message.is_in_inbox) filed_identities.insert(message.info.identity);
  }
  std::vector<FiledMessage*> candidates;
  for (FiledMessage& message : messages) {
    if (!message.is_in_inbox) continue;
    message.is_backlog = filed_identities.contains(message.info.identity);
    if (!message.is_backlog && !moved_identities.contains(message.info.identity))
      candidates.push_back(&message);
  }

  if (candidates.size() < kMinCandidateCount) {
    for (FiledMessage* message : std::exchange(candidates, {})) message->is_backlog = true;
  }

  ExecutionContext context({DeviceChoice::kCpu, job.device_options.thread_count}, {});
  for (int round = 0; round < kMaxRounds && !candidates.empty(); ++round) {
    for (int64_t fold = 0; fold < kFoldCount; ++fold) {
      job.progress("finding unfiled mail", 0, 0);
      score_fold(context, messages, fold, seed);
    }
    const std::map<std::string, float> thresholds = compute_thresholds(messages);
    double changed_count = 0;
    for (FiledMessage* message : candidates) {
      const auto threshold = thresholds.find(message->folder);
      const bool is_backlog =
          threshold != thresholds.end() && message->log_odds > threshold->second;
      if (std::exchange(message->is_backlog, is_backlog) != is_backlog) ++changed_count;
    }
    if (changed_count <= kConvergedFraction * static_cast<double>(candidates.size())) break;
  }
  std::unordered_set<uint64_t> backlog;
  for (const FiledMessage& message : messages) {
    if (message.is_backlog) backlog.insert(message.info.identity);
  }
  return backlog;
}

}  // namespace nnsim
