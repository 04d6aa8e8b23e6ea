// The CPU as the rest of the program sees it.
#pragma once

#include <memory>
#include <string>

#include "common/backend/backend.h"
#include "common/base/thread_pool.h"

namespace nnsim::cpu {

// The pool must outlive the backend.
std::unique_ptr<Backend> create_backend(ThreadPool& pool);

std::string get_processor_name();
// The widest vector instructions that both this processor and the kernels have.
std::string get_simd_target_name();

}  // namespace nnsim::cpu
