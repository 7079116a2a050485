// Threads that help with large copies. They start on first need.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "belay/safe/core/function_ref.h"

namespace belay::detail {

class Workers {
 public:
  ~Workers();

  // Runs `work` on this thread and on up to `helpers` others, and returns when all have returned.
  // Helpers that are busy elsewhere are not waited for, so any one run must be able to do it all.
  void share(int helpers, FunctionRef<void()> work);

 private:
  struct Job {
    FunctionRef<void()> work;
    int running = 0;
  };

  void serve();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable done_;
  std::deque<Job*> invitations_;
  std::vector<std::thread> threads_;
  bool stopping_ = false;
};

}  // namespace belay::detail
