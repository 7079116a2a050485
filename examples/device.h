// What every example's main() does: choose a device, run, and report an error.
#pragma once

#include <functional>

#include "belay/safe/core/context.h"

namespace belay::examples {

// Runs `job` on the GPU, or says that there is none and runs it on the simulator. Returns the exit
// status.
int run_on_device(const std::function<Result<>(const Context&, const Stream&)>& job);

}  // namespace belay::examples
