#include "common/inference/predictor.h"

namespace nnsim {

Predictor::Predictor(Backend& backend, ThreadPool& pool, const DeviceModel& model, RankingMode mode)
    : pool_(pool),
      device_model_(model),
      model_(model.get_model().get()),
      session_(model_->encoder->create_session(backend, pool)),
      rows_(backend.get_device_memory()),
      workspace_(backend),
      predictions_(backend.get_device_memory()) {
  set_ranking_mode(mode);
}

void Predictor::set_ranking_mode(RankingMode mode) {
  model_->head->validate_ranking_mode(mode);
  mode_ = mode;
}

RowsView Predictor::encode(const Documents& documents) {
  model_->encoder->validate_input(documents);
  int64_t text_bytes = 0;
  for (const std::string_view text : documents.texts) text_bytes += std::ssize(text);
  if (const Model& model = device_model_.select_model(get_backend(), text_bytes);
      &model != model_) {
    model_ = &model;
    session_ = model.encoder->create_session(get_backend(), pool_);
    workspace_.free_buffers();
  }
  session_->encode(documents, rows_);
  return rows_.view();
}

const Array<Prediction>& Predictor::predict(RowsView rows, int k) {
  Prediction* predictions = predictions_.resize(rows.count * k);
  model_->for_each_batch(workspace_, rows, k, [&](int64_t first_row) {
    model_->head->predict(workspace_, model_->calibration, mode_, {predictions + first_row * k, k});
    workspace_.execute();
  });
  return predictions_;
}

}  // namespace nnsim
