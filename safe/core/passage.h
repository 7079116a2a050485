// One operation's way through the gate: checks and ordering when it opens, records when it ends.
//
// It is an object rather than a function that calls the body, because after a call into the driver
// the processor has forgotten belay's code, and each frame to return through costs some 20 ns.
#pragma once

#include "belay/safe/core/launch.h"
#include "belay/safe/core/operand.h"
#include "belay/safe/core/touch.h"
#include "belay/safe/core/visit.h"

namespace belay::detail {

class Passage {
 public:
  enum Capturing : bool { kNeverCaptured, kMayBeCaptured };

  explicit Passage(const Call& call) : call_(call), visit_(call) {}
  ~Passage();

  // Whether the body may run. If not, nothing was enqueued and refusal() says why.
  bool open(const Stream& stream, Operands operands, Capturing capturing);
  [[gnu::cold]] Error refusal() const;

  // The rest requires that it opened.

  Launch& launch() { return launch_; }
  ContextState& context() const { return *launch_.context_; }
  Lane& lane() const { return *launch_.lane_; }

  // Declares one more use, of memory that has no other.
  void add(const Touch& touch) { touches_[count_++] = touch; }

  // Records the operation now, for a caller that goes on to wait for it.
  void commit();

  // Says that nothing was enqueued after all.
  void skip() { pending_ = false; }

  Result<> outcome(const Result<>& result) const {
    if (result.ok()) [[likely]] {
      return {};
    }
    return visit_.blame(result.error());
  }

 private:
  static constexpr std::size_t kMostTouches = 32;

  bool resolve(Operands operands);
  void record();

  // Works out the bytes that each operand covers, and refuses an overlap. With one stream and each
  // operand in a buffer of its own, nothing needs them.
  bool measure(Operands operands);
  [[gnu::cold]] bool open_beside_captures(Capturing capturing);
  [[gnu::cold]] bool refuse(const Error& error);

  const Call& call_;
  Visit visit_;
  Launch launch_;
  Result<> refused_;
  bool pending_ = false;  // Whether there is an operation to record.
  bool exact_ = false;    // Whether the touches have been measured.
  std::size_t count_ = 0;
  Touch touches_[kMostTouches];
};

}  // namespace belay::detail
