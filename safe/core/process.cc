#include "belay/safe/core/process.h"

#include <pthread.h>

#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

namespace belay::detail::process {
namespace {

struct Captures {
  std::mutex mutex;
  int active = 0;
  std::vector<std::function<void()>> deferred;
};

Captures& captures() {
  static auto* const instance = new Captures;  // Static objects may use it during exit.
  return *instance;
}

}  // namespace

Error forked_error() {
  return Error(ErrorCode::kForked,
               "CUDA was started before this process forked and cannot be used in the child; "
               "fork before the first Context, or exec");
}

void watch(void (*on_exit)()) {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  std::atexit(on_exit);
}

void capture_began() {
  const std::lock_guard lock(captures().mutex);
  ++captures().active;
}

void capture_ended() {
  std::vector<std::function<void()>> due;  // What they hold is released outside the lock.
  const std::lock_guard lock(captures().mutex);
  if (--captures().active == 0) due.swap(captures().deferred);
  for (const auto& action : due) action();
}

void outside_captures(std::function<void()> action) {
  const std::lock_guard lock(captures().mutex);
  if (captures().active > 0) {
    captures().deferred.push_back(std::move(action));
  } else {
    action();
  }
}

}  // namespace belay::detail::process
