// The first layer for dense rows.
#include "common/layers/network_builder.h"

namespace nnsim {
namespace {

class StandardiseLayer final : public Layer {
 public:
  StandardiseLayer(int feature_count, bool is_uint8)
      : Layer("input", feature_count, feature_count), is_uint8_(is_uint8) {}

  std::vector<Tensor> get_tensors() override {
    return {{"means", "F32", {get_unit_count()}, &means_},
            {"scales", "F32", {get_unit_count()}, &scales_}};
  }
  void begin_training(Backend& backend, uint64_t /*seed*/) override {
    for (const Tensor& tensor : get_tensors()) tensor.buffer->move_to(backend.get_device_memory());
  }
  void copy_weights_from(Backend& /*backend*/, const Module& source) override {
    const auto& trained = static_cast<const StandardiseLayer&>(source);
    means_.assign(trained.means_.download());
    scales_.assign(trained.scales_.download());
  }
  void forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const override {
    ops.emplace_back(
        Standardise{input.batch.rows.get_dense(), is_uint8_, means_.data(), scales_.data(), out});
  }

 private:
  bool is_uint8_;
  Array<float> means_;
  Array<float> scales_;
};

}  // namespace

std::unique_ptr<Layer> create_standardise_layer(int feature_count, bool is_uint8) {
  return std::make_unique<StandardiseLayer>(feature_count, is_uint8);
}

}  // namespace nnsim
