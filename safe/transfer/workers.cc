#include "belay/safe/transfer/workers.h"

namespace belay::detail {

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::share(int helpers, FunctionRef<void()> work) {
  if (helpers <= 0) return work();
  Job job{work};
  std::unique_lock lock(mutex_);
  while (std::ssize(threads_) < helpers) threads_.emplace_back([this] { serve(); });
  invitations_.insert(invitations_.end(), helpers, &job);
  lock.unlock();
  posted_.notify_all();

  work();

  lock.lock();
  std::erase(invitations_, &job);
  done_.wait(lock, [&] { return job.running == 0; });
}

void Workers::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    posted_.wait(lock, [this] { return stopping_ || !invitations_.empty(); });
    if (stopping_) return;
    Job& job = *invitations_.front();
    invitations_.pop_front();
    ++job.running;
    lock.unlock();
    job.work();
    lock.lock();
    if (--job.running == 0) done_.notify_all();
  }
}

}  // namespace belay::detail
