// The options and the report that all jobs which read documents have in common.
#pragma once

#include <string>
#include <vector>

#include "common/base/progress.h"
#include "common/fasttext/compatibility.h"
#include "data/in_memory_documents.h"
#include "data/numbers/schemas.h"
#include "data/sources/source_chain.h"
#include "jobs/execution_context.h"

namespace nnsim {

struct Job {
  std::vector<std::string> inputs;
  ReadOptions read_options;
  DeviceOptions device_options;
  ProgressCallback progress = ignore_progress;

  // Returns `documents` as the only input or, if that is null, the files under `inputs`.
  Inputs find_files(const InMemoryDocuments* documents = nullptr) const;
  // `schema` is that of the model that will read the documents, if there is one yet. It must
  // outlive the result.
  SourceChain open(Inputs files, bool labelled, const InputSchema* schema = nullptr) const;
  SourceChain open(Inputs files, bool labelled, const Model& model) const;
};

struct JobReport {
  ReadReport read_report;
  std::string device;
  double seconds = 0;
  int64_t escaped_cell_count = 0;  // table cells in the output that were given an apostrophe
};

// Returns the size after decompression, or a negative number if it is unknown.
int64_t estimate_text_bytes(const Inputs& inputs);
int64_t get_tensor_bytes(const Model& model);
// The typical size of a document of the kind that the model was trained on.
int64_t estimate_document_bytes(const Model& model);
Workload estimate_inference_workload(const Model& model, int64_t input_bytes,
                                     double document_count);
Workload estimate_inference_workload(const Model& model, const Inputs& inputs);
// Returns how many GPUs can each get a chunk of text_bytes, which is negative if it is unknown.
int get_max_gpu_count(int64_t text_bytes);

}  // namespace nnsim
