// The groups `gemv`, `gemm_aligned`, `gemm_unaligned`, `gemm_small` and the products of
// `other_dense`.
#include "belay/benchmarks/dense/contest.h"

namespace belay::benchmarks {
namespace {

using enum ElementType;
using enum Interface;

constexpr Order kRows = Order::kRowMajor;
constexpr Order kColumns = Order::kColumnMajor;

// An odd extent stays odd under every seed, and an even one stays a multiple of 8.
Index like(Suite& suite, Index nominal) {
  return nominal % 2 == 0 ? suite.size(nominal, 8, 40) : suite.size(nominal - 1, 2, 40) + 1;
}

void add(Suite& suite, ProductCase product) {
  for (Index* extent : {&product.m, &product.n, &product.k, &product.batch}) {
    if (*extent > 32) *extent = like(suite, *extent);
  }
  add_product(suite, product);
}

const Group kGemvGroup("gemv", [](Suite& suite) {
  constexpr Index kShapes[][2] = {{1024, 1024}, {4096, 4096},    {14336, 4096},  {4096, 14336},
                                  {4097, 4099}, {1'000'000, 16}, {200'000, 127}, {16, 1'000'000}};
  for (const ElementType type : {kF32, kBF16}) {
    for (const auto& [rows, cols] : kShapes) {
      add(suite, {type, rows, 1, cols, 1, kRows, kColumns, 0, 0, kGemvPlan});
    }
  }
});

const Group kAligned("gemm_aligned", [](Suite& suite) {
  for (const ElementType type : {kF32, kF64, kF16, kBF16}) {
    add(suite, {.type = type, .m = 4096, .n = 4096, .k = 4096});
    add(suite,
        {.type = type, .m = 4096, .n = 2048, .k = 8192, .a_order = kRows, .interface = kGemmPlan});
  }
});

const Group kUnaligned("gemm_unaligned", [](Suite& suite) {
  add(suite, {.type = kBF16, .m = 2001, .n = 2001, .k = 2001, .interface = kGemmPlan});
  add(suite, {.type = kBF16, .m = 4097, .n = 4097, .k = 4097, .interface = kGemmPlan});
  add(suite, {.type = kF16, .m = 4097, .n = 4097, .k = 4097});
  add(suite, {.type = kF16, .m = 8191, .n = 8191, .k = 8191, .interface = kGemmPlan});
  add(suite, {.type = kBF16, .m = 6144, .n = 3072, .k = 5001, .a_order = kRows});
  add(suite, {.type = kF16, .m = 3001, .n = 7003, .k = 2505, .b_order = kRows});
  add(suite, {.type = kBF16, .m = 4096, .n = 4096, .k = 4096, .padding = 1});
  add(suite, {.type = kF16, .m = 4096, .n = 4096, .k = 4096, .offset = 1, .interface = kGemmPlan});
});

const Group kSmall("gemm_small", [](Suite& suite) {
  add(suite, {kF32, 32, 32, 32});
  for (const Index side : {3, 4, 8, 16}) {
    add(suite, {kF32, side, side, side, Index{1} << (side <= 4 ? 20 : side == 8 ? 18 : 16)});
  }
  add(suite, {kF32, 8, 8, 4 << 20});
  add(suite, {kF32, 4 << 20, 8, 8});
});

// Shapes near the edges of each route, and the types and orders that the groups above leave out.
const Group kOther("other_dense", [](Suite& suite) {
  add(suite, {.type = kF32, .m = 64, .n = 1, .k = 64, .a_order = kRows, .interface = kGemv});
  add(suite, {.type = kF32, .m = 4096, .n = 1, .k = 4096, .interface = kGemv});
  add(suite, {.type = kF64, .m = 4096, .n = 1, .k = 4097, .a_order = kRows, .interface = kGemv});
  add(suite, {.type = kC32, .m = 2048, .n = 1, .k = 2048, .a_order = kRows, .interface = kGemv});
  add(suite,
      {.type = kF16, .m = 8192, .n = 1, .k = 8192, .a_order = kRows, .interface = kGemvPlan});
  add(suite, {.type = kF32, .m = 1704, .n = 1, .k = 60'000, .a_order = kRows, .interface = kGemv});
  add(suite, {.type = kF32, .m = 3100, .n = 1, .k = 20'001, .a_order = kRows, .interface = kGemv});
  add(suite, {.type = kF64, .m = 600, .n = 1, .k = 30'000, .a_order = kRows, .interface = kGemv});
  add(suite, {.type = kF64, .m = 50'000, .n = 1, .k = 300, .a_order = kRows, .interface = kGemv});
  add(suite, {kF64, 8, 8, 8, 1 << 17});
  add(suite, {kF32, 32, 32, 32, 1 << 14});
  add(suite, {kF32, 8, 1, 8, 64});
  add(suite, {kF32, 64, 1, 64, 1 << 12});
  add(suite, {kF64, 1 << 20, 12, 12});
  add(suite, {.type = kF32, .m = 16, .n = 16, .k = 1 << 20, .a_order = kRows});
  add(suite, {kC64, 1024, 1024, 1024});
  add(suite, {kBF16, 128, 128, 128});
  add(suite, {.type = kF32, .m = 96, .n = 96, .k = 96, .interface = kGemmPlan});
  add(suite, {kF16, 1025, 1025, 1025});
  add(suite,
      {.type = kBF16, .m = 4096, .n = 64, .k = 4096, .a_order = kRows, .interface = kTunedPlan});
});

}  // namespace
}  // namespace belay::benchmarks
