// Contexts, their pools and devices, and what is refused once something has ended.
#include <thread>

#include "belay/safe/core/pinned_buffer.h"
#include "belay/safe/graph/graph.h"
#include "belay/sys/cudart.h"
#include "belay/tests/simulator/call_watcher.h"
#include "belay/tests/support/device_test.h"

namespace belay::test {
namespace {

using simulator::CallWatcher;
using testing::Each;
using testing::ElementsAre;
using Floats = Vector<float>;
using ContextTest = DeviceTest;
using PoolTest = DeviceTest;

constexpr Index kMebibyte = 1 << 20;

TEST_F(ContextTest, BadOptionsAreRefused) {
  EXPECT_THAT(Context::create({.device = 99}), FailsWith(ErrorCode::kNoDevice, "no device 99"));
  EXPECT_THAT(Context::create({.pool_limit = -1}), FailsWith(ErrorCode::kInvalidArgument, "-1"));
  EXPECT_THAT(Context::create({.staging_bytes = 9}),
              FailsWith(ErrorCode::kInvalidArgument, "4096"));
  EXPECT_THAT(Context::create({.staging_threads = 0}), FailsWith(ErrorCode::kInvalidArgument));
}

TEST_F(ContextTest, NewMemoryIsZeroEvenWhenItIsReused) {
  must(to_device(stream, counting(500)));
  EXPECT_THAT(must(to_host(stream, must(Floats::zeros(stream, 500)))), Each(0.f));
  EXPECT_THAT(must(to_host(stream, must(Matrix<float>::zeros(stream, {3, 5, 7})))), Each(0.f));
}

TEST_F(ContextTest, AViewThatOutlivesItsBufferIsRefusedThoughTheMemoryIsReused) {
  auto x = must(Floats::zeros(stream, 4));
  const VectorView<float> stale = x;
  x = {};
  x = must(to_device(stream, counting(4)));
  EXPECT_THAT(copy(stream, counting(4, 9), stale),
              FailsWith(ErrorCode::kExpired, "copy: to has outlived its buffer"));
  EXPECT_THAT(must(to_host(stream, x)), ElementsAre(1, 2, 3, 4));
}

TEST_F(ContextTest, AViewSurvivesAMoveOfItsOwner) {
  auto a = must(Matrix<float>::zeros(stream, {.rows = 1, .cols = 2}));
  const auto first = must(row(a, 0));
  const Matrix<float> moved = std::move(a);
  must(copy(stream, counting(2), first));
  EXPECT_THAT(must(to_host(stream, moved)), ElementsAre(1, 2));
  EXPECT_EQ(a.cols(), 0);  // NOLINT(bugprone-use-after-move)
}

TEST_F(ContextTest, ThingsOfADestroyedContextAreRefusedAlsoByANewOne) {
  auto x = must(to_device(stream, counting(4)));
  auto pinned = must(PinnedBuffer<float>::zeros(context, 4));
  const Event done = must(stream.record());
  context = must(Context::create());
  const Stream fresh = must(context.create_stream());

  EXPECT_THAT(to_host(stream, x), FailsWith(ErrorCode::kExpired, "context was closed"));
  EXPECT_THAT(stream.synchronize(), FailsWith(ErrorCode::kExpired));
  EXPECT_THAT(pinned.access(), FailsWith(ErrorCode::kExpired));
  EXPECT_THAT(to_host(fresh, x), FailsWith(ErrorCode::kExpired, "from has outlived"));
  EXPECT_TRUE(must(done.ready()));
}

TEST_F(ContextTest, AnotherContextsStreamIsRefused) {
  const Context other = must(Context::create());
  const Stream foreign = must(other.create_stream());
  auto x = must(Floats::zeros(stream, 4));
  EXPECT_THAT(copy(foreign, counting(4), x),
              FailsWith(ErrorCode::kWrongContext, "to belongs to another context than the stream"));
  EXPECT_THAT(foreign.wait(must(stream.record())), FailsWith(ErrorCode::kWrongContext));
}

TEST_F(ContextTest, MovedFromObjectsGiveErrors) {
  const Stream taken = std::move(stream);
  const Context moved = std::move(context);
  // NOLINTBEGIN(bugprone-use-after-move)
  EXPECT_THAT(Floats::zeros(stream, 1), FailsWith(ErrorCode::kExpired, "stream was moved from"));
  EXPECT_THAT(context.create_stream(), FailsWith(ErrorCode::kExpired, "context was moved from"));
  // NOLINTEND(bugprone-use-after-move)
}

TEST_F(ContextTest, ADestructorsErrorGoesToTheNextCallOnce) {
  auto x = must(Floats::zeros(stream, kMebibyte));
  {
    const CallWatcher watcher([](auto function, int) { return function == "cudaFreeAsync"; });
    x = {};
  }
  const Result<Floats> next = Floats::zeros(stream, 4);
  ASSERT_FALSE(next.ok());
  EXPECT_THAT(next.error().message(), testing::HasSubstr("an earlier clean-up failed"));
  EXPECT_STREQ(next.error().vendor_status().function(), "cudaFreeAsync");
  must(Floats::zeros(stream, 4));
}

TEST_F(PoolTest, ImpossibleSizesAreRefusedAndRunningOutIsOrdinary) {
  EXPECT_THAT(Floats::zeros(stream, -1), FailsWith(ErrorCode::kInvalidArgument, "size is -1"));
  EXPECT_THAT(Floats::zeros(stream, kNoLimit / 2),
              FailsWith(ErrorCode::kInvalidArgument, "overflow"));
  EXPECT_THAT(Matrix<float>::zeros(stream, {.rows = Index{1} << 32, .cols = Index{1} << 32}),
              FailsWith(ErrorCode::kInvalidArgument, "overflow"));
  EXPECT_THAT(Floats::zeros(stream, Index{1} << 50), FailsWith(ErrorCode::kOutOfMemory));

  // Memory that someone else holds is known only to the driver.
  void* hoard = nullptr;
  must(sys::cudaMalloc(&hoard, 64 * kMebibyte));
  EXPECT_THAT(Vector<char>::unsafe_uninitialized(stream, context.device().memory_bytes),
              FailsWith(ErrorCode::kOutOfMemory, "cudaMallocFromPoolAsync"));
  must(sys::cudaFree(hoard));
  must(sys::cudaGetLastError());
  EXPECT_THAT(must(to_host(stream, must(to_device(stream, counting(2))))), ElementsAre(1, 2));
}

TEST_F(PoolTest, ASmallBlockGoesBackToItsOwnStreamWithoutTheDriver) {
  const Stream other = must(context.create_stream());
  const float* const first = must(to_device(stream, counting(4))).view().unsafe_data();
  EXPECT_NE(must(Floats::zeros(other, 4)).view().unsafe_data(), first);

  const CallWatcher watcher;
  const auto again = must(Floats::zeros(stream, 4));
  EXPECT_EQ(again.view().unsafe_data(), first);
  EXPECT_EQ(watcher.count("cudaMallocFromPoolAsync"), 0);
  EXPECT_THAT(must(to_host(other, again)), ElementsAre(0, 0, 0, 0));
}

TEST_F(PoolTest, FewSmallBlocksAreKeptAndTrimmingFreesThem) {
  const CallWatcher watcher;
  for (Index size = 1; size <= 100; ++size) must(Floats::zeros(stream, size));
  EXPECT_EQ(watcher.count("cudaFreeAsync"), 100 - 16);
  EXPECT_EQ(must(context.pool_statistics()).used, 0);
  must(context.trim_pool());
  EXPECT_EQ(must(context.pool_statistics()).reserved, 0);
}

TEST_F(PoolTest, AKeptBlockIsNotFreedIntoAGraphThatIsRecordedWhereItsStreamWas) {
  std::vector<Floats> blocks(20);
  for (Floats& block : blocks) block = must(Floats::zeros(stream, 4));
  must(Floats::zeros(must(context.create_stream()), 4));
  must(context.synchronize());
  const Graph graph = must(Graph::capture(stream, [&]() -> Result<> {
    blocks.clear();
    EXPECT_THAT(Floats::zeros(stream, Index{1} << 50), FailsWith(ErrorCode::kOutOfMemory));
    return {};
  }));
  must(context.trim_pool());
  EXPECT_EQ(must(context.pool_statistics()).reserved, 0);
}

TEST_F(PoolTest, ItCountsLimitsAndTrims) {
  must(context.set_pool_limit(3 * kMebibyte));
  auto two = must(Vector<char>::zeros(stream, 2 * kMebibyte));
  EXPECT_THAT(
      Vector<char>::zeros(stream, 2 * kMebibyte),
      FailsWith(ErrorCode::kOutOfMemory, "2097152 are in use and the pool's limit is 3145728"));
  two = {};
  two = must(Vector<char>::zeros(stream, 3 * kMebibyte));
  two = {};
  must(context.synchronize());

  const PoolStatistics idle = must(context.pool_statistics());
  EXPECT_EQ(idle.used, 0);
  EXPECT_EQ(idle.peak, 3 * kMebibyte);
  EXPECT_GE(idle.reserved, idle.peak);
  must(context.trim_pool());
  EXPECT_EQ(must(context.pool_statistics()).reserved, 0);
}

TEST_F(ContextTest, EachCallUsesItsOwnDeviceAndRestoresTheThreads) {
  BELAY_SKIP_WITHOUT_SIMULATOR();
  for (const int current : {0, 1}) {
    std::thread([&] {
      must(sys::cudaSetDevice(current));
      {
        const Context other = must(Context::create({.device = 1 - current}));
        const Stream there = must(other.create_stream());
        const auto x = must(to_device(there, counting(100'000)));
        EXPECT_EQ(must(to_host(there, reversed(x))).front(), 100'000);
        sys::cudaPointerAttributes where{};
        must(sys::cudaPointerGetAttributes(&where, x.view().unsafe_data()));
        EXPECT_EQ(where.device, 1 - current);
        EXPECT_FALSE(Floats::zeros(there, Index{1} << 50).ok());
      }
      int afterwards = -1;
      must(sys::cudaGetDevice(&afterwards));
      EXPECT_EQ(afterwards, current);
    }).join();
  }
}

TEST_F(ContextTest, ClosingWhileOtherThreadsWorkGivesThemErrors) {
  std::vector<std::thread> threads;
  std::atomic<int> started = 0;
  for (int t = 0; t < 3; ++t) {
    threads.emplace_back([&, own = must(context.create_stream())] {
      const auto values = counting(200'000, t);
      const auto round_trip = [&]() -> Result<> {
        BELAY_TRY(const auto x, to_device(own, values));
        BELAY_TRY(const auto back, to_host(own, x));
        EXPECT_EQ(back, values);
        return {};
      };
      Result<> last = round_trip();
      for (++started; last;) last = round_trip();
      EXPECT_THAT(last, FailsWith(ErrorCode::kExpired));
    });
    while (started <= t) std::this_thread::yield();
  }
  must(context.close());
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace belay::test
