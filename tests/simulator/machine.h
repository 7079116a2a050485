// The simulator's state, shared by its runtime stand-ins. One lock guards all of it.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "belay/tests/simulator/device.h"
#include "belay/tests/simulator/simulator.h"

namespace belay::simulator {

struct Queue;

// The point at which a queue has run `count` operations.
struct Point {
  std::shared_ptr<Queue> queue;
  std::int64_t count = 0;

  bool reached() const;
};

struct Operation {
  std::function<void()> work = {};
  Point after = {};
  bool held = false;
};

using Recording = std::vector<std::function<void()>>;

struct Queue {
  int device = 0;
  std::deque<Operation> operations;
  std::int64_t done = 0;
  std::optional<Recording> capture;
  bool capture_ruined = false;
};

struct MemoryPool {
  int device;
  std::int64_t used = 0;
  std::int64_t reserved = 0;
};

struct Memory {
  std::int64_t bytes;
  int device;  // -1 for pinned host memory.
  std::shared_ptr<MemoryPool> pool;
  bool usable;  // Stream-ordered memory is not, until its stream gets there.
  bool freed = false;
};

struct Machine {
  using Lock = std::unique_lock<std::recursive_mutex>;

  // Null for a handle that is not a live stream. The null handle is the legacy stream.
  std::shared_ptr<Queue> queue(sys::cudaStream_t stream);
  static Point end_of(const std::shared_ptr<Queue>& queue);

  // Runs what `point` needs and nothing else. Blocks at a hold.
  sys::cudaError_t run_to(const Point& point, Lock& lock);

  // Says whether `point` has been reached. If not, takes one step, so that polling ends.
  sys::cudaError_t poll(const Point& point);

  // Runs everything that is not held.
  void run_all();

  sys::cudaError_t push(const std::shared_ptr<Queue>& queue, Operation operation);

  Options options;
  std::recursive_mutex mutex;
  std::condition_variable_any released;
  sys::cudaError_t fatal = sys::cudaSuccess;
  std::map<sys::cudaStream_t, std::shared_ptr<Queue>> streams;
  std::vector<std::shared_ptr<Queue>> orphans;  // Destroyed streams that still have work.
  std::map<const std::byte*, Memory> memory;
  std::map<std::string, std::set<const void*>> live;  // By kind.

 private:
  // Runs the next operation that `point` needs. False if a hold is in the way.
  bool step(const Point& point);
};

Machine& machine();
int& current_device();

void install_streams();
void install_memory();

}  // namespace belay::simulator
