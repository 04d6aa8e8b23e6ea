#include "common/model/model.h"

#include <fmt/format.h>

namespace nnsim {

std::vector<Module*> Model::get_modules() {
  std::vector<Module*> modules;
  for (Owned<Layer>& layer : layers) modules.push_back(layer.get());
  if (head->get_module() != nullptr) modules.push_back(head->get_module());
  return modules;
}

std::vector<const Module*> Model::get_modules() const {
  return {std::from_range, const_cast<Model*>(this)->get_modules()};
}

std::vector<Tensor> Model::get_module_tensors(std::vector<Tensor> (Module::*list)()) {
  std::vector<Tensor> tensors;
  for (int index = 0; Module* module : get_modules()) {
    for (Tensor& tensor : (module->*list)()) {
      tensor.name = fmt::format("layers.{}.{}", index, tensor.name);
      tensors.push_back(std::move(tensor));
    }
    ++index;
  }
  return tensors;
}

std::vector<Tensor> Model::get_tensors() const {
  Model& model = *const_cast<Model*>(this);
  std::vector<Tensor> tensors = model.encoder->get_tensors();
  tensors.append_range(model.get_module_tensors(&Module::get_tensors));
  if (has_label_counts)
    tensors.push_back({"label_counts", "U32", {get_label_count()}, &model.label_counts});
  return tensors;
}

void Model::move_to(Memory& memory) {
  for (const Tensor& tensor : get_tensors()) tensor.buffer->move_to(memory);
  encoder->move_to(memory);
  head->move_to(memory);
}

void Model::make_owned() {
  for (const Tensor& tensor : get_tensors()) tensor.buffer->make_owned();
  validate_file();
  mapping = nullptr;
  storage.reset();
}

int64_t Model::get_batch_rows(const Backend& backend) const {
  constexpr int64_t kMinRows = 64;          // so that dense weights are reused from the cache
  constexpr int64_t kMaxFloats = 16 << 20;  // bounds the memory for large images
  int64_t floats_per_row = 0;
  for (const Module* module : get_modules())
    floats_per_row += pad_columns(module->get_unit_count());
  return std::max(backend.get_device_info().activation_floats / floats_per_row,
                  std::clamp<int64_t>(kMaxFloats / floats_per_row, 1, kMinRows));
}

void Model::for_each_batch(Workspace& workspace, RowsView rows, int64_t values_per_row,
                           const std::function<void(int64_t first_row)>& finish) const {
  const int64_t batch_rows =
      head->get_batch_rows(get_batch_rows(workspace.get_backend()), values_per_row);
  for (int64_t first = 0; first < rows.count; first += batch_rows) {
    workspace.forward(layers, {rows.slice(first, std::min(rows.count, first + batch_rows))});
    finish(first);
  }
}

}  // namespace nnsim
