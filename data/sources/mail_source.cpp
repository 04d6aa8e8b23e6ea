// Sources of e-mail messages: files of one message each, and mbox files.
#include <fmt/format.h>

#include <filesystem>

#include "data/mail/emlx.h"
#include "data/mail/folder_names.h"
#include "data/mail/listing.h"
#include "data/mail/maildir_name.h"
#include "data/mail/mbox.h"
#include "data/mail/message.h"
#include "data/mail/partial_copy.h"
#include "data/mail/system_folders.h"
#include "data/sources/chunk_source.h"
#include "data/strings.h"

namespace nnsim {
namespace {

struct StoredMessage {
  const Input* input;
  std::string path;
  Record record = {};       // in an mbox, the line number and the stored bytes
  bool is_deleted = false;  // marked for deletion, but not yet expunged
  bool is_quoted = false;   // ">From " lines have to be unquoted
};

class MailSource : public ChunkSource {
 public:
  MailSource(InputRun run, InputFormat format)
      : run_(std::move(run)), file_schema_(run_.make_file_schema(format)) {}

  ParseTask cut(int64_t size_bytes, Chunk& chunk) final {
    if (std::exchange(is_first_chunk_, false)) chunk.report.file_schemas.push_back(*file_schema_);
    chunk.file_schema = file_schema_;
    std::vector<StoredMessage> messages;
    try {
      while (size_bytes > 0 && !chunk.is_last)
        size_bytes -= std::max(cut_message(chunk, messages), kMinFileBytes);
    } catch (const InputError&) {
      chunk.error = std::current_exception();
    }
    chunk.first_document = std::exchange(message_count_, message_count_ + std::ssize(messages));
    return [this, messages = std::move(messages)](Chunk& out) {
      for (const StoredMessage& message : messages) {
        try {
          parse_message(message, out);
        } catch (const ParseError& error) {
          add_bad_message(message, error, out);
        }
      }
    };
  }

 protected:
  // Appends at most one message and returns its size in bytes. Sets chunk.is_last at the end.
  virtual int64_t cut_message(Chunk& chunk, std::vector<StoredMessage>& messages) = 0;
  // Passes the message's bytes to add_message. Throws ParseError.
  virtual void parse_message(const StoredMessage& message, Chunk& chunk) = 0;

  // Returns whether the mail folder `label` is a training label, and counts its messages if not.
  bool select_folder(const Input& input, const std::string& label, int64_t message_count,
                     ReadReport& report) const {
    const ReadOptions& options = run_.options;
    for (const auto* patterns : {&options.folders, &options.skipped_folders}) {
      for (const std::string& pattern : *patterns) {
        if (matches_mail_folder(pattern, label)) report.matched_folders.insert(pattern);
      }
    }
    const bool is_system = (input.is_system_folder && !is_gmail_export_) ||
                           is_system_folder(label, {.is_gmail = is_gmail_export_});
    if (is_training_folder(label, is_system, options)) return true;
    if (message_count > 0) report.unlearned_folders[label] += message_count;
    return false;
  }

  // Returns false if the message is skipped. Throws ParseError.
  bool add_message(const StoredMessage& stored, std::string_view bytes, Chunk& chunk) const {
    const RawMessage raw(bytes.substr(0, kMaxRecordBytes));
    const Message message = decode_message(raw);
    const bool is_deleted = stored.is_deleted || (stored.record.line > 0 && is_marked_deleted(raw));
    if (run_.options.labelled && !add_labels(stored, raw, is_deleted, chunk)) return false;
    if (bytes.size() > kMaxRecordBytes)
      chunk.report.cut_messages.add(get_display_name(stored.path), stored.record.line);
    add_document(stored, message, chunk);
    if (run_.options.describes_messages)
      chunk.messages.push_back(
          {raw.compute_identity(), hash_sender(message), is_partial_copy(raw), is_deleted});
    return true;
  }

  InputRun run_;
  bool is_gmail_export_ = false;  // if true, the labels are in each message's header

 private:
  // Returns false, and counts the reason, if the message is not a training document.
  bool add_labels(const StoredMessage& stored, const RawMessage& raw, bool is_deleted,
                  Chunk& chunk) const {
    std::vector<std::string> labels;
    if (is_gmail_export_) {
      labels = parse_gmail_labels(raw);
    } else if (!stored.input->label.empty()) {
      labels = {stored.input->label};
    }
    if (is_deleted || labels.empty()) {
      (is_deleted ? chunk.report.deleted_messages : chunk.report.unlabelled)
          .add(get_display_name(stored.path), stored.record.line);
      return false;
    }
    std::erase_if(labels, [&](const std::string& label) {
      return !select_folder(*stored.input, label, 1, chunk.report);
    });
    const ReadOptions& options = run_.options;
    // A message with a Gmail label is filed, even while it is in the inbox.
    if (options.folders.empty() && !std::ranges::all_of(labels, is_account_inbox))
      std::erase_if(labels, is_account_inbox);
    if (options.backlog && !labels.empty() && is_account_inbox(labels[0]) &&
        options.backlog->contains(raw.compute_identity())) {
      ++chunk.report.backlog_messages;
      return false;
    }
    for (const std::string& label : labels)
      chunk.documents.labels.push_back(chunk.arena.copy_string(label));
    if (labels.empty()) ++chunk.report.unfiled_messages;
    return !labels.empty();
  }

  // A bad message never stops a job.
  void add_bad_message(const StoredMessage& stored, const ParseError& error, Chunk& chunk) const {
    chunk.report.add_bad({get_display_name(stored.path), stored.record.line}, error);
    ++chunk.report.bad_messages;
    if (run_.options.labelled) return;
    add_document(stored, {}, chunk);
    chunk.records.back().is_bad = true;
    if (run_.options.describes_messages) chunk.messages.emplace_back();
  }

  static void add_document(const StoredMessage& stored, const Message& message, Chunk& chunk) {
    chunk.documents.add(chunk.arena.copy_string(message.text));
    chunk.documents.fields.push_back(chunk.arena.copy_string(message.fields));
    chunk.documents.times.push_back(message.time);
    chunk.documents.threads.push_back(message.thread);
    std::string id = get_display_name(stored.path);
    if (!is_utf8(id)) id = make_printable(id);
    if (stored.record.line > 0) id += fmt::format(":{}", stored.record.line);
    chunk.records.emplace_back(stored.record).id = chunk.arena.copy_string(id);
    ++chunk.report.document_count;
  }

  std::shared_ptr<const FileSchema> file_schema_;
  bool is_first_chunk_ = true;
  int64_t message_count_ = 0;
};

class MessageFileSource final : public MailSource {
 public:
  explicit MessageFileSource(InputRun run) : MailSource(std::move(run), InputFormat::kMail) {}

 private:
  int64_t cut_message(Chunk& chunk, std::vector<StoredMessage>& messages) override {
    const Input& input = run_.inputs[input_index_];
    int64_t size_bytes = input.size_bytes;
    if (!input.message_count) {
      messages.push_back({&input, input.path});
    } else if (!file_names_ && run_.options.labelled &&
               !select_folder(input, input.label, *input.message_count, chunk.report)) {
      chunk.report.unfiled_messages += *input.message_count;
    } else {
      if (!file_names_) file_names_.emplace(input.path);
      const std::optional<std::string> name = file_names_->read_next();
      size_bytes = name ? size_bytes / std::max<int64_t>(*input.message_count, 1) : 0;
      if (name) {
        messages.push_back({&input,
                            std::filesystem::path(input.path) / *name,
                            {},
                            MaildirName(*name).has_flag('T')});
      } else {
        file_names_.reset();
      }
    }
    if (!file_names_) chunk.is_last = ++input_index_ == run_.inputs.size();
    chunk.file_bytes += size_bytes;
    return size_bytes;
  }

  void parse_message(const StoredMessage& message, Chunk& chunk) override {
    try {
      InputStream stream = message.input->message_count
                               ? InputStream(message.path, run_.options.encoding)
                               : run_.open(*message.input, run_.options.encoding);
      const std::string_view bytes = stream.peek_all(kMaxRecordBytes);
      if (bytes.empty()) throw ParseError{"the file is empty", "Remove it."};
      if (const std::optional<Emlx> emlx = Emlx::parse(bytes)) {
        StoredMessage unwrapped = message;
        unwrapped.is_deleted = emlx->is_deleted;
        add_message(unwrapped, emlx->message, chunk);
      } else if (add_message(message, bytes, chunk) && bytes.starts_with("From ") &&
                 has_second_message(bytes))
        chunk.report.joined_messages.add(stream.get_name(), 0);
    } catch (const SystemError& error) {
      // A mail client may have renamed the file since it was listed.
      throw ParseError{fmt::format("cannot read: {}", std::strerror(error.error_number)),
                       "Check its permissions, or run the job again."};
    }
  }

  size_t input_index_ = 0;
  std::optional<SortedFiles> file_names_;  // of the current input, if that is a directory
};

class MboxSource final : public MailSource {
 public:
  explicit MboxSource(InputRun run)
      : MailSource(std::move(run), InputFormat::kMbox),
        input_(run_.inputs.front()),
        mbox_(run_.open(input_, run_.options.encoding)) {}

 private:
  int64_t cut_message(Chunk& chunk, std::vector<StoredMessage>& messages) override {
    const std::optional<Mbox::Entry> entry = mbox_.read_next();
    chunk.file_bytes += mbox_.take_progress_bytes();
    if (!entry) {
      if (input_.size_bytes == 0) chunk.report.empty_files.add(get_display_name(input_.path), 0);
      chunk.is_last = true;
      return 0;
    }
    // Only the first message is checked for these header fields, since any sender can write them.
    if (std::exchange(is_first_message_, false)) {
      const RawMessage first(entry->raw);
      is_gmail_export_ =
          first.find("x-gmail-labels") != nullptr || first.envelope.contains("@xxx ");
      const HeaderField* subject = first.find("subject");
      if (first.find("x-imap") != nullptr && subject != nullptr &&
          subject->get_value().ends_with("FOLDER INTERNAL DATA")) {
        chunk.report.folder_data.add(get_display_name(input_.path), entry->line);
        return 0;
      }
    }
    messages.push_back({&input_,
                        input_.path,
                        {entry->line, chunk.arena.copy_string(entry->raw)},
                        false,
                        entry->is_quoted});
    return std::ssize(entry->raw);
  }

  void parse_message(const StoredMessage& message, Chunk& chunk) override {
    const std::string_view raw = message.record.raw;
    add_message(message, message.is_quoted ? std::string_view(unquote_from_lines(raw)) : raw,
                chunk);
  }

  const Input& input_;
  Mbox mbox_;
  bool is_first_message_ = true;
};

}  // namespace

std::unique_ptr<ChunkSource> make_message_file_source(InputRun run) {
  return std::make_unique<MessageFileSource>(std::move(run));
}

std::unique_ptr<ChunkSource> make_mbox_source(InputRun run) {
  return std::make_unique<MboxSource>(std::move(run));
}

}  // namespace nnsim
