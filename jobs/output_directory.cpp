#include "jobs/output_directory.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <utility>

#include "common/base/checksum.h"
#include "data/bytes/output_file.h"
#include "data/strings.h"
#include "jobs/version.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifestDirectory = ".nnsim-receipts";
constexpr const char* kManifestExtension = ".receipt";

// One line of hexadecimal fields, in this order, and then the input's path for messages.
struct Manifest {
  uint64_t settings_hash = 0;
  uint64_t input_checksum = 0;
  uint64_t output_checksum = 0;
  // The manifests of version 0.4.0 end here.
  bool has_origin = false;
  uint64_t model_checksum = 0;
  uint64_t root_hash = 0;
  uint64_t path_hash = 0;
  std::string input_path;
};

std::optional<Manifest> read_manifest(const std::string& path) {
  Manifest manifest;
  std::ifstream file(path);
  if (!(file >> std::hex >> manifest.settings_hash >> manifest.input_checksum >>
        manifest.output_checksum))
    return {};
  file >> manifest.model_checksum >> manifest.root_hash >> manifest.path_hash >> std::ws;
  manifest.has_origin = static_cast<bool>(std::getline(file, manifest.input_path));
  return manifest;
}

uint64_t hash_string(std::string_view text) {
  return compute_checksum(std::as_bytes(std::span(text)));
}

uint64_t compute_file_checksum(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> buffer(128 << 10);
  Checksum checksum;
  while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0)
    checksum.add(std::as_bytes(std::span(buffer).first(file.gcount())));
  if (!file.eof()) throw_errno(path, "read", "Check the path and its permissions.");
  return checksum.get_digest();
}

// The name does not have the extension of the compression.
std::string get_output_name(const Input& input, const ResultOptions& results) {
  constexpr std::string_view kExtensions[] = {".tsv", ".jsonl", ".txt", ".csv"};
  if (input.is_stream() || input.is_document) {
    throw InputError({get_display_name(input.path)},
                     "only a file of records can have an output of its own in a directory",
                     "Specify one output file with -o.");
  }
  const FileName name(input.relative_path);
  // An unknown extension is kept, because shards called part.0 and part.1 differ only in it.
  const bool is_known = name.format || name.extension == ".txt";
  std::string output = name.stem + (results.writes_records() || !is_known ? name.extension : "");
  if (!results.writes_records()) output += kExtensions[std::to_underlying(results.format)];
  return output;
}

}  // namespace

bool is_directory_path(const std::string& output) {
  std::error_code ignored;
  return output.ends_with('/') || (output != "-" && fs::is_directory(output, ignored));
}

OutputDirectory::OutputDirectory(const SimulateJob& job, const Inputs& inputs,
                                 uint64_t model_checksum) try
    : job_(job), inputs_(inputs), model_checksum_(model_checksum) {
  std::map<std::string, const Input*> inputs_by_name;
  std::set<fs::path> read_paths = {fs::canonical(job.model)};
  for (const Input& input : inputs.files) {
    std::string name = get_output_name(input, job.results);
    const Compression compression = detect_file_compression(input.path);
    const auto [other, is_new] = inputs_by_name.emplace(name += get_extension(compression), &input);
    if (!is_new) {
      throw InputError({input.path},
                       "its output would have the same name as that of " + other->second->path,
                       "Rename one, or pass the directory that contains both.");
    }
    outputs_.push_back({name, compression, fs::canonical(input.path),
                        hash_string(fs::canonical(fs::path(input.get_root()) / ".").native())});
    read_paths.insert(outputs_.back().input_path);
  }

  // An output among the inputs would replace one, or be classified by the next run.
  const fs::path directory = fs::weakly_canonical(fs::absolute(job.output));
  for (const std::string& input : job.inputs) {
    if (fs::is_directory(input) &&
        *directory.lexically_relative(fs::canonical(input)).begin() != "..")
      throw InputError({job.output}, "the output directory is within the input " + input,
                       "Specify another with -o.");
  }
  for (const Output& output : outputs_) {
    if (read_paths.contains(fs::weakly_canonical(directory / output.name)))
      throw InputError({directory / output.name}, "the output is also an input",
                       "Specify another directory with -o.");
  }
  if (!job.overwrite) validate_ownership();
  for (size_t input = 0; input < outputs_.size(); ++input) {
    fs::create_directories(fs::path(get_output_path(input)).parent_path());
    fs::create_directories(fs::path(get_manifest_path(outputs_[input].name)).parent_path());
  }
} catch (const fs::filesystem_error& error) {
  throw InputError({error.path1()}, "cannot create: " + error.code().message(),
                   "Specify a writable directory with -o.");
}

// An existing output belongs to this job if it has the same model, and its input is the one that
// would replace it or, if none would, lies under one of this job's input directories.
void OutputDirectory::validate_ownership() const {
  const auto throw_conflict = [this](const std::string& name, const std::string& cause) {
    throw InputError(
        {fs::path(job_.output) / name}, cause,
        "Specify another directory with -o, or pass --overwrite to write into this one.");
  };
  // A manifest of version 0.4.0 shows the model only as part of the hash of all settings.
  std::map<std::string, uint64_t> legacy_hashes_by_extension;
  for (size_t input = 0; input < outputs_.size(); ++input) {
    const std::string extension = FileName(inputs_.files[input].path).extension;
    if (!legacy_hashes_by_extension.contains(extension))
      legacy_hashes_by_extension[extension] = hash_settings(input, "0.4.0");
  }
  const auto validate_model = [&](const std::string& name, const Manifest& manifest) {
    if (manifest.has_origin && manifest.model_checksum != model_checksum_)
      throw_conflict(name, "this file has the results of another model");
    if (!manifest.has_origin &&
        !std::ranges::contains(legacy_hashes_by_extension | std::views::values,
                               manifest.settings_hash))
      throw_conflict(name, "nnsim 0.4.0 wrote this file with another model or other flags");
  };
  const auto describe_other_input = [](const Manifest& manifest) {
    return "this file has the results of another input" +
           (manifest.has_origin ? ", " + manifest.input_path : "");
  };

  std::set<std::string> names;
  std::set<uint64_t> root_hashes;
  for (size_t input = 0; input < outputs_.size(); ++input) {
    const Output& output = outputs_[input];
    names.insert(output.name);
    root_hashes.insert(output.root_hash);
    if (!fs::is_regular_file(get_output_path(input))) continue;
    const std::optional<Manifest> manifest = read_manifest(get_manifest_path(output.name));
    if (!manifest)
      throw_conflict(output.name,
                     "this file exists, and has no manifest to show that it is this job's output");
    validate_model(output.name, *manifest);
    if (manifest->path_hash == hash_string(output.input_path)) continue;
    // An input with the same bytes has only been moved.
    if (manifest->input_checksum != compute_file_checksum(output.input_path))
      throw_conflict(output.name, describe_other_input(*manifest));
    root_hashes.insert(manifest->root_hash);
  }

  const fs::path manifests = fs::path(job_.output) / kManifestDirectory;
  if (!fs::is_directory(manifests)) return;
  std::set<std::string> other_names;
  for (const fs::path& path : fs::recursive_directory_iterator(manifests)) {
    const std::string name = path.lexically_relative(manifests).replace_extension();
    if (path.extension() == kManifestExtension && !names.contains(name) &&
        fs::exists(fs::path(job_.output) / name))
      other_names.insert(name);
  }
  for (const std::string& name : other_names) {
    const std::optional<Manifest> manifest = read_manifest(get_manifest_path(name));
    if (!manifest) continue;
    validate_model(name, *manifest);
    if (manifest->has_origin && !root_hashes.contains(manifest->root_hash))
      throw_conflict(name, describe_other_input(*manifest));
  }
}

std::string OutputDirectory::get_output_path(size_t input) const {
  return fs::path(job_.output) / outputs_[input].name;
}

std::string OutputDirectory::get_manifest_path(const std::string& output_name) const {
  return fs::path(job_.output) / kManifestDirectory / (output_name + kManifestExtension);
}

// Covers everything but the input's bytes that determines an output.
uint64_t OutputDirectory::hash_settings(size_t input, std::string_view version) const {
  const ReadOptions& read = job_.read_options;
  const ResultOptions& results = job_.results;
  nlohmann::json settings = {version,
                             model_checksum_,
                             read.format ? static_cast<int>(*read.format) : -1,
                             read.encoding,
                             read.separator.value_or(0),
                             read.quoting.value_or(Quoting::kEither),
                             read.text_columns,
                             read.label_column,
                             read.id_column,
                             read.skipped_columns,
                             read.header,
                             read.label_prefix,
                             read.skip_bad,
                             results.format,
                             results.k.value_or(results.threshold > 0 ? 0 : 1),
                             results.threshold,
                             results.annotate,
                             results.keep.has_value(),
                             results.keep.value_or("")};
  if (job_.ranking_mode != RankingMode::kAuto) settings.push_back(job_.ranking_mode);
  if (!results.escapes_formulas) settings.push_back("no-formula-escape");
  // The extension takes part in format detection.
  return hash_string(settings.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) +
                     FileName(inputs_.files[input].path).extension);
}

bool OutputDirectory::is_finished(size_t input) const {
  const std::optional<Manifest> manifest = read_manifest(get_manifest_path(outputs_[input].name));
  return manifest && manifest->has_origin &&
         manifest->settings_hash == hash_settings(input, kVersion) &&
         fs::is_regular_file(get_output_path(input)) &&
         manifest->output_checksum == compute_file_checksum(get_output_path(input)) &&
         manifest->input_checksum == compute_file_checksum(inputs_.files[input].path);
}

void OutputDirectory::write_manifest(size_t input, uint64_t input_checksum,
                                     uint64_t output_checksum) const {
  const Output& output = outputs_[input];
  OutputFile file(get_manifest_path(output.name), std::array{inputs_.files[input].path});
  file.write(fmt::format("{:016x} {:016x} {:016x} {:016x} {:016x} {:016x} {}\n",
                         hash_settings(input, kVersion), input_checksum, output_checksum,
                         model_checksum_, output.root_hash, hash_string(output.input_path),
                         make_printable(output.input_path)));
  file.commit();
}

}  // namespace nnsim
