// The first layer for sparse rows. Fetching rows of weights bounds its speed, so the weights are
// FP16 in training and int8 afterwards.
#include "common/layers/network_builder.h"

namespace nnsim {
namespace {

class SparseLinearLayer final : public Layer {
 public:
  using Layer::Layer;

  int64_t get_parameter_count() const override {
    return (int64_t{get_input_count()} + 1) * get_unit_count();
  }

  OpCost estimate_cost(Pass pass, double row_count, double entry_count) const override {
    const double weight_bytes =
        (pass == Pass::kUpdate ? 2.0 : 1.0) * sizeof(Half) * get_unit_count();
    return {2 * entry_count * get_unit_count(),
            entry_count * (weight_bytes + sizeof(uint32_t) + sizeof(Half)) +
                sizeof(float) * row_count * get_unit_count()};
  }

  std::vector<Tensor> get_tensors() override {
    return {{"codes", "I8", {get_input_count(), stride_}, &weights_int8_},
            {"row_scales", "F32", {get_input_count()}, &row_scales_},
            {"bias", "F32", {stride_}, &bias_}};
  }

  void begin_training(Backend& backend, uint64_t /*seed*/) override {
    Memory& memory = backend.get_device_memory();
    std::vector<float> bias(stride_);
    std::fill_n(bias.begin(), get_unit_count(), get_initial_hidden_bias(get_activation()));
    bias_ = Array<float>(memory, bias);
    bias_moments_ = Moments(bias_);
    weights_fp16_ = Array<Half>(memory, get_input_count() * stride_);
    accumulators_ = Array<float>(memory, get_input_count());
  }

  void copy_weights_from(Backend& backend, const Module& source) override {
    const auto& trained = static_cast<const SparseLinearLayer&>(source);
    const Array<int8_t> weights(backend.get_device_memory(), trained.weights_int8_.download());
    const Array<float> row_scales(backend.get_device_memory(), trained.row_scales_.download());
    backend.execute(DequantiseRows{trained.view<const int8_t>(weights), row_scales.data(),
                                   view<Half>(weights_fp16_)});
    bias_.assign(trained.bias_.download());
  }

  std::vector<Tensor> get_training_state() override {
    std::vector<Tensor> state = {{"weights", "F16", {get_input_count(), stride_}, &weights_fp16_},
                                 {"accumulators", "F32", {get_input_count()}, &accumulators_}};
    bias_moments_.append_tensors("bias", bias_, state);
    return state;
  }

  void end_training(Backend& backend) override {
    accumulators_ = Array<float>();
    bias_moments_ = Moments();
    weights_int8_ = Array<int8_t>(backend.get_device_memory(), weights_fp16_.size());
    row_scales_ = Array<float>(backend.get_device_memory(), get_input_count());
    backend.execute(QuantiseRows{view<const Half>(weights_fp16_), view<int8_t>(weights_int8_),
                                 row_scales_.data()});
    weights_fp16_ = Array<Half>();
  }

  void forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const override {
    ops.emplace_back(SparseLinearForward{as_sparse(input.batch), view<const Half>(weights_fp16_),
                                         view<const int8_t>(weights_int8_), row_scales_.data(),
                                         bias_.data(), out, get_activation()});
  }

  void update(const LayerInput& input, Gradient gradient, const LearningRates& rates,
              std::vector<Op>& ops) override {
    ops.emplace_back(SparseLinearUpdate{as_sparse(input.batch), gradient, view<Half>(weights_fp16_),
                                        accumulators_.data(), rates.sparse,
                                        bias_moments_.view(bias_), rates.dense});
  }

  std::unique_ptr<BatchIndex> create_batch_index(Backend& backend, RowsView rows,
                                                 std::span<const int64_t> bounds) const override {
    return backend.create_batch_index(rows, get_input_count(), bounds);
  }

  void compute_attributions(RowsView rows, MatrixView grad_preactivation, float* attributions,
                            std::vector<Op>& ops) const override {
    ops.emplace_back(SparseLinearAttribution{rows, view<const int8_t>(weights_int8_),
                                             row_scales_.data(), grad_preactivation, attributions});
  }

 private:
  static SparseBatch as_sparse(const Batch& batch) {
    return {batch.rows, batch.dropout, batch.index, batch.batch_number};
  }

  template <class T>
  Matrix<T> view(auto& weights) const {
    return {weights.data(), get_input_count(), get_unit_count()};
  }

  int64_t stride_ = pad_columns(get_unit_count());
  Array<int8_t> weights_int8_;
  Array<float> row_scales_;
  Array<float> bias_;
  Array<Half> weights_fp16_;
  Array<float> accumulators_;
  Moments bias_moments_;
};

}  // namespace

std::unique_ptr<Layer> create_sparse_linear_layer(int feature_count, const LayerConfig& config) {
  return std::make_unique<SparseLinearLayer>(format_layer(config), feature_count, config.unit_count,
                                             config.activation);
}

}  // namespace nnsim
