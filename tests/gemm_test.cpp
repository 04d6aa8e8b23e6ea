// GEMM and BLAS levels 1 and 2 against sums in double precision.
#include "tests/support/backends.h"

namespace nnsim::test::gemm {
namespace {

class TestMatrix {
 public:
  TestMatrix(Memory& memory, int row_count, int columns, Random* random = nullptr)
      : rows_(row_count),
        columns_(columns),
        host_(int64_t{row_count} * pad_columns(columns)),
        array_(memory) {
    for (int64_t i = 0; i < std::ssize(host_) && random != nullptr; ++i)
      host_[i] = i % pad_columns(columns) < columns ? random->next_float(-1, 1) : 0;
    array_.assign(host_);
  }

  MatrixView view() { return {array_.data(), rows_, columns_}; }
  void download() { host_ = array_.download(); }
  double operator()(int row, int column) const {
    return host_[int64_t{row} * pad_columns(columns_) + column];
  }

 private:
  int rows_, columns_;
  std::vector<float> host_;
  Array<float> array_;
};

// Each term has a relative error of operand_error, and at most `count` more roundings of 2^-24.
template <class GetTerm>
bool matches_sum(double value, int count, const GetTerm& term, double operand_error = 0) {
  double sum = 0;
  double magnitude = 0;
  for (int i = 0; i < count; ++i) {
    sum += term(i);
    magnitude += std::abs(term(i));
  }
  return std::abs(value - sum) <= (operand_error + (count + 4) * 0x1p-24) * magnitude;
}

struct Sizes {
  int row_count, input_count, unit_count;
};

// Checks sampled elements of the three GEMMs of a linear layer.
void check_layer(Backend& backend, Sizes sizes, double operand_error) {
  const int row_count = sizes.row_count, input_count = sizes.input_count,
            unit_count = sizes.unit_count;
  INFO(row_count, " x ", input_count, " x ", unit_count);
  Random random(row_count);
  Memory& memory = backend.get_device_memory();
  TestMatrix x(memory, row_count, input_count, &random),
      weights(memory, input_count, unit_count, &random);
  TestMatrix gradient(memory, row_count, unit_count, &random), out(memory, row_count, unit_count),
      grad_input(memory, row_count, input_count);
  TestMatrix updated(memory, input_count, unit_count), means(memory, input_count, unit_count),
      bias(memory, 2, unit_count);
  const Gradient grad_preactivation{gradient.view(), nullptr};
  backend.execute(LinearForward{x.view(), weights.view(), nullptr, Activation::kNone, out.view()});
  backend.execute(LinearBackward{
      x.view(), Activation::kNone, grad_preactivation, weights.view(), {}, grad_input.view()});
  backend.execute(LinearUpdate{x.view(),
                               grad_preactivation,
                               {updated.view().data, means.view().data, means.view().data},
                               false,
                               updated.view(),
                               {bias.view().row(0), bias.view().row(1), bias.view().row(1)},
                               Optimiser::make_momentum(1, -1)});
  for (TestMatrix* matrix : {&out, &grad_input, &updated, &bias}) matrix->download();
  for (int sample = 0; sample < 200; ++sample) {
    const auto sample_index = [&](int count) {
      return random.next_int(4) == 0 ? count - 1 : random.next_int(count);
    };
    const int row = sample_index(row_count), input = sample_index(input_count),
              unit = sample_index(unit_count);
    INFO("row ", row, ", input ", input, ", unit ", unit);
    REQUIRE(matches_sum(
        out(row, unit), input_count, [&](int i) { return x(row, i) * weights(i, unit); },
        operand_error));
    REQUIRE(matches_sum(
        grad_input(row, input), unit_count,
        [&](int i) { return gradient(row, i) * weights(input, i); }, operand_error));
    REQUIRE(matches_sum(
        updated(input, unit), row_count, [&](int i) { return x(i, input) * gradient(i, unit); },
        operand_error));
    REQUIRE(matches_sum(
        bias(0, unit), row_count, [&](int i) { return gradient(i, unit); }, operand_error));
  }
}

NN_BACKEND_TEST("products match sums in double precision, on both sides of every tile's edge") {
  for (const Sizes sizes :
       {Sizes{1, 1, 1}, {6, 16, 16}, {7, 17, 33}, {65, 63, 15}, {13, 700, 20}, {290, 5, 270}})
    check_layer(backend, sizes, 0);
  Random random(9);
  for (int trial = 0; trial < 4; ++trial)
    check_layer(backend,
                {1 + random.next_int(40), 1 + random.next_int(90), 1 + random.next_int(90)}, 0);
  // Too slow to emulate: several column blocks, k passes and thread partitions.
  if (backend.get_device_info().name == "gpu") return;
  check_layer(backend, {270, 410, 530}, 0);
  // Rows whose stride is a multiple of the page size are packed.
  check_layer(backend, {13, 1024, 140}, 0);
}

NN_BACKEND_TEST("a product large enough for the widest tile matches too") {
  constexpr int kRows = 128 * 127 + 1;
  constexpr int kInputs = 18;
  constexpr int kUnits = 127;
  Random random(4);
  TestMatrix x(backend.get_device_memory(), kRows, kInputs, &random);
  TestMatrix weights(backend.get_device_memory(), kInputs, kUnits, &random);
  TestMatrix out(backend.get_device_memory(), kRows, kUnits);
  backend.execute(LinearForward{x.view(), weights.view(), nullptr, Activation::kNone, out.view()});
  out.download();
  for (int row = 0; row < kRows; ++row) {
    const int unit = random.next_int(kUnits);
    REQUIRE(
        matches_sum(out(row, unit), kInputs, [&](int i) { return x(row, i) * weights(i, unit); }));
  }
}

NN_BACKEND_TEST("products in BF16 are within the rounding error of both operands") {
  backend.set_bf16_enabled(true);
  for (const Sizes sizes : {Sizes{3, 5, 2}, {130, 70, 131}, {20, 270, 17}, {90, 270, 131}})
    check_layer(backend, sizes, 2 * 0x1p-8 + 0x1p-16);
}

NN_BACKEND_TEST("axpy, dot and gemv match sums in double precision") {
  Random random(6);
  for (const int count : {16, 1040, 70000}) {
    constexpr int kRows = 5;
    TestMatrix matrix(backend.get_device_memory(), kRows, count, &random),
        x(backend.get_device_memory(), 1, count, &random);
    TestMatrix results(backend.get_device_memory(), 1, kRows + 1);
    backend.execute(Gemv{matrix.view(), x.view().data, results.view().data});
    backend.execute(Dot{count, matrix.view().data, x.view().data, results.view().data + kRows});
    results.download();
    for (int row = 0; row <= kRows; ++row) {
      // Errors of random sign grow as the square root of their number, so one missing term exceeds
      // this.
      double sum = 0;
      for (int i = 0; i < count; ++i) sum += matrix(row % kRows, i) * x(0, i);
      REQUIRE(std::abs(results(0, row) - sum) < 4 * count * 0x1p-24);
    }
    const double first = x(0, 0) + 3 * matrix(0, 0);
    const double last = x(0, count - 1) + 3 * matrix(0, count - 1);
    backend.execute(Axpy{count, 3, matrix.view().data, x.view().data});
    x.download();
    CHECK(std::abs(x(0, 0) - first) < 1e-6);
    CHECK(std::abs(x(0, count - 1) - last) < 1e-6);
  }
}

}  // namespace
}  // namespace nnsim::test::gemm
