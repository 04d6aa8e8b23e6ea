#include "data/sources/source_chain.h"

#include <fmt/format.h>

#include "data/class_directories.h"
#include "data/mail/find_mail.h"
#include "data/numbers/image_file.h"
#include "data/numbers/schemas.h"
#include "data/strings.h"

namespace nnsim {
namespace {

constexpr const char* kEmptyInputHint = "Check the path, or the program that wrote the file.";

InputError make_empty_file_error(const Inputs& inputs) {
  return {{get_display_name(inputs.files.front().path)}, "the file is empty", kEmptyInputHint};
}

// Consecutive files that are one document each, and of the same kind, are read by one source.
bool can_share_source(const Input& first, const Input& second) {
  return first.is_document && second.is_document && first.is_image == second.is_image &&
         first.mail_format == second.mail_format;
}

}  // namespace

SourceChain::SourceChain(Inputs inputs, ReadOptions options)
    : inputs_(std::move(inputs)), options_(std::move(options)) {
  for (const std::string& path : inputs_.ignored_files) report_.ignored_files.add(path, 0);
  if (options_.labelled) {
    report_.unmatched_folders.insert_range(options_.folders);
    report_.unmatched_folders.insert_range(options_.skipped_folders);
    select_class_directories(options_, inputs_, report_);
    validate_not_split(inputs_, options_);
  } else if (!options_.schema) {
    options_.schema = get_default_schema(InputSchema::kText);
    options_.schema_origin = "this command reads";
  }
  total_bytes_ = inputs_.get_size_bytes();
  for (size_t i = 0; i < inputs_.files.size(); ++i) {
    if (i == 0 || !can_share_source(inputs_.files[i - 1], inputs_.files[i]))
      source_starts_.push_back(i);
  }
  source_starts_.push_back(inputs_.files.size());
}

std::unique_ptr<ChunkSource> SourceChain::open_source(size_t source) {
  const auto remaining = std::span(inputs_.files).subspan(source_starts_[source]);
  InputRun run{remaining.first(source_starts_[source + 1] - source_starts_[source]), options_,
               stop_source_.get_token()};
  Input& input = remaining.front();
  if (input.documents != nullptr) return make_in_memory_source(run);
  if (!input.mail_format && !input.is_document) {
    InputStream& stream = run.stream.emplace(run.open(input, options_.encoding));
    const std::string_view magic = stream.peek_available(kMagicBytes);
    const bool may_detect = !options_.format && !options_.any_bytes;
    if (options_.format == InputFormat::kIdx || (may_detect && starts_as_idx(magic)))
      return make_idx_source(std::move(run));
    if (!input.labels_file.empty()) {
      throw InputError({stream.get_name()}, "--labels is for an IDX file, and this is not one",
                       "For a table, use --label-column.");
    }
    input.is_image = may_detect && starts_as_image(magic);
    // find_inputs has already checked whether a regular file is mail.
    if (input.is_stream()) input.mail_format = detect_mail_format(stream, options_);
  }
  if (input.mail_format == InputFormat::kMbox) return make_mbox_source(std::move(run));
  if (input.mail_format) return make_message_file_source(std::move(run));
  if (input.is_image) return make_image_source(std::move(run), remaining);
  if (input.is_document) return make_document_file_source(std::move(run));
  return make_record_file_source(std::move(run));
}

void SourceChain::set_schema_from(const FileSchema& file_schema) {
  if (options_.schema) return;
  options_.schema =
      file_schema.schema ? file_schema.schema : get_default_schema(InputSchema::kText);
  options_.schema_origin = file_schema.name + " holds";
}

double SourceChain::get_fraction(int64_t file_bytes) const {
  if (total_bytes_ <= 0) return -1;
  return std::min(static_cast<double>(file_bytes) / static_cast<double>(total_bytes_), 1.0);
}

std::string SourceChain::get_name() const {
  const Input& input = inputs_.files.front();
  std::string name = input.message_count ? input.get_root() : get_display_name(input.path);
  if (inputs_.files.size() > 1 && !input.message_count)
    name += fmt::format(" and {} more", inputs_.files.size() - 1);
  // Skipped mail folders may be the reason why a corpus has too few labels.
  if (report_.document_count == 0 || report_.unfiled_messages == 0) return name;
  return fmt::format("{}, without {} (see --folder)", name,
                     quote_excerpt(report_.unlearned_folders.begin()->first));
}

void SourceChain::validate_has_documents() const {
  if (!options_.labelled || report_.document_count > 0) return;
  const auto make_error = [this](const std::string& cause, const char* hint) {
    return InputError({get_name()}, cause, hint);
  };
  if (report_.empty_files.count == std::ssize(inputs_.files)) throw make_empty_file_error(inputs_);
  if (report_.unfiled_messages > 0) {
    throw make_error("no message is in a mail folder that is used for training; some are in " +
                         quote_excerpt(report_.unlearned_folders.begin()->first),
                     "File mail into folders first, or select folders with --folder.");
  }
  if (report_.bad.count > 0) throw report_.make_first_error();
  if (report_.unlabelled.count > 0)
    throw make_error("no document has a label",
                     "Put each label's files in a directory of its name.");
  if (std::ranges::any_of(inputs_.files, [](auto& input) { return input.mail_format.has_value(); }))
    throw make_error("there are no messages", "Check the path.");
  throw make_error("there are no documents, only blank lines or a header", kEmptyInputHint);
}

void SourceChain::validate_not_empty() const {
  if (total_bytes_ >= 0 && report_.empty_files.count == std::ssize(inputs_.files))
    throw make_empty_file_error(inputs_);
}

}  // namespace nnsim
