#include <array>
#include <cstring>
#include <filesystem>
#include <random>
#include <span>

#include "belay/safe/core/pinned_buffer.h"
#include "belay/safe/transfer/in_flight.h"
#include "belay/sys/cudart.h"
#include "belay/tests/simulator/call_watcher.h"
#include "belay/tests/support/device_test.h"

namespace belay::test {
namespace {

using testing::ElementsAre;
using CopyTest = DeviceTest;
using Bytes = std::vector<unsigned char>;

// Where a random array lies in its storage. A vector has one column, and its step is `row_step`.
struct Placement {
  Index rows, cols, first, row_step, col_step, storage;
  Slice slice;
  MatrixLayout layout;
};

class RandomCopies {
 public:
  RandomCopies(unsigned seed, Index most) : random_(seed), most_(most) {}

  Index upto(Index most) { return std::uniform_int_distribution<Index>(0, most)(random_); }
  Index extent(Index most) { return upto(3) == 0 ? upto(5) : upto(most); }

  std::array<Placement, 2> vectors() {
    const Index size = extent(most_);
    return {vector(size), vector(size)};
  }

  std::array<Placement, 2> matrices() {
    Index rows = extent(150), cols = extent(most_ / std::max<Index>(rows, 1));
    if (upto(1)) std::swap(rows, cols);
    return {matrix(rows, cols), matrix(rows, cols)};
  }

  Bytes bytes(Index size) {
    Bytes values(size + 8);
    for (Index i = 0; i < size; i += 8) {
      const std::uint64_t word = random_();
      std::memcpy(&values[i], &word, 8);
    }
    values.resize(size);
    return values;
  }

 private:
  Placement vector(Index size) {
    const Index step = std::array<Index, 6>{1, 1, 1, -1, 3, -2}[upto(5)], offset = upto(3);
    const Index last = offset + std::max<Index>(size - 1, 0) * std::abs(step);
    return {size, 1, step > 0 ? offset : last, step, 0, last + 3, {offset, size, step}, {}};
  }

  Placement matrix(Index rows, Index cols) {
    const bool by_row = upto(1);
    const Index ld = (by_row ? cols : rows) + upto(1) * upto(5), offset = upto(3);
    const Index span = ld * (by_row ? rows : cols);
    return {rows,
            cols,
            offset,
            by_row ? ld : 1,
            by_row ? 1 : ld,
            offset + span + 2,
            {offset, span},
            {rows, cols, ld, by_row ? Order::kRowMajor : Order::kColumnMajor}};
  }

  std::mt19937_64 random_;
  Index most_;
};

// Storage of any element size in any kind of memory, through the untyped layer that copy() calls.
class Storage {
 public:
  Storage(const Context& context, const Stream& stream, Memory memory, Bytes contents)
      : memory_(memory), host_(std::move(contents)) {
    if (memory == Memory::kDevice) device_ = must(to_device(stream, host_));
    if (memory == Memory::kPinned) {
      pinned_ = must(PinnedBuffer<unsigned char>::zeros(context, std::ssize(host_)));
      std::ranges::copy(host_, must(pinned_.access()).begin());
    }
  }

  Bytes& host() { return host_; }

  detail::CopySide side(auto lent, const Placement& at, int size, bool matrix) {
    detail::CopySide side = memory_ == Memory::kDevice   ? detail::CopySide(device_)
                            : memory_ == Memory::kPinned ? detail::CopySide(pinned_)
                            : memory_ == Memory::kLent   ? detail::CopySide(lent)
                                                         : detail::CopySide(host_);
    side.region.rows /= size;
    side.region.element_size = size;
    side.region = must(detail::slice({"slice", {}}, side.region, at.slice));
    if (matrix) side.region = must(detail::as_matrix({"as_matrix", {}}, side.region, at.layout));
    return side;
  }

  Bytes contents(const Stream& stream) {
    if (memory_ == Memory::kDevice) return must(to_host(stream, device_));
    if (memory_ != Memory::kPinned) return host_;
    const auto access = must(pinned_.access());
    return {access.begin(), access.end()};
  }

 private:
  Memory memory_;
  Bytes host_;
  Vector<unsigned char> device_;
  PinnedBuffer<unsigned char> pinned_;
};

void check_random_copies(const ContextOptions& options, int trials, Index most_bytes) {
  const Context context = must(Context::create(options));
  const Stream stream = must(context.create_stream());
  for (int trial = 0; trial < trials; ++trial) {
    const int size = std::array{1, 2, 3, 4, 8, 12, 16, 40, 200}[trial % 9];
    RandomCopies random(trial, most_bytes / size);
    const bool matrix = random.upto(1);
    const auto [from_at, to_at] = matrix ? random.matrices() : random.vectors();
    std::array memory{Memory::kDevice, static_cast<Memory>(random.upto(3))};
    if (random.upto(1)) std::swap(memory[0], memory[1]);

    const Bytes source = random.bytes(from_at.storage * size);
    Bytes expected = random.bytes(to_at.storage * size);
    Storage from(context, stream, memory[0], source), to(context, stream, memory[1], expected);
    for (Index i = 0; i < from_at.rows * from_at.cols; ++i) {
      const auto place = [&](const Placement& at) {
        return (at.first + i % at.rows * at.row_step + i / at.rows * at.col_step) * size;
      };
      std::memcpy(&expected[place(to_at)], &source[place(from_at)], size);
    }
    must(scoped(stream, lend(from.host()), lend(to.host()), [&](auto in, auto out) {
      return detail::copy(stream, from.side(in, from_at, size, matrix),
                          to.side(out, to_at, size, matrix));
    }));
    ASSERT_TRUE(to.contents(stream) == expected) << "trial " << trial;
  }
}

TEST_F(CopyTest, AnyLayoutToAnyOtherLeavesGapsUntouched) { check_random_copies({}, 500, 8'000); }

TEST_F(CopyTest, SoDoesAPipelineThatKeepsRunningOutOfChunks) {
  check_random_copies({.staging_bytes = 4096, .staging_threads = 3}, 300, 8'000);
}

TEST_F(CopyTest, SoDoCopiesThatThreadsShare) {
  check_random_copies({}, simulator::installed() ? 36 : 120,
                      simulator::installed() ? 1'200'000 : 6'000'000);
}

TEST_F(CopyTest, AnyTriviallyCopyableElementAndContiguousRangeWillDo) {
  struct Particle {
    float position[3];
    char tag;
  };
  const Particle particles[] = {{{1, 2, 3}, 'a'}, {{4, 5, 6}, 'b'}};
  std::array<Particle, 2> back{};
  must(copy(stream, reversed(must(to_device(stream, particles))), std::span(back)));
  EXPECT_EQ(back[0].tag, 'b');
  EXPECT_THAT(back[1].position, ElementsAre(1, 2, 3));
}

TEST_F(CopyTest, AMatrixComesBackInEitherOrder) {
  const auto values = counting(8);
  const auto a = must(to_device(stream, must(as_matrix(values, {2, 3, 3}))));
  EXPECT_THAT(must(to_host(stream, a)), ElementsAre(1, 2, 4, 5, 7, 8));
  EXPECT_THAT(must(to_host(stream, a, Order::kRowMajor)), ElementsAre(1, 4, 7, 2, 5, 8));
}

TEST_F(CopyTest, MismatchesAreRefusedAndChangeNothing) {
  auto x = must(to_device(stream, counting(6)));
  const auto values = counting(6, 9);
  EXPECT_THAT(copy(stream, counting(5), x),
              FailsWith(ErrorCode::kInvalidArgument, "copy: to has 6 elements, from has 5"));
  EXPECT_THAT(copy(stream, must(as_matrix(values, {2, 3})), must(as_matrix(x, {3, 2}))),
              FailsWith(ErrorCode::kInvalidArgument, "to is 3x2, from is 2x3"));
  auto y = must(Vector<float>::zeros(stream, 10'000));
  EXPECT_THAT(copy(stream, y, std::span(y.view().unsafe_data(), 10'000)),
              FailsWith(ErrorCode::kInvalidArgument, "to is a host range over device memory"));
  EXPECT_EQ(must(to_host(stream, x)), counting(6));
}

// After some hundreds, they wait for a signal in place of the stream.
TEST_F(CopyTest, ManySmallUploadsAreEachCompleteOnReturn) {
  auto x = must(Vector<float>::zeros(stream, 4));
  std::vector<float> values, seen(4);
  const simulator::CallWatcher watcher;
  for (int i = 0; i < 1000; ++i) {
    values = counting(4, i);
    must(i % 2 == 0 ? copy(stream, values, x)
                    : scoped(stream, lend(values), [&](auto in) { return copy(stream, in, x); }));
    // This stream of the runtime's does not wait for belay's.
    must(sys::cudaMemcpyAsync(seen.data(), x.view().unsafe_data(), 4 * sizeof(float),
                              sys::cudaMemcpyDefault, nullptr));
    must(sys::cudaStreamSynchronize(nullptr));
    ASSERT_EQ(seen, values);
  }
  EXPECT_GT(watcher.count("signal"), 0);
}

TEST_F(CopyTest, AnErrorNamesTheCallThatWasMade) {
  const auto stale = must(Vector<float>::zeros(stream, 2)).view();
  const auto fails_as = [](const char* text) { return FailsWith(ErrorCode::kExpired, text); };
  EXPECT_THAT(to_host(stream, stale), fails_as("to_host: from has outlived"));
  EXPECT_THAT(to_device(stream, stale), fails_as("to_device: from has outlived"));
  EXPECT_THAT(upload(stream, counting(2), stale), fails_as("upload: to has outlived"));
  EXPECT_THAT(download(stream, stale, counting(2)), fails_as("download: from has outlived"));
  must(context.set_pool_limit(0));
  EXPECT_THAT(to_device(stream, counting(2)), FailsWith(ErrorCode::kOutOfMemory, "to_device: "));
}

TEST_F(CopyTest, EmptyCopiesSucceed) {
  Vector<float> none;
  must(copy(stream, std::vector<float>(), none));
  EXPECT_TRUE(must(to_host(stream, must(Matrix<float>::zeros(stream, {5, 0})))).empty());
}

TEST_F(CopyTest, MemoryPinnedByOtherCodeNeedsNoStaging) {
  void* memory = nullptr;
  must(sys::cudaHostAlloc(&memory, 100'000 * sizeof(float), 0));
  const std::span host(static_cast<float*>(memory), 100'000);
  const auto x = must(to_device(stream, counting(100'000)));
  auto y = must(Vector<float>::zeros(stream, 100'000));
  must(scoped(stream, lend(host), [&](auto lent) -> Result<> {
    BELAY_TRY(copy(stream, x, lent));
    return copy(stream, reversed(lent), y);  // The CPU packs this, after the download.
  }));
  EXPECT_EQ(host.back(), 100'000);
  EXPECT_EQ(must(to_host(stream, reversed(y))), counting(100'000));
  must(sys::cudaFreeHost(memory));
}

Index thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_F(CopyTest, StagingStartsOnFirstNeedAndKeepsToItsBounds) {
  BELAY_SKIP_WITHOUT_SIMULATOR();
  const Context small = must(Context::create({.staging_bytes = 1 << 16, .staging_threads = 2}));
  const Stream own = must(small.create_stream());
  const Index threads = thread_count();
  must(to_device(own, counting(100)));
  EXPECT_EQ(simulator::pinned_bytes(), 0);
  EXPECT_LE(thread_count(), threads);

  auto values = counting(1 << 18);
  const auto x = must(to_device(own, values));
  must(scoped(own, lend(values), [&](auto out) { return copy(own, reversed(x), out); }));
  EXPECT_EQ(values.back(), 1);
  EXPECT_THAT(simulator::pinned_bytes(), testing::AllOf(testing::Gt(0), testing::Le(1 << 16)));
  EXPECT_LE(thread_count(), threads + 2);  // A sanitizer starts one of its own.
}

TEST_F(CopyTest, CopiesBetweenContextsAreOrderedOnBothSides) {
  int devices = 0;
  must(sys::cudaGetDeviceCount(&devices));
  const Context other = must(Context::create({.device = devices - 1}));
  const Stream there = must(other.create_stream());
  const auto values = must(to_device(stream, counting(8)));
  const auto blank = must(Vector<float>::zeros(stream, 8));
  for (const Index from_ld : {2, 3}) {
    auto x = must(Vector<float>::zeros(stream, 8));
    auto y = must(Matrix<float>::zeros(there, {3, 2, from_ld == 2 ? 3 : 4}));
    must(copy(stream, values, x));
    must(copy_between(stream, transposed(must(as_matrix(x, {2, 3, from_ld}))), there, y));
    must(copy(stream, blank, x));
    const float ld = from_ld;
    EXPECT_THAT(must(to_host(there, y)), ElementsAre(1, 1 + ld, 1 + 2 * ld, 2, 2 + ld, 2 + 2 * ld));
    EXPECT_THAT(copy_between(there, must(slice(x, {0, 3})), stream, must(column(y, 0))),
                FailsWith(ErrorCode::kWrongContext));
  }
}

TEST_F(CopyTest, ExtentsAndStridesPastTwoToThe32AreRight) {
  BELAY_SKIP_WITHOUT_GPU();
  constexpr Index kSize = (Index{1} << 32) + 1000;
  auto x = must(Vector<char>::zeros(stream, kSize)), y = must(Vector<char>::zeros(stream, kSize));
  const Slice ends{.size = 2, .increment = kSize - 1};
  must(copy(stream, counting<char>(2), must(slice(x, ends))));
  must(copy(stream, reversed(x), y));
  EXPECT_THAT(must(to_host(stream, must(slice(y, ends)))), ElementsAre(2, 1));
  must(copy(stream, must(as_matrix(x, {8, kSize / 8})),
            transposed(must(as_matrix(y, {kSize / 8, 8})))));
  EXPECT_THAT(must(to_host(stream, must(slice(y, ends)))), ElementsAre(1, 2));
}

}  // namespace
}  // namespace belay::test
