#include "common/model/model_file.h"

#include "common/base/checksum.h"
#include "common/model/metadata.h"

namespace nnsim {
namespace {

constexpr TensorFileFormat kModelFormat{
    "nnsim", kModelFormatVersion, "model",
    "The model comes first, as in: nnsim simulate corpus.nnsim new.txt. "
    "Make one with: nnsim train corpus.txt.",
    "Copy it again from its source, or retrain it."};

}  // namespace

void write_model(const Model& model, const ByteSink& sink) {
  write_tensor_file(kModelFormat, write_metadata(model), model.get_tensors(), sink);
  model.validate_file();
}

int64_t get_model_file_bytes(const Model& model) {
  return get_tensor_file_bytes(kModelFormat, write_metadata(model), model.get_tensors());
}

int64_t get_max_model_bytes(const Model& model) {
  constexpr int64_t kOperatingPointBytes = 40;
  constexpr int64_t kReservedBytes = 512;  // for the digits of the calibration and the offsets
  return get_model_file_bytes(model) + kReservedBytes +
         kOperatingPointBytes * (1 + Validation::kPrecisionSteps + Validation::kCoverageSteps);
}

uint64_t get_model_checksum(const Model& model) {
  if (model.checksum != 0) return model.checksum;
  Checksum checksum;
  write_model(model, [&](std::span<const std::byte> bytes) { checksum.add(bytes); });
  return checksum.get_digest();
}

Model read_model(FileBytes file_bytes) {
  const TensorFile file(kModelFormat, std::move(file_bytes));
  return file.read_checked([&] {
    Model model = read_metadata(file);
    file.read_tensors(model.get_tensors(), &Buffer::mirror);
    model.storage = file.get_file().owner;
    model.mapping = file.get_file().mapping;
    model.encoder->finish_loading();
    model.head->validate_tensors();
    return model;
  });
}

}  // namespace nnsim
