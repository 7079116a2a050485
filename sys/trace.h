// Watching what belay does: a log of vendor calls, and NVTX ranges for a profiler.
//
//   $ BELAY_TRACE=1 ./program
//   belay: cudaMemsetAsync(devPtr=0x7f1c00000000, value=0, count=4096, stream=0x55e0) -> ...
//   $ BELAY_NVTX=1 nsys profile ./program
//
// Everything here is thread-safe.
#pragma once

#include <atomic>

namespace belay::sys {

// Sends a line for each call to `sink`, on the caller's thread once the call has returned. Null
// turns tracing off. BELAY_TRACE=1 starts the process with a sink that writes to stderr.
void set_trace_sink(void (*sink)(const char* line));

// Turns Range on or off. BELAY_NVTX=1 starts the process with it on. Returns false if belay was
// built with a toolkit that lacks NVTX's headers.
bool set_ranges(bool on);

// Shows its lifetime as an NVTX range in the domain "belay". Off, it costs a branch.
class Range {
 public:
  // `name` need not outlive the constructor.
  explicit Range(const char* name) {
    if (wanted()) [[unlikely]] {
      open_ = push(name);
    }
  }

  ~Range() {
    if (open_) [[unlikely]] {
      pop();
    }
  }

  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;

  // False if a Range would do nothing.
  static bool wanted() { return mode.load(std::memory_order_relaxed) != kOff; }

 private:
  friend bool set_ranges(bool on);
  enum Mode : unsigned char { kUndecided, kOff, kOn };

  static bool push(const char* name);
  static void pop();

  static std::atomic<Mode> mode;
  bool open_ = false;
};

}  // namespace belay::sys
