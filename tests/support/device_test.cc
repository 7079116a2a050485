#include "belay/tests/support/device_test.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "belay/sys/cudart.h"

namespace belay::test {

LeakCheck::LeakCheck() : before_(simulator::live_objects()) {}

LeakCheck::~LeakCheck() { EXPECT_EQ(simulator::live_objects(), before_) << "something leaked"; }

void DeviceTest::TearDown() { must(context.close()); }

struct Stall::Flags {
  std::atomic<bool> released = false;
  std::atomic<bool> gave_up = false;
};

Stall::Stall(const Stream& stream)
    : stream_(stream.native_handle()), flags_(std::make_shared<Flags>()) {
  if (simulator::installed()) {
    simulator::hold(stream_);
    return;
  }
  const auto block = [](void* argument) {
    const std::unique_ptr<std::shared_ptr<Flags>> owner(
        static_cast<std::shared_ptr<Flags>*>(argument));
    Flags& flags = **owner;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    while (!flags.released && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    flags.gave_up = !flags.released;
  };
  must(sys::cudaLaunchHostFunc(stream_, block, new std::shared_ptr(flags_)));
}

void Stall::release() {
  if (flags_->released.exchange(true)) return;
  if (simulator::installed()) simulator::release(stream_);
  EXPECT_FALSE(flags_->gave_up) << "the host waited for a stalled stream";
}

}  // namespace belay::test
