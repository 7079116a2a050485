// Runs with no vendor library behind the table.
#include "belay/sys/table.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "belay/sys/cublas_dispatch.h"
#include "belay/sys/cublaslt.h"
#include "belay/sys/cudart.h"
#include "belay/sys/cusparse.h"
#include "belay/sys/trace.h"

namespace belay {
namespace {

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Only old calls take a float.

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::StartsWith;

static_assert(std::is_trivially_copyable_v<sys::Status> &&
              sizeof(sys::Status) == 2 * sizeof(void*));
static_assert(sys::Status().ok());
static_assert(sys::Blas<float>::gemm == &sys::cublasSgemm_v2_64);
static_assert(sys::Blas<double>::iamax == &sys::cublasIdamax_v2_64);
static_assert(sys::Blas<sys::cuComplex>::nrm2 == &sys::cublasScnrm2_v2_64);
static_assert(sys::Blas<sys::cuComplex>::scal_real == &sys::cublasCsscal_v2_64);
static_assert(sys::Blas<sys::cuDoubleComplex>::getrfBatched == &sys::cublasZgetrfBatched);

// A stand-in for cudaSetDevice that lets the caller pick the status.
int echo(int status) { return status; }

struct Shape {
  int status;
};

sys::cudaError_t launch_fill(const Shape& shape, sys::cudaStream_t /*stream*/) {
  return static_cast<sys::cudaError_t>(shape.status);
}

sys::Status fill(const Shape& shape, sys::cudaStream_t stream) {
  return sys::through_table<&fill, &launch_fill>("fill", shape, stream);
}

std::vector<std::string> lines;
void collect(const char* line) { lines.emplace_back(line); }

class Table : public testing::Test {
  void SetUp() override {
    sys::leave_vendor();
    sys::replace(&sys::cudaSetDevice, &echo);
  }

  void TearDown() override {
    sys::set_fault_hook(nullptr);
    sys::set_trace_sink(nullptr);
    lines.clear();
  }
};

// Declared first and outside the fixture, since leaving the vendor also ends real launches.
TEST(Launch, ReachesItsOwnFunctionAndReadsTheStatusAsTheRuntimes) {
  EXPECT_TRUE(fill({0}, nullptr).ok());
  const sys::Status status = fill({sys::cudaErrorLaunchFailure}, nullptr);
  EXPECT_EQ(status.code(), ErrorCode::kContextLost);
  EXPECT_THAT(status.message(), StartsWith("fill: cudaErrorLaunchFailure (719): "));
}

TEST_F(Table, GivesAStatusItsFunctionNameNumberAndDescription) {
  const sys::Status status = sys::cudaSetDevice(2);
  EXPECT_EQ(status.raw(), 2);
  EXPECT_STREQ(status.function(), "cudaSetDevice");
  EXPECT_STREQ(status.name(), "cudaErrorMemoryAllocation");
  EXPECT_EQ(status.message(), "cudaSetDevice: cudaErrorMemoryAllocation (2): out of memory");
}

TEST_F(Table, MapsStatusesToCodes) {
  for (const int raw : {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}) {
    EXPECT_EQ(sys::cudaSetDevice(raw).code(), ErrorCode::kContextLost) << raw;
  }
  for (const int raw : {34, 35, 100}) {
    EXPECT_EQ(sys::cudaSetDevice(raw).code(), ErrorCode::kNoDevice) << raw;
  }
  EXPECT_EQ(sys::cudaSetDevice(600).code(), ErrorCode::kNotReady);
  EXPECT_EQ(sys::cudaSetDevice(123456).code(), ErrorCode::kVendorFailure);
  EXPECT_EQ(sys::cudaSetDevice(123456).raw(), 123456);
}

TEST_F(Table, TakesANewStandInAfterCallsHaveBeenMade) {
  EXPECT_TRUE(sys::cudaSetDevice(0).ok());
  sys::replace(&sys::cudaSetDevice, +[](int) { return sys::cudaErrorNotReady; });
  EXPECT_EQ(sys::cudaSetDevice(0).raw(), sys::cudaErrorNotReady);
  sys::restore(&sys::cudaSetDevice);
  EXPECT_EQ(sys::cudaSetDevice(0).code(), ErrorCode::kMissingFunction);
}

TEST_F(Table, ReachesNoLibraryOrKernelAfterLeavingTheVendor) {
  EXPECT_THAT(sys::cusparseCreate(nullptr).message(), HasSubstr("no stand-in"));
  EXPECT_EQ(fill({0}, nullptr).code(), ErrorCode::kMissingFunction);
  EXPECT_FALSE(sys::library_path(sys::kCublas).ok());
  EXPECT_FALSE(sys::has_symbol(sys::kCudart, "cudaMalloc"));
}

TEST_F(Table, StandsInForAFunctionThatReturnsAValue) {
  EXPECT_FALSE(sys::cublasLtGetVersion().ok());
  sys::replace(&sys::cublasLtGetVersion, +[]() -> std::size_t { return 5'000'000'000; });
  for (int pass = 0; pass < 2; ++pass) EXPECT_EQ(sys::cublasLtGetVersion().value, 5'000'000'000);
  sys::restore(&sys::cublasLtGetVersion);
}

TEST_F(Table, ReadsAVersionFromAStandIn) {
  sys::replace(
      &sys::cusparseGetProperty, +[](sys::libraryPropertyType which, int* value) {
        *value = 20 + which;
        return 0;
      });
  EXPECT_EQ(sys::library_version(sys::kCusparse).value, (sys::Version{20, 21, 22}));
}

TEST_F(Table, FailsTheCallsThatTheHookPicksWithoutMakingThem) {
  static int calls = 0;
  sys::replace(&sys::cublasDestroy, +[](sys::cublasHandle_t) { return ++calls * 0; });
  EXPECT_TRUE(sys::cublasDestroy(nullptr).ok());
  sys::set_fault_hook([](const char* name) { return std::string_view(name) == "cublasDestroy"; });
  EXPECT_EQ(sys::cublasDestroy(nullptr).raw(), sys::CUBLAS_STATUS_INTERNAL_ERROR);
  EXPECT_TRUE(sys::cudaSetDevice(0).ok());
  sys::set_fault_status_hook([](const char*) -> int { return sys::CUBLAS_STATUS_ALLOC_FAILED; });
  EXPECT_EQ(sys::cublasDestroy(nullptr).code(), ErrorCode::kOutOfMemory);
  EXPECT_EQ(calls, 1);
  sys::set_fault_hook(nullptr);
  EXPECT_TRUE(sys::cublasDestroy(nullptr).ok());
}

TEST_F(Table, CanBeChangedWhileOtherThreadsCall) {
  std::atomic<int> wrong = 0;
  const auto call = [&] {
    for (int i = 0; i < 5000; ++i) wrong += sys::cudaSetDevice(3).raw() % 3;
  };
  {
    const std::jthread first(call);
    const std::jthread second(call);
    for (int i = 0; i < 500; ++i) {
      sys::replace(&sys::cudaSetDevice, i % 2 == 0 ? &echo : +[](int raw) { return 2 * raw; });
      sys::set_fault_hook(i % 3 == 0 ? +[](const char*) { return false; } : nullptr);
    }
  }
  EXPECT_EQ(wrong, 0);
}

TEST_F(Table, TracesNamedArgumentsEnumsStatusAndDuration) {
  EXPECT_TRUE(sys::cudaSetDevice(0).ok());
  sys::set_trace_sink(&collect);
  (void)sys::cudaSetDevice(600);
  sys::set_trace_sink(nullptr);
  (void)sys::cudaSetDevice(0);
  EXPECT_THAT(lines,
              ElementsAre(MatchesRegex(R"(cudaSetDevice\(device=600\) -> )"
                                       R"(cudaErrorNotReady \(600\) \[[0-9]+\.[0-9] us\])")));
}

TEST_F(Table, TracesEveryKindOfArgument) {
  auto* const address = reinterpret_cast<float*>(0xab00);  // NOLINT(performance-no-int-to-ptr)
  sys::set_trace_sink(&collect);
  (void)sys::cublasSetMathMode(nullptr, sys::CUBLAS_PEDANTIC_MATH);
  (void)sys::cublasSetMathMode(nullptr, static_cast<sys::cublasMath_t>(77));
  (void)sys::cublasScalEx_64(nullptr, -5'000'000'000, address, sys::CUDA_R_32F, nullptr,
                             sys::CUDA_C_64F, 1, sys::CUDA_R_16BF);
  (void)sys::cudaLaunchKernel(nullptr, {1, 2, 3}, {4, 5, 6}, nullptr, ~std::size_t{0}, nullptr);
  (void)sys::cusparseSnnz_compress(nullptr, 1, nullptr, nullptr, nullptr, nullptr, nullptr, 0.25F);
  (void)fill({0}, nullptr);
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr("(handle=null, mode=CUBLAS_PEDANTIC_MATH) -> missing function"),
                          HasSubstr("mode=77)"),
                          HasSubstr("n=-5000000000, alpha=0xab00, alphaType=CUDA_R_32F, x=null"),
                          HasSubstr("gridDim={1, 2, 3}, blockDim={4, 5, 6}, args=null, "
                                    "sharedMem=18446744073709551615"),
                          HasSubstr("tol=0.25)"), StartsWith("fill(...)")));
}

}  // namespace
}  // namespace belay
