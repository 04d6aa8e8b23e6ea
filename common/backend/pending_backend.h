// A backend that another thread may still be starting.
#pragma once

#include <future>

#include "common/backend/backend.h"

namespace nnsim {

class PendingBackend {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  PendingBackend(Backend& backend) : backend_(&backend) {}
  explicit PendingBackend(std::shared_future<Backend*> future) : future_(std::move(future)) {}

  bool is_ready() const {
    return backend_ != nullptr ||
           future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  // Waits for the backend, and rethrows the error of its start.
  Backend& get() const { return backend_ != nullptr ? *backend_ : *future_.get(); }

 private:
  Backend* backend_ = nullptr;
  std::shared_future<Backend*> future_;
};

}  // namespace nnsim
