// Copies between the device and host memory that belay did not pin.
#pragma once

#include "belay/safe/core/gate.h"

namespace belay::detail {

struct HostTransfer {
  Region host;
  Region device;
  bool upload;
  bool blocking;
};

// Requires equal shapes.
Result<> run(const Operation& op, const HostTransfer& transfer);

}  // namespace belay::detail
