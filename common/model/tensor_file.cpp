#include "common/model/tensor_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "common/base/checksum.h"

namespace nnsim {
namespace {

using nlohmann::json;

constexpr int64_t kWordBytes = 8;  // the size of the header length and of the checksum

int64_t get_element_bytes(std::string_view dtype) {
  return dtype == "U64" ? 8 : dtype.ends_with("32") ? 4 : dtype == "F16" ? 2 : 1;
}

int64_t get_size_bytes(const Tensor& tensor) {
  int64_t size = get_element_bytes(tensor.dtype);
  for (const int64_t extent : tensor.shape) size *= extent;
  return size;
}

int64_t get_size_bytes(const std::vector<Tensor>& tensors) {
  int64_t size = 0;
  for (const Tensor& tensor : tensors) size += get_size_bytes(tensor);
  return size;
}

// The format allows no padding between tensors. Each is nevertheless aligned if those with rows of
// a multiple of 64 bytes come first, and the others follow in descending order of element size.
void sort_into_file_order(std::vector<Tensor>& tensors) {
  std::ranges::stable_sort(tensors, std::greater(), [](const Tensor& tensor) {
    const int64_t row_bytes = tensor.shape.back() * get_element_bytes(tensor.dtype);
    const bool is_padded = tensor.shape.size() > 1 || tensor.name.ends_with("bias");
    return is_padded ? std::min(row_bytes & -row_bytes, kPaddingBytes)
                     : get_element_bytes(tensor.dtype);
  });
}

json make_tensor_entries(const std::vector<Tensor>& tensors) {
  json entries;
  int64_t offset = 0;
  const auto add = [&](const Tensor& tensor) {
    const int64_t end = offset + get_size_bytes(tensor);
    entries[tensor.name] = {
        {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  };
  std::ranges::for_each(tensors, add);
  add({"checksum", "U8", {kWordBytes}, nullptr});
  return entries;
}

// Also sorts the tensors into file order.
std::string make_header(const TensorFileFormat& format, json metadata,
                        std::vector<Tensor>& tensors) {
  sort_into_file_order(tensors);
  metadata["format"] = format.format;
  metadata["version"] = std::to_string(format.version);
  json header = make_tensor_entries(tensors);
  header["__metadata__"] = std::move(metadata);
  std::string text = header.dump();
  text.resize(ceil_div(std::ssize(text) + kWordBytes, kPaddingBytes) * kPaddingBytes - kWordBytes,
              ' ');
  return text;
}

uint64_t load_word(std::span<const std::byte> bytes, size_t offset) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data() + offset, kWordBytes);
  return word;
}

}  // namespace

void write_tensor_file(const TensorFileFormat& format, json metadata, std::vector<Tensor> tensors,
                       const ByteSink& sink) {
  const std::string header = make_header(format, std::move(metadata), tensors);
  Checksum checksum;
  std::vector<std::byte> downloaded;
  size_t written_bytes = 0;
  const auto write = [&](std::span<const std::byte> bytes, Memory& memory) {
    // Chunks aligned to huge pages let the kernel cache and map the file in huge pages.
    constexpr size_t kHugePageBytes = 2 << 20;
    const bool is_on_host = &memory == &get_host_memory();
    while (!bytes.empty()) {
      auto chunk =
          bytes.first(std::min(kHugePageBytes - written_bytes % kHugePageBytes, bytes.size()));
      bytes = bytes.subspan(chunk.size());
      written_bytes += chunk.size();
      if (!is_on_host) {
        downloaded.resize(chunk.size());
        memory.download(downloaded.data(), chunk.data(), std::ssize(chunk));
        chunk = downloaded;
      }
      checksum.add(chunk);
      sink(chunk);
    }
  };
  const auto write_word = [&](uint64_t word) {
    write(std::as_bytes(std::span(&word, 1)), get_host_memory());
  };
  write_word(header.size());
  write(std::as_bytes(std::span(header)), get_host_memory());
  for (const Tensor& tensor : tensors)
    write(tensor.buffer->get_bytes(), tensor.buffer->get_memory());
  write_word(checksum.get_digest());
}

int64_t get_tensor_file_bytes(const TensorFileFormat& format, json metadata,
                              std::vector<Tensor> tensors) {
  return std::ssize(make_header(format, std::move(metadata), tensors)) + get_size_bytes(tensors) +
         2 * kWordBytes;
}

FileBytes FileBytes::map(const std::string& path) {
  const auto file = std::make_shared<MappedFile>(path);
  return {path, file->get_bytes(), file, file.get()};
}

FileBytes FileBytes::read(const std::string& path) {
  return copy(path, MappedFile(path).get_bytes());
}

FileBytes FileBytes::copy(std::string name, std::span<const std::byte> bytes) {
  const auto array = std::make_shared<Array<std::byte>>(get_host_memory(), bytes);
  return {std::move(name), array->get_bytes(), array};
}

json peek_metadata(std::span<const std::byte> file) {
  if (file.size() <= kWordBytes || load_word(file, 0) > file.size() - kWordBytes) return {};
  const char* text = reinterpret_cast<const char*>(file.data()) + kWordBytes;
  json header = json::parse(text, text + load_word(file, 0), nullptr, false);
  return header.is_object() ? std::move(header["__metadata__"]) : json();
}

TensorFile::TensorFile(const TensorFileFormat& format, FileBytes file_bytes)
    : format_(format), file_(std::move(file_bytes)) {
  read_header();
  const std::span<const std::byte> file = file_.bytes;
  checksum_ = load_word(file, file.size() - kWordBytes);
  if (compute_checksum(file.first(file.size() - kWordBytes)) != checksum_)
    throw make_corruption_error("its checksum is wrong, so it was truncated or modified");
}

InputError TensorFile::make_corruption_error(const std::string& cause) const {
  return {{file_.name},
          fmt::format("the {} is corrupt: {}", format_.noun, cause),
          format_.corruption_hint};
}

void TensorFile::read_header() {
  const auto make_format_error = [&] {
    return InputError({file_.name}, fmt::format("this is not an nnsim {}", format_.noun),
                      format_.wrong_format_hint);
  };
  const std::span<const std::byte> file = file_.bytes;
  if (file.size() <= kWordBytes || file[kWordBytes] != std::byte{'{'}) throw make_format_error();
  const uint64_t size = load_word(file, 0);
  if (size >> 32 != 0) throw make_format_error();
  if (size + 2 * kWordBytes > file.size()) throw make_corruption_error("it ends inside its header");
  const char* text = reinterpret_cast<const char*>(file.data()) + kWordBytes;
  entries_ = json::parse(text, text + size, nullptr, false);
  if (!entries_.is_object()) throw make_corruption_error("its header is not JSON");
  metadata_ = std::move(entries_["__metadata__"]);
  entries_.erase("__metadata__");
  if (!metadata_.is_object() || metadata_["format"] != format_.format) throw make_format_error();
  const json& version = metadata_["version"];
  if (!version.is_string()) throw make_corruption_error("it has no format version");
  for (version_ = format_.version; version_ > 0; --version_) {
    if (version == std::to_string(version_)) return;
  }
  throw InputError(
      {file_.name},
      fmt::format("the {} has format version {}, and this nnsim reads up to version {}",
                  format_.noun, version.get<std::string>(), format_.version),
      "Use a newer nnsim.");
}

JsonField TensorFile::get_field(const std::string& key) const {
  const JsonField text = JsonField(metadata_, "the metadata")[key];
  const json& value =
      parsed_fields_.emplace_back(json::parse(text.get<std::string>(), nullptr, false));
  text.require(!value.is_discarded(), "JSON");
  return {value, key};
}

// The settings determine the layout, so the file's list of tensors is only compared with it.
void TensorFile::read_tensors(std::vector<Tensor> tensors,
                              void (Buffer::*load)(std::span<const std::byte>)) const {
  sort_into_file_order(tensors);
  const std::span<const std::byte> file = file_.bytes;
  size_t offset = kWordBytes + load_word(file, 0);
  if (offset % kPaddingBytes != 0 || offset + get_size_bytes(tensors) + kWordBytes != file.size() ||
      entries_ != make_tensor_entries(tensors)) {
    throw make_corruption_error("its tensors do not match its settings");
  }
  for (const Tensor& tensor : tensors) {
    (tensor.buffer->*load)(file.subspan(offset, get_size_bytes(tensor)));
    offset += get_size_bytes(tensor);
  }
}

}  // namespace nnsim
