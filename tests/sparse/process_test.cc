#include <cstdlib>

#include "belay/safe/blas/gemm.h"
#include "belay/safe/sparse/spmm.h"
#include "belay/tests/support/device_test.h"

namespace belay::test {
namespace {

// Leaves work in flight that has used both vendor libraries.
struct Resident {
  Resident() {
    must(plan.execute(stream, b, c));
    must(blas::gemm(stream, c, c, b));
  }

  static constexpr Index kSide = 128;

  Context context = must(Context::create());
  Stream stream = must(context.create_stream());
  Matrix<float> b = must(to_device(stream, must(as_matrix(values, {kSide, kSide}))));
  Matrix<float> c = must(Matrix<float>::zeros(stream, {kSide, kSide}));
  SparseMatrix<float> a = must(SparseMatrix<float>::from_dense(stream, b));
  SpmmPlan<float> plan =
      must(SpmmPlan<float>::create(stream, a, {.cols = kSide, .route = SparseRoute::kVendor}));

  static inline const std::vector<float> values = counting(kSide * kSide);
};

TEST(SparseDeathTest, PlansInStaticAndThreadLocalStorageLetTheProcessExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        static const Resident in_static;
        thread_local const Resident in_thread;
        std::exit(0);
      },
      testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace belay::test
