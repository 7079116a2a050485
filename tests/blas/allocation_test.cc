// A program of its own, because it replaces operator new and cuBLAS's functions.
#include <cstdlib>

#include "belay/sys/cublas_dispatch.h"
#include "belay/sys/table.h"
#include "belay/tests/blas/fixture.h"

namespace {
thread_local int allocations = 0;
}

void* operator new(std::size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace belay::test {
namespace {

template <class... Arguments>
void silence(sys::Status (*function)(Arguments...)) {
  sys::replace(function, +[](Arguments...) { return 0; });
}

TEST_F(DenseTest, ACallThatGoesStraightToTheVendorTakesNothingFromTheHeap) {
  auto a = zeros(40, 40), c = zeros(40, 40);
  const auto x = *column(a, 0), y = *row(c, 1);
  using Blas = sys::Blas<float>;
  std::apply([](auto... each) { (silence(each), ...); },
             std::tuple(Blas::scal, Blas::axpy, Blas::gemv, Blas::gemm, Blas::symm));
  const auto calls = [&] {
    const int before = allocations;
    must(blas::scal(stream, 2, y));
    must(blas::axpy(stream, *element(x, 0), x, y));
    must(blas::gemv(stream, a, x, y));
    must(blas::gemm(stream, transposed(a), a, c));
    must(blas::symm(stream, lower(a), a, c));
    return allocations - before;
  };
  EXPECT_GT(calls(), 0);  // The handle and the workspace.
  for (int round = 0; round < 100; ++round) EXPECT_EQ(calls(), 0);
}

}  // namespace
}  // namespace belay::test
