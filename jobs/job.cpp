#include "jobs/job.h"

#include <algorithm>
#include <ranges>

#include "data/imap/imap_store.h"

namespace nnsim {
namespace {

int64_t estimate_file_bytes(const Input& file) {
  constexpr int64_t kTypicalCompressionRatio = 4;
  return file.size_bytes *
         (FileName(file.path).compression == Compression::kNone ? 1 : kTypicalCompressionRatio);
}

}  // namespace

Inputs Job::find_files(const InMemoryDocuments* documents) const {
  if (documents != nullptr) return documents->to_inputs();
  Inputs files;
  for (const auto group : inputs | std::views::chunk_by([](auto& a, auto& b) {
                            return !is_imap_url(a) && !is_imap_url(b);
                          })) {
    Inputs found = is_imap_url(group.front())
                       ? ImapStore(ImapAccount::parse(group.front()), read_options.imap, progress)
                             .download_folders(read_options)
                       : find_inputs(group, read_options);
    files.files.append_range(found.files | std::views::as_rvalue);
    files.ignored_files.append_range(found.ignored_files);
  }
  if (!files.files.empty()) files.files.front().labels_file = read_options.labels_file;
  return files;
}

SourceChain Job::open(Inputs files, bool labelled, const InputSchema* schema) const {
  Job job = *this;
  ReadOptions& options = job.read_options;
  options.labelled = labelled;
  if (schema != nullptr) options.schema = std::make_shared<InputSchema>(*schema);
  // The files were found before the schema was known. To a text model, images are only bad records.
  if (expects_kind(options, InputSchema::kText) &&
      std::ranges::any_of(files.files, &Input::is_image))
    files = job.find_files();
  return {std::move(files), std::move(options)};
}

SourceChain Job::open(Inputs files, bool labelled, const Model& model) const {
  Job job = *this;
  job.read_options.whole_lines |= reads_whole_lines(model) && !labelled;
  return job.open(std::move(files), labelled, &model.get_schema());
}

int64_t estimate_text_bytes(const Inputs& inputs) {
  if (inputs.get_size_bytes() < 0) return -1;
  int64_t text_bytes = 0;
  for (const Input& file : inputs.files) text_bytes += estimate_file_bytes(file);
  return text_bytes;
}

int64_t get_tensor_bytes(const Model& model) {
  int64_t size_bytes = 0;
  for (const Tensor& tensor : model.get_tensors())
    size_bytes += std::ssize(tensor.buffer->get_bytes());
  return size_bytes;
}

int get_max_gpu_count(int64_t text_bytes) {
  constexpr int64_t kMinBytesPerGpu = 128 << 10;
  return text_bytes < 0
             ? INT32_MAX
             : static_cast<int>(std::min<int64_t>(text_bytes / kMinBytesPerGpu + 1, INT32_MAX));
}

Workload estimate_inference_workload(const Model& model, int64_t input_bytes,
                                     double document_count) {
  constexpr double kCharNgramCost = 4.5;  // measured on reddit_128 against 20news
  const InputSchema& schema = model.get_schema();
  // The first layer's work on sparse rows is counted as part of their text.
  Workload workload{.input_bytes = schema.is_dense() ? 0 : input_bytes,
                    .row_bytes = schema.is_dense()
                                     ? static_cast<int64_t>(document_count) * schema.get_row_bytes()
                                     : 0,
                    .model_bytes = get_tensor_bytes(model),
                    .text_cost = model.encoder->config.use_char_ngrams ? kCharNgramCost : 1};
  for (const Module* module : model.get_modules())
    workload.flops += module->estimate_cost(Pass::kForward, document_count, 0).flops;
  return workload;
}

int64_t estimate_document_bytes(const Model& model) {
  if (model.get_schema().is_dense()) return model.get_schema().get_row_bytes();
  return model.encoder->config.use_char_ngrams ? 100 : 1000;
}

Workload estimate_inference_workload(const Model& model, const Inputs& inputs) {
  if (inputs.get_size_bytes() < 0) return {};
  double document_count = 0;
  for (const Input& file : inputs.files)
    document_count += file.is_document ? 1
                                       : static_cast<double>(estimate_file_bytes(file)) /
                                             static_cast<double>(estimate_document_bytes(model));
  return estimate_inference_workload(model, estimate_text_bytes(inputs), document_count);
}

}  // namespace nnsim
