#pragma once

#include "common/inference/device_model.h"

namespace nnsim {

// Classifies batches of documents on one backend. It owns all mutable state of inference, which
// does not grow with the number of batches.
class Predictor {
 public:
  Predictor(Backend& backend, ThreadPool& pool, const DeviceModel& model,
            RankingMode mode = RankingMode::kExact);

  Backend& get_backend() const { return workspace_.get_backend(); }
  ThreadPool& get_pool() const { return pool_; }
  const Model& get_model() const { return *model_; }
  RankingMode get_ranking_mode() const { return mode_; }
  void set_ranking_mode(RankingMode mode);

  // Returns a row for each document, on the device until the next call.
  RowsView encode(const Documents& documents);
  // Returns the k best labels of each row, on the device until the next call. k is from 1 to the
  // number of labels. An empty row gets the prediction of the biases alone.
  const Array<Prediction>& predict(RowsView rows, int k);

  // What the latest encode produced.
  const Rows& get_rows() const { return rows_; }
  std::span<const std::string_view> get_fields() const { return session_->get_fields(); }
  // Holds the activations after a predict of at most Model::get_batch_rows rows.
  Workspace& get_workspace() { return workspace_; }

 private:
  ThreadPool& pool_;
  const DeviceModel& device_model_;
  const Model* model_;
  RankingMode mode_ = RankingMode::kExact;
  std::unique_ptr<EncoderSession> session_;
  Rows rows_;
  Workspace workspace_;
  Array<Prediction> predictions_;
};

}  // namespace nnsim
