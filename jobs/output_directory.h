// The outputs of a batch job, one for each input. Each output has a manifest that records what it
// was computed from, so that a later run can keep it and no other job replaces it by accident.
#pragma once

#include <string>
#include <vector>

#include "jobs/simulate.h"

namespace nnsim {

// True if `output` is an existing directory, or ends in a slash.
bool is_directory_path(const std::string& output);

class OutputDirectory {
 public:
  // Creates the directories. Throws InputError first if two outputs would have the same name, if
  // one would replace an input, or, unless job.overwrite, if the directory has another job's
  // results.
  OutputDirectory(const SimulateJob& job, const Inputs& inputs, uint64_t model_checksum);

  std::string get_output_path(size_t input) const;
  Compression get_compression(size_t input) const { return outputs_[input].compression; }
  // True if the output is unchanged, and was computed by this version from the same model, flags
  // and input bytes.
  bool is_finished(size_t input) const;
  // A manifest has its output's checksum, so it can be written before the output is published. A
  // published output then always has one.
  void write_manifest(size_t input, uint64_t input_checksum, uint64_t output_checksum) const;

 private:
  struct Output {
    std::string name;  // relative to the directory
    Compression compression;
    std::string input_path;  // canonical
    uint64_t root_hash;      // of the canonical directory that the input's relative path starts at
  };

  std::string get_manifest_path(const std::string& output_name) const;
  uint64_t hash_settings(size_t input, std::string_view version) const;
  void validate_ownership() const;

  const SimulateJob& job_;
  const Inputs& inputs_;
  uint64_t model_checksum_;
  std::vector<Output> outputs_;
};

}  // namespace nnsim
