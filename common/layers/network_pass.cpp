#include "common/layers/network_pass.h"

namespace nnsim {

void NetworkPass::execute() {
  backend_.execute(ops_.ops);
  ops_.clear();
}

void NetworkPass::forward(const Network& layers, const Batch& batch) {
  ops_.clear();
  layers_ = &layers;
  batch_ = batch;
  lowest_trainable_ =
      std::ranges::find_if(layers,
                           [](const auto& layer) { return layer->get_parameter_count() > 0; }) -
      layers.begin();
  Memory& memory = backend_.get_device_memory();
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (layer == buffers_.size()) buffers_.push_back({Array<float>(memory), Array<float>(memory)});
    const MatrixView out =
        resize_matrix(buffers_[layer].output, batch.rows.count, layers[layer]->get_unit_count());
    layers[layer]->forward(get_input(layer), out, ops_.begin_section(layer, Pass::kForward));
  }
}

LayerInput NetworkPass::get_input(size_t layer) const {
  if (layer == 0) return {batch_, {}};
  return {batch_, get_output(layer - 1), (*layers_)[layer - 1]->get_activation()};
}

MatrixView NetworkPass::get_gradient(size_t layer) {
  if (layer < lowest_trainable_) return {};
  return resize_matrix(buffers_[layer].gradient, batch_.rows.count,
                       (*layers_)[layer]->get_unit_count());
}

void NetworkPass::backward(const float* losses) {
  for (size_t layer = layers_->size() - 1; layer > lowest_trainable_; --layer) {
    (*layers_)[layer]->backward(get_input(layer), get_output(layer), {get_gradient(layer), losses},
                                get_gradient(layer - 1),
                                ops_.begin_section(layer, Pass::kBackward));
  }
}

void NetworkPass::update(Network& layers, const float* losses, const LearningRates& rates) {
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (layers[layer]->get_parameter_count() == 0) continue;
    layers[layer]->update(get_input(layer), {get_gradient(layer), losses}, rates,
                          ops_.begin_section(layer, Pass::kUpdate));
  }
}

}  // namespace nnsim
