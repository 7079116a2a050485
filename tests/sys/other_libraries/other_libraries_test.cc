// Libraries that the generator knows only from the configs beside this file.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "belay/sys/cudart.h"
#include "belay/sys/cufft.h"
#include "belay/sys/curand.h"
#include "belay/sys/gizmo.h"

namespace belay {
namespace {

#define ASSERT_SYS(call)                          \
  do {                                            \
    const sys::Status status = (call);            \
    ASSERT_TRUE(status.ok()) << status.message(); \
  } while (false)

using Words = std::array<unsigned, 4>;

// Fills `words`, which is host or device memory according to `create`.
void draw_philox(decltype(&sys::curandCreateGenerator) create, unsigned* words) {
  sys::curandGenerator_t generator = nullptr;
  ASSERT_SYS(create(&generator, sys::CURAND_RNG_PSEUDO_PHILOX4_32_10));
  ASSERT_SYS(sys::curandSetPseudoRandomGeneratorSeed(generator, 0));
  ASSERT_SYS(sys::curandGenerate(generator, words, Words().size()));
  ASSERT_SYS(sys::curandDestroyGenerator(generator));
}

// The first word of Philox4x32-10 for a zero key and counter.
constexpr unsigned kFirstPhiloxWord = 0x6627e8d5;

TEST(Curand, DrawsPhiloxOnTheHost) {
  Words words{};
  draw_philox(&sys::curandCreateGeneratorHost, words.data());
  EXPECT_EQ(words[0], kFirstPhiloxWord);
}

TEST(Cufft, NamesAndMapsItsStatuses) {
  const sys::Status status = sys::cufftGetProperty(sys::MAJOR_VERSION, nullptr);
  EXPECT_EQ(status.code(), ErrorCode::kInvalidArgument);
  EXPECT_THAT(status.message(), testing::StartsWith("cufftGetProperty: CUFFT_INVALID_VALUE (4): "));
}

TEST(Gizmo, TakesTheRuntimesTypesByValue) {
  std::size_t volume = 0;
  ASSERT_SYS(sys::gizmoVolume({2, 3, 5}, &volume));
  EXPECT_EQ(volume, 30);
  EXPECT_STREQ(sys::gizmoVolume({2, 0, 5}, &volume).name(), "GIZMO_EMPTY");
}

class OnAGpu : public testing::Test {
 protected:
  void SetUp() override {
    const sys::Status status = sys::cudaMallocManaged(&memory_, 256, sys::kCudaMemAttachGlobal);
    if (!status.ok() && status.code() == ErrorCode::kNoDevice) GTEST_SKIP() << "Needs a GPU.";
    ASSERT_TRUE(status.ok()) << status.message();
  }

  void TearDown() override { (void)sys::cudaFree(memory_); }

  void* memory_ = nullptr;
};

TEST_F(OnAGpu, CurandDrawsWhatItDrawsOnTheHost) {
  Words on_host{};
  draw_philox(&sys::curandCreateGeneratorHost, on_host.data());
  auto& on_device = *static_cast<Words*>(memory_);
  draw_philox(&sys::curandCreateGenerator, on_device.data());
  ASSERT_SYS(sys::cudaDeviceSynchronize());
  EXPECT_EQ(on_device, on_host);
}

TEST_F(OnAGpu, CufftTransformsARamp) {
  auto* data = static_cast<sys::cufftComplex*>(memory_);
  for (int i = 0; i < 4; ++i) data[i] = {static_cast<float>(i + 1), 0};
  sys::cufftHandle plan = 0;
  ASSERT_SYS(sys::cufftPlan1d(&plan, 4, sys::CUFFT_C2C, 1));
  ASSERT_SYS(sys::cufftExecC2C(plan, data, data, sys::kCufftForward));
  ASSERT_SYS(sys::cudaDeviceSynchronize());
  ASSERT_SYS(sys::cufftDestroy(plan));
  const std::array<float, 8> expected = {10, 0, -2, 2, -2, 0, -2, -2};
  EXPECT_THAT((*static_cast<std::array<float, 8>*>(memory_)),
              testing::Pointwise(testing::FloatNear(1e-5F), expected));
}

}  // namespace
}  // namespace belay
