// Failures that only a kernel can find, such as a pivot that has become zero. The kernel sets a
// flag in pinned memory, and the next wait that depends on its lane reports the error, once.
// Everything here requires the context's lock.
#pragma once

#include <vector>

#include "belay/safe/core/buffer.h"
#include "belay/safe/core/lane.h"

namespace belay::detail {

class ContextState;

class Alarms {
 public:
  // The same flag for the same lane and message, which must be a literal.
  Result<int*> flag(ContextState& context, const Lane& lane, ErrorCode code, const char* message);

  // Requires that the host has just waited on `lane`.
  Result<> check(const Lane& lane) const;

 private:
  struct Alarm {
    const Lane* lane;
    ErrorCode code;
    const char* message;
    Buffer flag;
  };
  std::vector<Alarm> alarms_;
};

}  // namespace belay::detail
