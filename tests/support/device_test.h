// The fixture and helpers of tests that run on a GPU or on the simulator.
#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "belay/safe/core/context.h"
#include "belay/safe/transfer/copy.h"
#include "belay/tests/simulator/simulator.h"
#include "belay/tests/support/results.h"

#define BELAY_SKIP_WITHOUT_GPU() \
  if (::belay::simulator::installed()) GTEST_SKIP() << "needs a GPU"

#define BELAY_SKIP_WITHOUT_SIMULATOR() \
  if (!::belay::simulator::installed()) GTEST_SKIP() << "needs the simulator"

namespace belay::test {

// On the simulator, fails the test if more objects are alive when this ends than when it began.
class LeakCheck {
 public:
  LeakCheck();
  LeakCheck(const LeakCheck&) = delete;
  ~LeakCheck();

 private:
  std::string before_;
};

// A fresh context and stream. The test fails if closing the context reports an error.
class DeviceTest : public testing::Test {
 protected:
  void TearDown() override;

  LeakCheck leak_check;
  Context context = must(Context::create());
  Stream stream = must(context.create_stream());
};

// Holds up the work that a stream is given next, until release() or destruction.
class Stall {
 public:
  explicit Stall(const Stream& stream);
  Stall(const Stall&) = delete;
  ~Stall() { release(); }

  // On a GPU, also fails the test if the stall had to give up because nothing released it.
  void release();

 private:
  struct Flags;

  CUstream_st* stream_;
  std::shared_ptr<Flags> flags_;
};

// first, first + 1, ...
template <class T = float>
std::vector<T> counting(Index size, int first = 1) {
  std::vector<T> values(size);
  for (Index i = 0; i < size; ++i) values[i] = static_cast<T>(first + i);
  return values;
}

}  // namespace belay::test
