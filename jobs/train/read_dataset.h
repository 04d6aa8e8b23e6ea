#pragma once

#include "common/training/dataset.h"
#include "jobs/pipeline/pipeline.h"
#include "jobs/pipeline/worker_backends.h"

namespace nnsim {

// Reads labelled documents on the chunk pipeline into a Dataset in the memory of `backend`, which
// is one of the context's. The workers use the CPU.
Dataset read_dataset(ExecutionContext& context, const PendingBackend& backend, SourceChain& sources,
                     const TrainingOptions& options, const ProgressCallback& progress,
                     PipelineTimes* times = nullptr);

}  // namespace nnsim
