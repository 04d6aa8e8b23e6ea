#pragma once

#include <memory>
#include <span>
#include <string>

#include "common/backend/feature_extractor.h"
#include "common/backend/op.h"

namespace nnsim {

class Scanner;
struct PatternTableView;

struct DeviceInfo {
  std::string name;
  int64_t text_batch_bytes;   // the preferred amount of text in one call
  int64_t activation_floats;  // the preferred number of activations in one forward pass
};

// One compute device, and on a GPU one stream. Every pointer in a call refers to device memory
// unless its name says host. Calls take effect in order but may return early; a download waits for
// them. One thread at a time may use a Backend.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& get_device_info() const = 0;
  virtual Memory& get_device_memory() = 0;
  // Host memory from which uploads are fastest.
  virtual Memory& get_pinned_memory() { return get_host_memory(); }
  virtual void synchronize() {}

  // Runs the ops in order. A backend may fuse adjacent ops.
  virtual void execute(std::span<const Op> ops) = 0;
  void execute(const Op& op) { execute({&op, 1}); }
  // Lets matrix products round their operands to BF16, if the device has tensor cores for it.
  virtual void set_bf16_enabled(bool /*is_enabled*/) {}

  // Batch i is the rows from host_bounds[i] up to host_bounds[i + 1]. Returns null if the backend
  // needs no index.
  virtual std::unique_ptr<BatchIndex> create_batch_index(RowsView /*rows*/,
                                                         int64_t /*feature_count*/,
                                                         std::span<const int64_t> /*host_bounds*/) {
    return nullptr;
  }
  virtual FeatureExtractor& get_feature_extractor() = 0;
  // The backend and the arrays of `patterns` must outlive the scanner.
  virtual std::unique_ptr<Scanner> create_scanner(const PatternTableView& patterns) = 0;
};

}  // namespace nnsim
