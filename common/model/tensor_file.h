// The safetensors file that holds a model or a checkpoint; docs/model-file.md has the layout.
#pragma once

#include <list>
#include <memory>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "common/base/byte_sink.h"
#include "common/base/error.h"
#include "common/base/mapped_file.h"
#include "common/base/tensor.h"
#include "common/model/json_field.h"

namespace nnsim {

struct TensorFileFormat {
  const char* format;
  int version;  // the version that is written; all from 1 on are read
  const char* noun;
  const char* wrong_format_hint;
  const char* corruption_hint;
};

// The metadata's values are strings. The tensors may be on any device.
void write_tensor_file(const TensorFileFormat& format, nlohmann::json metadata,
                       std::vector<Tensor> tensors, const ByteSink& sink);
// The size that write_tensor_file would write. The tensors need not be filled.
int64_t get_tensor_file_bytes(const TensorFileFormat& format, nlohmann::json metadata,
                              std::vector<Tensor> tensors);

// A file's bytes, aligned to kPaddingBytes, with their owner.
struct FileBytes {
  static FileBytes map(const std::string& path);
  static FileBytes read(const std::string& path);
  static FileBytes copy(std::string name, std::span<const std::byte> bytes);

  std::string name;  // for error messages
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  const MappedFile* mapping = nullptr;  // the owner, if it is one
};

// Returns the metadata of a safetensors file, whose tensors may be corrupt, or else null.
nlohmann::json peek_metadata(std::span<const std::byte> file);

class TensorFile {
 public:
  // Validates the format, the version and the checksum.
  TensorFile(const TensorFileFormat& format, FileBytes file);

  int get_version() const { return version_; }
  uint64_t get_checksum() const { return checksum_; }
  const FileBytes& get_file() const { return file_; }

  // A value of the metadata, parsed as JSON. Throws CorruptFieldError.
  JsonField get_field(const std::string& key) const;
  // Returns read(), and turns its CorruptFieldError into an InputError that names the file.
  auto read_checked(const auto& read) const {
    try {
      return read();
    } catch (const CorruptFieldError& error) {
      throw make_corruption_error(error.what());
    }
  }
  // Checks that the file holds exactly these tensors, and calls (buffer.*load)(bytes) for each.
  void read_tensors(std::vector<Tensor> tensors,
                    void (Buffer::*load)(std::span<const std::byte>)) const;

 private:
  void read_header();
  InputError make_corruption_error(const std::string& cause) const;

  const TensorFileFormat& format_;
  FileBytes file_;
  nlohmann::json metadata_;
  nlohmann::json entries_;
  mutable std::list<nlohmann::json> parsed_fields_;
  int version_ = 0;
  uint64_t checksum_ = 0;
};

}  // namespace nnsim
