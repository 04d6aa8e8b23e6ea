// Expands the paths of a command line into a list of input files.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/checksum.h"
#include "data/bytes/codec.h"
#include "data/read_options.h"

namespace nnsim {

constexpr std::string_view kJournalName = "nnsim-journal";

struct InMemoryDocuments;

struct Input {
  std::string path;
  std::string relative_path;  // from the directory argument, or the name of a file argument
  int64_t size_bytes;         // -1 for a pipe
  bool is_document = false;   // true if a whole file is one document
  std::string label = {};     // a document's top directory, or a message's mail folder
  std::optional<InputFormat> mail_format =
      {};                                     // kMail or kMbox; unknown for a pipe until it is read
  std::optional<int64_t> message_count = {};  // set if `path` is a directory of message files
  bool is_image = false;
  std::string labels_file = {};   // the value of --labels, for an IDX file
  bool is_system_folder = false;  // true if the account's other mail folders imply that

  Checksum* checksum = nullptr;  // if set, receives the file's bytes as they are read
  const InMemoryDocuments* documents = nullptr;  // if set, these are read in place of a file

  // True if the input can be read only once.
  bool is_stream() const { return size_bytes < 0 || path == "-"; }
  // Returns the directory argument under which the input was found.
  std::string get_root() const { return path.substr(0, path.size() - relative_path.size()); }
};

struct Inputs {
  std::vector<Input> files;
  std::vector<std::string> ignored_files;  // files in input directories that are not data

  std::vector<std::string> get_paths() const;
  // Returns the input paths and `other`, such as the model: the files that no output may replace.
  std::vector<std::string> get_paths_with(const std::string& other) const;
  // Returns -1 if an input is a pipe.
  int64_t get_size_bytes() const;
};

// A directory expands to its files at any depth, sorted by path. docs/inputs.md has the rules.
Inputs find_inputs(std::span<const std::string> paths, const ReadOptions& options);

// True for hidden files, models, journals, and the metadata files of desktops, Spark and Hadoop.
bool is_ignored_file(std::string_view name);

// True if `bytes` are the start of a model or a compiled lexicon.
bool starts_as_tensor_file(std::string_view bytes);

// The compression and format that a file name implies.
struct FileName {
  explicit FileName(const std::string& path);

  std::string stem;  // the path without the extensions of its compression and format
  std::string extension;
  Compression compression = Compression::kNone;
  std::optional<InputFormat> format;
};

}  // namespace nnsim
