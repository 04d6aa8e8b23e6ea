#pragma once

#include <experimental/propagate_const>

#include "common/backend/backend.h"
#include "common/base/tensor.h"

namespace nnsim {

// A std::unique_ptr that propagates const, so that a const Model is deeply const.
template <class T>
using Owned = std::experimental::propagate_const<std::unique_ptr<T>>;

enum class Pass { kForward, kBackward, kUpdate, kLoss, kSampling, kSampledStep };

// An estimate, counted as if no zero were skipped and every value were moved once.
struct OpCost {
  double flops = 0;
  double bytes = 0;
};

struct LearningRates {
  float sparse;
  Optimiser dense;
  float sampled_head = 0;
};

// Encoded documents that go through the network together.
struct Batch {
  RowsView rows{};
  DropoutMask dropout = {};     // of the sparse inputs; its seed is 0 outside training
  BatchIndex* index = nullptr;  // from Layer::create_batch_index
  int64_t batch_number = 0;     // within index
};

// The first layer reads batch.rows, and any other reads x.
struct LayerInput {
  Batch batch;
  MatrixView x;
  Activation x_activation = Activation::kNone;  // the activation that produced x
};

// A part of a model that may have parameters, like torch.nn.Module.
class Module {
 public:
  // input_count and unit_count are the floats in a row of its input and of its output.
  Module(std::string name, int input_count, int unit_count)
      : name_(std::move(name)), input_count_(input_count), unit_count_(unit_count) {}
  virtual ~Module() = default;

  const std::string& get_name() const { return name_; }
  int get_input_count() const { return input_count_; }
  int get_unit_count() const { return unit_count_; }
  virtual int64_t get_parameter_count() const { return 0; }
  // entry_count is the number of non-zero inputs in all rows, if those are sparse.
  virtual OpCost estimate_cost(Pass pass, double row_count, double /*entry_count*/) const {
    const double floats =
        row_count * ((pass == Pass::kForward ? 1.0 : 2.0) * input_count_ + unit_count_);
    return {row_count * input_count_, sizeof(float) * floats};
  }
  // The arrays that a model file stores. They are empty until the module is trained or loaded.
  virtual std::vector<Tensor> get_tensors() { return {}; }
  Array<float>& get_float_tensor(std::string_view name) {
    return static_cast<Array<float>&>(find_tensor(get_tensors(), name));
  }

  // Initialises the weights and the optimiser's state.
  virtual void begin_training(Backend& /*backend*/, uint64_t /*seed*/) {}
  // After begin_training, copies a trained module of the same class, whose inputs and units are a
  // prefix of this one's.
  virtual void copy_weights_from(Backend& /*backend*/, const Module& /*source*/) {}
  // Every array that training changes, for checkpoints.
  virtual std::vector<Tensor> get_training_state() { return {}; }
  // Frees the optimiser's state, and converts the weights to their stored form.
  virtual void end_training(Backend& /*backend*/) {}

 private:
  std::string name_;
  int input_count_;
  int unit_count_;
};

// A layer does no computation itself: each pass appends ops, which a Backend executes later.
class Layer : public Module {
 public:
  Layer(std::string name, int input_count, int unit_count,
        Activation activation = Activation::kNone)
      : Module(std::move(name), input_count, unit_count), activation_(activation) {}

  Activation get_activation() const { return activation_; }

  virtual void forward(const LayerInput& input, MatrixView out, std::vector<Op>& ops) const = 0;
  // `out` is the output of forward. Not called for the lowest layer with parameters.
  virtual void backward(const LayerInput& /*input*/, MatrixView /*out*/, Gradient /*gradient*/,
                        MatrixView /*grad_input*/, std::vector<Op>& /*ops*/) const {}
  virtual void update(const LayerInput& /*input*/, Gradient /*gradient*/,
                      const LearningRates& /*rates*/, std::vector<Op>& /*ops*/) {}

  // Called only for a first layer. See Backend::create_batch_index and ops/attribution.h.
  virtual std::unique_ptr<BatchIndex> create_batch_index(
      Backend& /*backend*/, RowsView /*rows*/, std::span<const int64_t> /*bounds*/) const {
    return nullptr;
  }
  virtual void compute_attributions(RowsView /*rows*/, MatrixView /*grad_preactivation*/,
                                    float* /*attributions*/, std::vector<Op>& /*ops*/) const {}

 private:
  Activation activation_;
};

using Network = std::vector<Owned<Layer>>;

// The optimiser's first and second moments for an array of parameters.
class Moments {
 public:
  Moments() = default;
  explicit Moments(const Array<float>& values)
      : means_(values.get_memory(), values.size()), squares_(values.get_memory(), values.size()) {}

  ParameterState view(Array<float>& values) {
    return {values.data(), means_.data(), squares_.data()};
  }

  void append_tensors(const std::string& name, Array<float>& values, std::vector<Tensor>& state) {
    state.push_back({name, "F32", {values.size()}, &values});
    state.push_back({name + ".means", "F32", {values.size()}, &means_});
    state.push_back({name + ".squares", "F32", {values.size()}, &squares_});
  }

 private:
  Array<float> means_;
  Array<float> squares_;
};

}  // namespace nnsim
