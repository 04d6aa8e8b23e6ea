#include "jobs/speedup/kernel_case.h"

#include <algorithm>
#include <sstream>

#include "common/base/stopwatch.h"

namespace nnsim {

KernelCase::KernelCase(Backend& backend, const std::string& specification) : backend_(backend) {
  std::string name;
  std::array<int64_t, 3> sizes{};
  std::istringstream fields(specification);
  std::getline(fields, name, ':');
  for (int64_t& size : sizes) (fields >> size).ignore();
  const int64_t count = sizes[0];
  if (name == "axpy" || name == "dot") {
    const float* x = add_matrix(1, count).data;
    float* y = add_matrix(1, count).data;
    float* result = add_matrix(1, 1).data;
    if (name == "axpy") result_index_ = 1;
    run_ = [=, &backend, is_axpy = name == "axpy"] {
      is_axpy ? backend.execute(Axpy{count, 1e-3F, x, y})
              : backend.execute(Dot{count, x, y, result});
    };
  } else if (name == "gemv") {
    const auto columns = static_cast<int64_t>(std::sqrt(count));
    const MatrixView a = add_matrix(count / columns, columns);
    const float* x = add_matrix(1, columns).data;
    float* y = add_matrix(1, count / columns).data;
    run_ = [=, &backend] { backend.execute(Gemv{a, x, y}); };
  } else {
    const MatrixView x = add_matrix(sizes[0], sizes[1]);
    const MatrixView weights = add_matrix(sizes[1], sizes[2]);
    const MatrixView out = add_matrix(sizes[0], sizes[2]);
    if (name == "backward") {
      run_ = [=, &backend, grad_input = add_matrix(sizes[0], sizes[1])] {
        backend.execute(LinearBackward{x, Activation::kRelu, {out}, weights, {}, grad_input});
      };
    } else if (name == "update") {
      run_ = [=, &backend, means = add_matrix(sizes[1], sizes[2]).data,
              bias = add_matrix(2, sizes[2])] {
        backend.execute(LinearUpdate{x,
                                     {out},
                                     {weights.data, means, means},
                                     false,
                                     weights,
                                     {bias.row(0), bias.row(1), bias.row(1)},
                                     Optimiser::make_momentum(1, 1e-9F)});
      };
    } else {
      run_ = [=, &backend] {
        backend.execute(LinearForward{x, weights, nullptr, Activation::kNone, out});
      };
    }
  }
  backend.set_bf16_enabled(name == "bf16");
}

MatrixView KernelCase::add_matrix(int64_t rows, int64_t columns) {
  const int64_t stride = pad_columns(static_cast<int>(columns));
  std::vector<float> values(rows * stride);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i)
      values[row * stride + i] = static_cast<float>(random_uniform(row, i) - 0.5);
  }
  return {arrays_.emplace_back(backend_.get_device_memory(), values).data(), rows,
          static_cast<int>(columns)};
}

void KernelCase::enable_copies() {
  run_ = [this, run = run_, first = arrays_[0].download(), second = arrays_[1].download(),
          result = arrays_[result_index_].download()]() mutable {
    arrays_[0].assign(first);
    arrays_[1].assign(second);
    run();
    backend_.get_device_memory().download(result.data(), arrays_[result_index_].data(),
                                          std::ssize(arrays_[result_index_].get_bytes()));
  };
}

std::vector<double> KernelCase::time_runs(double budget_seconds) {
  constexpr double kMinSampleSeconds = 1e-3;
  const auto time_batch = [&](int64_t iteration_count) {
    const Stopwatch stopwatch;
    for (int64_t i = 0; i < iteration_count; ++i) run_();
    backend_.synchronize();
    return stopwatch.get_seconds() / static_cast<double>(iteration_count);
  };
  const double cold_seconds = time_batch(1);
  const int64_t iteration_count =
      1 +
      static_cast<int64_t>(kMinSampleSeconds / (cold_seconds > 0.1 ? cold_seconds : time_batch(1)));
  std::vector<double> runs;
  for (const Stopwatch total; runs.size() < 3 || total.get_seconds() < budget_seconds;)
    runs.push_back(time_batch(iteration_count));
  return runs;
}

}  // namespace nnsim
