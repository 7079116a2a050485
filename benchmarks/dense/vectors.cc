// The groups `elementwise`, `reduce` and `reduce_large`.
#include "belay/benchmarks/dense/contest.h"

namespace belay::benchmarks {
namespace {

using detail::join;
using detail::start;

constexpr const char* kElementwise[] = {"fill", "add_value", "scale", "add"};

// Each operand is a block at a different odd offset in a matrix with an odd ld. The baseline is a
// plain copy that moves as many bytes.
template <class T>
Result<> race_elementwise(Bench& bench, int op, Index rows, Index cols) {
  const Stream& stream = bench.stream;
  const Index ld = rows + 7;
  BELAY_TRY(const Pieces memory, Pieces::create(bench, kElementType<T>, ld * cols * 3 / 2, 3));
  std::array<MatrixView<T>, 3> m;
  for (int i = 0; i < 3; ++i) {
    BELAY_TRY(const auto parent, as_matrix(VectorView<T>(memory[i]), {rows + 7, cols}));
    BELAY_TRY(m[i], block(parent, {.row = i + 1, .rows = rows, .cols = cols}));
  }
  const auto ours = [&](int i) {
    if (op == 0) return fill(stream, m[i % 3], 2);
    if (op == 1) return add_value(stream, m[i % 3], 2);
    return op == 2 ? scale(stream, m[i % 3], -1) : add(stream, m[1], m[2], m[0]);
  };
  const auto corner = [&](int i) -> Result<Widest> {
    BELAY_TRY(auto last, detail::inspect(kElementType<T>,
                                         m[i].unsafe_region().line(rows - 1, cols - 1, 1, 1)));
    return last[0];
  };
  BELAY_TRY(const Widest old, corner(0));
  BELAY_TRY(const Widest a, corner(1));
  BELAY_TRY(const Widest b, corner(2));
  BELAY_TRY(ours(0));
  BELAY_TRY(const Widest now, corner(0));
  BELAY_TRY(expect_near(now, std::array{Widest(2), old + 2.0L, -old, a + b}[op], 0.01));

  const Index bytes = rows * cols * Index{sizeof(T)} * (op == 0 ? 1 : op == 3 ? 3 : 2);
  BELAY_TRY(bench.race(ours, {{"cudaMemcpy", [&](int) {
                                 return sys::cudaMemcpyAsync(
                                     memory[0].data, memory[1].data, bytes / 2,
                                     sys::cudaMemcpyDeviceToDevice, stream.native_handle());
                               }}}));
  note_bandwidth(bench, bytes);
  return {};
}

template <class T>
void add_elementwise(Suite& suite) {
  const Index rows = suite.size(8192) - 1;
  const Index cols = suite.size((Index{256} << 20) / 8192 / sizeof(T));
  for (int op = 0; op < 4; ++op) {
    suite.add(join({kElementwise[op], "_", name_of(kElementType<T>), "_", rows, "x", cols}),
              [=](Bench& bench) { return race_elementwise<T>(bench, op, rows, cols); });
  }
}

const Group kElementwiseGroup("elementwise", [](Suite& suite) {
  add_elementwise<bf16>(suite);
  add_elementwise<float>(suite);
  add_elementwise<double>(suite);
});

constexpr const char* kReductions[] = {"dot", "asum", "nrm2", "iamax"};

// The vendor's answer is the check.
template <class T>
Result<> race_reduction(Bench& bench, int op, Index n, bool to_host) {
  using Vendor = detail::Blas<T>;
  const Stream& stream = bench.stream;
  const Index bytes = n * Index{sizeof(T)} * (op == 0 ? 2 : 1);
  BELAY_TRY(const Pieces xs, Pieces::create(bench, kElementType<T>, n, bench.rotation(bytes)));
  BELAY_TRY(const Pieces ys,
            Pieces::create(bench, kElementType<T>, op == 0 ? n : 1, bench.rotation(bytes)));
  BELAY_TRY(auto value, Vector<T>::zeros(stream, 1));
  BELAY_TRY(auto position, Vector<Index>::zeros(stream, 1));
  BELAY_TRY(const VendorBlas on_host, VendorBlas::create(bench));
  BELAY_TRY(const VendorBlas on_device, VendorBlas::create(bench, /*device_scalars=*/true));

  double answer = 0;
  const auto ours = [&](int i, bool host) -> Result<> {
    const VectorView<T> x(xs[i]), y(ys[i]);
    if (!host && op <= 1)
      return op == 0 ? blas::dot(stream, x, y, value) : blas::asum(stream, x, value);
    if (!host) return op == 2 ? blas::nrm2(stream, x, value) : blas::iamax(stream, x, position);
    if (op == 3) {
      BELAY_TRY(const auto largest, blas::iamax(stream, x));
      answer = double(*largest + 1);
    } else {
      BELAY_TRY(answer, op == 0   ? blas::dot(stream, x, y)
                        : op == 1 ? blas::asum(stream, x)
                                  : blas::nrm2(stream, x));
    }
    return {};
  };
  T number = 0;
  Index index = 0;
  const auto theirs = [&](int i, bool host) {
    const sys::cublasHandle_t handle = host ? on_host : on_device;
    T* out = host ? &number : value.view().unsafe_data();
    if (op == 0) return Vendor::dot(handle, n, start(xs[i]), 1, start(ys[i]), 1, out);
    if (op <= 2) return (op == 1 ? Vendor::asum : Vendor::nrm2)(handle, n, start(xs[i]), 1, out);
    return Vendor::iamax(handle, n, start(xs[i]), 1, host ? &index : position.view().unsafe_data());
  };
  BELAY_TRY(ours(0, true));
  BELAY_TRY(theirs(0, true));
  BELAY_TRY(op == 3 ? expect_near(answer, index, 0)
                    : expect_near(answer, number, 1e-4 * (std::abs(number) + std::sqrt(n))));
  BELAY_TRY(bench.race([&](int i) { return ours(i, to_host); },
                       {{"cuBLAS", [&](int i) { return theirs(i, to_host); }}}));
  note_bandwidth(bench, bytes);
  return {};
}

template <class T>
void add_reductions(Suite& suite, Index n, bool to_host) {
  for (int op = 0; op < 4; ++op) {
    suite.add(join({kReductions[op], "_", name_of(kElementType<T>), "_", n,
                    to_host ? "_to_host" : "_to_device"}),
              [=](Bench& bench) { return race_reduction<T>(bench, op, n, to_host); });
  }
}

const Group kReduce("reduce", [](Suite& suite) {
  for (const Index n : {suite.size(4096), suite.size(1 << 20, 1, 100)}) {
    for (const bool to_host : {false, true}) add_reductions<float>(suite, n, to_host);
  }
});

const Group kReduceLarge("reduce_large", [](Suite& suite) {
  add_reductions<float>(suite, suite.size(1 << 27), false);
  add_reductions<double>(suite, suite.size(1 << 26), false);
});

}  // namespace
}  // namespace belay::benchmarks
