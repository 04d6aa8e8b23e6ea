#pragma once

#include "common/training/dataset.h"

namespace nnsim {

std::unique_ptr<DatasetBuilder> create_text_dataset_builder(const PendingBackend& backend,
                                                            ThreadPool& pool,
                                                            const TrainingOptions& options,
                                                            int worker_count);

}  // namespace nnsim
