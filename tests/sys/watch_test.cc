// The variables are read once, so each test runs in a process of its own.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "belay/safe/core/context.h"
#include "belay/safe/core/vector.h"
#include "belay/sys/cudart.h"
#include "belay/sys/trace.h"
#include "belay/tests/simulator/simulator.h"

namespace belay {
namespace {

void expect_stderr(const char* variable, const char* value, void (*body)(),
                   const testing::Matcher<const std::string&>& expected) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    setenv("NVTX_INJECTION64_PATH", "tests/sys/libfake_profiler.so", 1);
    setenv(variable, value, 1);
    body();
    std::_Exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), expected);
}

void call_the_runtime() { (void)sys::cudaGetErrorName(sys::cudaErrorNotReady); }

TEST(Trace, GoesToStderrWhenTheVariableAsks) {
  expect_stderr("BELAY_TRACE", "1", &call_the_runtime,
                testing::StartsWith("belay: cudaGetErrorName(error=cudaErrorNotReady) -> "));
  expect_stderr("BELAY_TRACE", "0", &call_the_runtime, testing::Eq(""));
}

void nest_ranges() {
  const sys::Range outer("outer");
  const sys::Range inner("inner");
}

#if __has_include(<nvtx3/nvToolsExt.h>)
constexpr bool kHasNvtx = true;
#else
constexpr bool kHasNvtx = false;
#endif

TEST(Range, ReachesTheProfilerOnlyOnRequest) {
  if (!kHasNvtx) GTEST_SKIP() << "This toolkit has no NVTX headers.";
  expect_stderr("BELAY_NVTX", "1", &nest_ranges, testing::Eq("<outer <inner >>"));
  expect_stderr("BELAY_NVTX", "", &nest_ranges, testing::Eq(""));
  expect_stderr(
      "BELAY_NVTX", "",
      [] {
        sys::set_ranges(true);
        const sys::Range shown("shown");
        sys::set_ranges(false);
        const sys::Range hidden("hidden");
      },
      testing::Eq("<shown >"));
}

TEST(Range, ShowsEachSafeOperation) {
  if (!kHasNvtx) GTEST_SKIP() << "This toolkit has no NVTX headers.";
  expect_stderr(
      "BELAY_NVTX", "1",
      [] {
        simulator::install();
        auto context = Context::create().value();
        auto stream = context.create_stream().value();
        (void)Vector<float>::zeros(stream, 8);
      },
      testing::HasSubstr("<Context::create_stream ><Vector::"));
}

}  // namespace
}  // namespace belay
