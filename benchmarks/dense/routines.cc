// Every routine that has no group of its own, in f32: small in `overhead` where it goes straight to
// cuBLAS, and otherwise in `other_dense`.
#include <chrono>

#include "belay/benchmarks/dense/contest.h"
#include "belay/safe/transfer/copy.h"

namespace belay::benchmarks {
namespace {

using detail::join;
using Vendor = detail::Blas<float>;

constexpr auto kN = sys::CUBLAS_OP_N;
constexpr auto kL = sys::CUBLAS_FILL_MODE_LOWER;
constexpr auto kStored = sys::CUBLAS_DIAG_NON_UNIT;
constexpr auto kLeft = sys::CUBLAS_SIDE_LEFT;
constexpr float kAlpha = -1;
constexpr float kZero = 0;
constexpr float kOne = 1;
constexpr std::array<float, 5> kSwapping = {-1, 0, 1, 1, 0};
constexpr Index kBand = 8;  // Lines of a band, the main diagonal included.
constexpr int kSide = 8;    // Of a batch's matrices.

// belay's call, and the vendor's function with its arguments.
struct Routine {
  template <class... Parameters, class... Arguments>
  Routine(const char* name, std::function<Result<>()> ours,
          sys::Status (*function)(sys::cublasHandle_t, Parameters...), Arguments... arguments)
      : name(name),
        ours(std::move(ours)),
        theirs([=](sys::cublasHandle_t handle) { return function(handle, arguments...); }),
        silence([function](bool silent) {
          silent ? sys::replace(
                       function, +[](sys::cublasHandle_t, Parameters...) { return 0; })
                 : sys::restore(function);
        }) {}

  const char* name;
  std::function<Result<>()> ours;
  std::function<sys::Status(sys::cublasHandle_t)> theirs;
  std::function<void(bool)> silence;
};

// Three pieces of n * n numbers, seen in every way. Only the third is written.
struct Operands {
  Index n = 0;
  const Stream* stream = nullptr;
  std::array<VectorView<float>, 3> all = {};
  MatrixView<float> a = {}, b = {}, c = {}, lines = {};
  VectorView<float> x = {}, y = {}, packed_a = {}, packed_c = {}, top = {}, bottom = {};
  std::optional<BatchView<float>> as = {}, cs = {};
  VectorView<Index> zero_pivots = {};
  std::optional<blas::LuFactors<float>> lu = {};
  float* const* lists[2] = {};  // The addresses of `as` and `cs`, made beforehand.
  int* numbers = nullptr;
};

std::vector<Routine> straight_routines(Operands& o) {
  using namespace blas;
  const Index n = o.n, half = o.top.size(), k = kBand - 1;
  float *a = o.a.unsafe_data(), *b = o.b.unsafe_data(), *c = o.c.unsafe_data(), *d = c + half;
  const float *al = &kAlpha, *be = &kZero;
  return {
      {"copy", [&] { return blas::copy(*o.stream, o.bottom, o.top); }, Vendor::copy, half, d, 1, c,
       1},
      {"swap", [&] { return swap(*o.stream, o.top, o.bottom); }, Vendor::swap, half, c, 1, d, 1},
      {"rot", [&] { return rot(*o.stream, o.top, o.bottom, 0, 1); }, Vendor::rot, half, c, 1, d, 1,
       be, &kOne},
      {"rotm", [&] { return rotm(*o.stream, o.top, o.bottom, kSwapping); }, Vendor::rotm, half, c,
       1, d, 1, kSwapping.data()},
      {"gemv", [&] { return gemv(*o.stream, o.a, o.x, o.y, {kAlpha}); }, Vendor::gemv, kN, n, n, al,
       a, n, b, 1, be, c, 1},
      {"gbmv",
       [&] { return gemv(*o.stream, banded(o.lines, {o.n, o.n, 3, 4}), o.x, o.y, {kAlpha}); },
       Vendor::gbmv, kN, n, n, 3, 4, al, a, n + 1, b, 1, be, c, 1},
      {"symv", [&] { return symv(*o.stream, lower(o.a), o.x, o.y, {kAlpha}); }, Vendor::symv, kL, n,
       al, a, n, b, 1, be, c, 1},
      {"sbmv", [&] { return symv(*o.stream, lower(banded(o.lines)), o.x, o.y, {kAlpha}); },
       Vendor::sbmv, kL, n, k, al, a, n + 1, b, 1, be, c, 1},
      {"spmv", [&] { return symv(*o.stream, lower(packed(o.packed_a)), o.x, o.y, {kAlpha}); },
       Vendor::spmv, kL, n, al, a, b, 1, be, c, 1},
      {"trmv", [&] { return trmv(*o.stream, lower(o.a), o.y); }, Vendor::trmv, kL, kN, kStored, n,
       a, n, c, 1},
      {"tbmv", [&] { return trmv(*o.stream, lower(banded(o.lines)), o.y); }, Vendor::tbmv, kL, kN,
       kStored, n, k, a, n + 1, c, 1},
      {"tpmv", [&] { return trmv(*o.stream, lower(packed(o.packed_a)), o.y); }, Vendor::tpmv, kL,
       kN, kStored, n, a, c, 1},
      {"trsv", [&] { return trsv(*o.stream, lower(o.a), o.y); }, Vendor::trsv, kL, kN, kStored, n,
       a, n, c, 1},
      {"tbsv", [&] { return trsv(*o.stream, lower(banded(o.lines)), o.y); }, Vendor::tbsv, kL, kN,
       kStored, n, k, a, n + 1, c, 1},
      {"tpsv", [&] { return trsv(*o.stream, unit_diagonal(lower(packed(o.packed_a))), o.y); },
       Vendor::tpsv, kL, kN, sys::CUBLAS_DIAG_UNIT, n, a, c, 1},
      {"ger", [&] { return ger(*o.stream, kAlpha, o.x, o.x, o.c); }, Vendor::ger, n, n, al, b, 1, b,
       1, c, n},
      {"syr", [&] { return syr(*o.stream, kAlpha, o.x, lower(o.c)); }, Vendor::syr, kL, n, al, b, 1,
       c, n},
      {"spr", [&] { return syr(*o.stream, kAlpha, o.x, lower(packed(o.packed_c))); }, Vendor::spr,
       kL, n, al, b, 1, c},
      {"syr2", [&] { return syr2(*o.stream, kAlpha, o.x, o.x, lower(o.c)); }, Vendor::syr2, kL, n,
       al, b, 1, b, 1, c, n},
      {"spr2", [&] { return syr2(*o.stream, kAlpha, o.x, o.x, lower(packed(o.packed_c))); },
       Vendor::spr2, kL, n, al, b, 1, b, 1, c},
      {"gemm", [&] { return gemm(*o.stream, o.a, o.b, o.c, {kAlpha}); }, Vendor::gemm, kN, kN, n, n,
       n, al, a, n, b, n, be, c, n},
      {"symm", [&] { return symm(*o.stream, lower(o.a), o.b, o.c, {kAlpha}); }, Vendor::symm, kLeft,
       kL, n, n, al, a, n, b, n, be, c, n},
      {"syrk", [&] { return syrk(*o.stream, o.b, lower(o.c), {kAlpha}); }, Vendor::syrk, kL, kN, n,
       n, al, b, n, be, c, n},
      {"syr2k", [&] { return syr2k(*o.stream, o.a, o.b, lower(o.c), {kAlpha}); }, Vendor::syr2k, kL,
       kN, n, n, al, a, n, b, n, be, c, n},
      {"syrkx", [&] { return syrkx(*o.stream, o.b, o.b, lower(o.c), {kAlpha}); }, Vendor::syrkx, kL,
       kN, n, n, al, b, n, b, n, be, c, n},
      {"trmm", [&] { return trmm(*o.stream, lower(o.a), o.b, o.c); }, Vendor::trmm, kLeft, kL, kN,
       kStored, n, n, &kOne, a, n, b, n, c, n},
      {"trsm", [&] { return trsm(*o.stream, lower(o.a), o.c); }, Vendor::trsm, kLeft, kL, kN,
       kStored, n, n, &kOne, a, n, c, n},
      {"geam", [&] { return geam(*o.stream, kAlpha, o.a, 1, o.b, o.c); }, Vendor::geam, kN, kN, n,
       n, al, a, n, &kOne, b, n, c, n},
      {"dgmm", [&] { return dgmm(*o.stream, o.x, o.a, o.c); }, Vendor::dgmm, kLeft, n, n, a, n, b,
       1, c, n},
  };
}

std::vector<Routine> other_routines(Operands& o) {
  using namespace blas;
  static int status = 0;
  const Index n = o.n, size = n * n;
  const int count = o.as ? int(o.as->count()) : 0;
  float *a = o.a.unsafe_data(), *b = o.b.unsafe_data(), *c = o.c.unsafe_data();
  const int* pivots = o.lu ? o.lu->pivots().unsafe_data() : nullptr;
  const auto [as, cs] = o.lists;
  return {
      {"scal", [&] { return scal(*o.stream, kAlpha, o.all[2]); }, Vendor::scal, size, &kAlpha, c,
       1},
      {"axpy", [&] { return axpy(*o.stream, kAlpha, o.all[1], o.all[2]); }, Vendor::axpy, size,
       &kAlpha, b, 1, c, 1},
      {"axpby", [&] { return axpby(*o.stream, 1, o.all[1], kAlpha, o.all[2]); }, Vendor::geam, kN,
       kN, n, n, &kOne, b, n, &kAlpha, c, n, c, n},
      {"subtract", [&] { return subtract(*o.stream, o.a, o.b, o.c); }, Vendor::geam, kN, kN, n, n,
       &kOne, a, n, &kAlpha, b, n, c, n},
      {"add_transposed", [&] { return add(*o.stream, o.a, transposed(o.b), o.c); }, Vendor::geam,
       kN, sys::CUBLAS_OP_T, n, n, &kOne, a, n, &kOne, b, n, c, n},
      {"multiply", [&] { return multiply(*o.stream, o.all[0], o.all[1], o.all[2]); }, Vendor::dgmm,
       kLeft, size, 1, a, size, b, 1, c, size},
      {"convert", [&] { return convert(*o.stream, o.b, o.c); }, Vendor::copy, size, b, 1, c, 1},
      {"trsm_batched", [&] { return trsm(*o.stream, upper(*o.as), *o.cs, 1, o.zero_pivots); },
       Vendor::trsmBatched, kLeft, sys::CUBLAS_FILL_MODE_UPPER, kN, kStored, kSide, kSide, &kOne,
       as, kSide, cs, kSide, count},
      {"getrf",
       [&]() -> Result<> {
         BELAY_TRY(getrf(*o.stream, *o.cs, o.zero_pivots));
         return {};
       },
       Vendor::getrfBatched, kSide, cs, kSide, o.numbers + count, o.numbers, count},
      {"getrs", [&] { return getrs(*o.stream, *o.lu, *o.cs); }, Vendor::getrsBatched, kN, kSide,
       kSide, as, kSide, pivots, cs, kSide, &status, count},
      {"getri", [&] { return getri(*o.stream, *o.lu, *o.cs); }, Vendor::getriBatched, kSide, as,
       kSide, pivots, cs, kSide, o.numbers, count},
  };
}

using Table = std::vector<Routine> (*)(Operands&);

// The host time that belay adds is too small to see beside a launch, so it is also taken with the
// vendor's function replaced by one that returns at once.
void note_added_time(Bench& bench, const Routine& routine) {
  constexpr int kCalls = 50'000;
  const auto nanoseconds = [](const auto& run) {
    const auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) (void)run();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began)
               .count() /
           kCalls;
  };
  routine.silence(true);
  bench.notes["added_ns"] = std::min(nanoseconds(routine.ours), nanoseconds(routine.ours)) -
                            nanoseconds([&] { return routine.theirs(nullptr); });
  routine.silence(false);
}

Result<> race_routine(Bench& bench, Table table, std::size_t index, Index n,
                      bool notes_added_time) {
  const Stream& stream = bench.stream;
  const Index count = n * n / kSide / kSide;
  std::array<Pieces, 3> memory;
  Operands o{n, &stream};
  for (int i = 0; i < 3; ++i) {
    BELAY_TRY(memory[i], Pieces::create(bench, ElementType::kF32, n * n + n + kBand, 1));
    o.all[i] = *slice(VectorView<float>(memory[i][0]), {.size = n * n});
  }
  const auto part = [&](int i, Index offset, Index size) {
    return *slice(o.all[i], {offset, size});
  };
  std::tie(o.a, o.b, o.c) = std::tuple(*as_matrix(o.all[0], {n, n}), *as_matrix(o.all[1], {n, n}),
                                       *as_matrix(o.all[2], {n, n}));
  o.lines = *as_matrix(VectorView<float>(memory[0][0]), {kBand, n, n + 1});
  std::tie(o.x, o.y) = std::pair(part(1, 0, n), part(2, 0, n));
  std::tie(o.packed_a, o.packed_c) =
      std::pair(part(0, 0, n * (n + 1) / 2), part(2, 0, n * (n + 1) / 2));
  std::tie(o.top, o.bottom) = std::pair(part(2, 0, n * n / 2), part(2, n * n / 2, n * n / 2));
  o.as = *as_batch(o.all[0], {count, {kSide, kSide}});
  o.cs = *as_batch(o.all[2], {count, {kSide, kSide}});

  BELAY_TRY(auto positions, Vector<Index>::zeros(stream, count));
  BELAY_TRY(auto numbers, Vector<int>::zeros(stream, count * (kSide + 1)));
  std::vector<float*> addresses(2 * count);
  for (Index i = 0; i < 2 * count; ++i) {
    addresses[i] = o.all[i < count ? 0 : 2].unsafe_data() + i % count * kSide * kSide;
  }
  BELAY_TRY(auto lists, to_device(stream, addresses));
  o.zero_pivots = positions;
  o.numbers = numbers.view().unsafe_data();
  o.lists[0] = lists.view().unsafe_data();
  o.lists[1] = o.lists[0] + count;
  if (table == other_routines) {
    BELAY_TRY(o.lu, blas::getrf(stream, *o.as, positions));
  } else {  // Keeps the solves finite.
    BELAY_TRY(scale(stream, o.a, 1.f / float(n)));
    BELAY_TRY(add_value(stream, diagonal(o.a), 1));
  }

  // Both sides start from the same output and must leave the same.
  BELAY_TRY(const VendorBlas handle, VendorBlas::create(bench));
  const Routine routine = table(o)[index];
  const Runner sides[] = {[&](int) { return routine.ours(); },
                          [&](int) { return routine.theirs(handle); }};
  std::vector<float> outputs[2];
  for (int side = 0; side < 2; ++side) {
    BELAY_TRY(copy(stream, reversed(o.all[1]), o.all[2]));
    BELAY_TRY(sides[side](0));
    BELAY_TRY(outputs[side], to_host(stream, o.y));
  }
  for (Index i = 0; i < n; ++i) {
    BELAY_TRY(expect_near(outputs[0][i], outputs[1][i], 1e-4 * (1 + std::abs(outputs[1][i]))));
  }
  BELAY_TRY(bench.race(sides[0], {{"cuBLAS", sides[1]}}));
  if (notes_added_time && !bench.smoke) note_added_time(bench, routine);
  return {};
}

void add_routines(Suite& suite, Table table, Index n, bool notes_added_time = false) {
  Operands none;
  for (std::size_t index = 0; const Routine& routine : table(none)) {
    suite.add(join({routine.name, "_", n}), [=, index = index++](Bench& bench) {
      return race_routine(bench, table, index, n, notes_added_time);
    });
  }
}

const Group kOverhead("overhead", [](Suite& suite) {
  add_routines(suite, straight_routines, suite.size(64, 8, 40), /*notes_added_time=*/true);
});

const Group kOther("other_dense", [](Suite& suite) {
  add_routines(suite, straight_routines, suite.size(4096, 8, 16));
  add_routines(suite, other_routines, suite.size(64, 8, 16));
  add_routines(suite, other_routines, suite.size(8192, 8, 24));
});

}  // namespace
}  // namespace belay::benchmarks
