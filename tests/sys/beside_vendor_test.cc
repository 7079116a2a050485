// Built with the vendor's headers first, and again with them last and per-thread default streams.
// clang-format off
#ifdef VENDOR_FIRST
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusparse.h>
#endif
#include "belay/sys/cublas_dispatch.h"
#include "belay/sys/cublaslt.h"
#include "belay/sys/cudart.h"
#include "belay/sys/cusparse.h"
#include "belay/sys/table.h"
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusparse.h>
#include <gtest/gtest.h>
// clang-format on

namespace belay {
namespace {

static_assert(std::is_same_v<sys::cudaStream_t, ::cudaStream_t>);
static_assert(std::is_same_v<sys::cublasHandle_t, ::cublasHandle_t>);
static_assert(std::is_same_v<sys::cusparseSpMatDescr_t, ::cusparseSpMatDescr_t>);
static_assert(sys::Blas<float>::gemm == &sys::cublasSgemm_64);

TEST(BesideTheVendor, RenamingMacrosLeadToTheRightSymbols) {
  sys::leave_vendor();
  EXPECT_STREQ(sys::cublasSscal_64(nullptr, 0, nullptr, nullptr, 1).function(), "cublasSscal_64");
  EXPECT_STREQ(sys::cudaGetDeviceProperties(nullptr, 0).function(), "cudaGetDeviceProperties");
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  EXPECT_STREQ(sys::cudaStreamQuery(nullptr).function(), "cudaStreamQuery_ptsz");
#else
  EXPECT_STREQ(sys::cudaStreamQuery(nullptr).function(), "cudaStreamQuery");
#endif
}

}  // namespace
}  // namespace belay
