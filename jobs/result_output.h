#pragma once

#include "jobs/pipeline/result_sink.h"
#include "jobs/simulate.h"
#include "jobs/stream_offload.h"

namespace nnsim {

// One output file of `simulate`. classify() may run concurrently.
class ResultOutput {
 public:
  ResultOutput(const ResultOptions& options, const Model& model, const std::string& path,
               std::span<const std::string> input_paths, Compression compression)
      : sink_(path, input_paths, compression),
        writer_(options, model.labels, model.calibration.multi_label) {}

  // `offload` requires work.first_document.
  void classify(InferenceWorker& worker, ChunkWork& work, StreamOffload* offload = nullptr) {
    const Documents& documents = work.chunk.documents;
    ResultText results{work.first_document};
    const auto append = [&](int64_t begin, int64_t end, const auto& rankings) {
      writer_.append(work.chunk, begin, end, rankings, results);
      sink_.submit_if_large(work, results);
    };
    const int64_t split =
        offload == nullptr
            ? documents.size()
            : std::clamp<int64_t>(offload->get_cpu_document_count() - *work.first_document, 0,
                                  documents.size());
    if (split > 0) rank_labels(worker.predictor, documents, writer_, append, 0, split);
    if (offload != nullptr && split < documents.size())
      offload->run(worker, [&](Predictor& predictor) {
        rank_labels(predictor, documents, writer_, append, split);
      });
    sink_.submit(work, results);
  }

  // Adds the counts to `report`, and returns the file to commit. `file_schemas` are the inputs'.
  OutputFile& finish(int64_t document_count, std::span<const FileSchema> file_schemas,
                     SimulateReport& report) {
    // A table without rows still has its header.
    if (document_count == 0 && !file_schemas.empty()) {
      ResultText header;
      writer_.append_header(file_schemas.front(), header);
      sink_.get_file().write(header.text);
    }
    report.written += sink_.get_result_count();
    report.escaped_cell_count += sink_.get_escaped_cell_count();
    return sink_.get_file();
  }

 private:
  ResultSink sink_;
  ResultWriter writer_;
};

}  // namespace nnsim
