#include "jobs/model_output.h"

#include <filesystem>

#include "common/fasttext/fasttext_file.h"
#include "common/model/model_file.h"
#include "data/bytes/output_file.h"
#include "data/strings.h"

namespace nnsim {
namespace {

bool holds_data(const std::string& path) {
  return !is_stream_path(path) && std::filesystem::exists(path) && !std::filesystem::is_empty(path);
}

// Returns one setting of the model at `path`, or null. The tensors may be corrupt.
nlohmann::json peek_setting(const std::string& path, const char* key) {
  if (!holds_data(path) || !std::filesystem::is_regular_file(path)) return {};
  nlohmann::json metadata = peek_metadata(FileBytes::map(path).bytes);
  if (!metadata.is_object() || !metadata["settings"].is_string()) return {};
  auto settings = nlohmann::json::parse(metadata["settings"].get<std::string>(), nullptr, false);
  return settings.is_object() ? settings[key] : nlohmann::json();
}

}  // namespace

bool may_replace_tensor_file(const std::string& path, std::string_view format) {
  if (!holds_data(path)) return true;
  nlohmann::json metadata = peek_metadata(FileBytes::map(path).bytes);
  return metadata.is_object() && metadata["format"] == format;
}

void validate_model_output(const std::string& path) {
  if (may_replace_tensor_file(path, "nnsim") || is_fasttext_file(FileBytes::map(path))) return;
  throw InputError({path}, "the file exists and is not a model, so it is not replaced",
                   "Delete it, or specify another output.");
}

void validate_default_model_output(const std::string& path, const std::string& source) {
  validate_model_output(path);
  const nlohmann::json setting = peek_setting(path, "source");
  if (!setting.is_string() || setting == get_source_name(source)) return;
  const std::string recorded = setting;
  throw InputError({path},
                   recorded.empty()
                       ? "this model was given its name explicitly, so it may be of another corpus"
                       : "this is the model of " + quote_excerpt(recorded),
                   "Specify another output with -o, or this one to replace it.");
}

std::optional<FolderChoices> read_folder_choices(const std::string& path) {
  if (peek_setting(path, "folder_choices").is_null()) return {};
  return read_model(FileBytes::map(path)).folder_choices;
}

std::string get_source_name(const std::string& path) {
  std::filesystem::path normal = std::filesystem::absolute(path).lexically_normal();
  return make_printable(
      (normal.has_filename() ? normal : normal.parent_path()).filename().string());
}

}  // namespace nnsim
