// Puts a finished call into words.
#pragma once

#include <cstdint>
#include <string>

#include "belay/sys/entry.h"

namespace belay::sys::internal {

// Such as "cudaSetDevice(device=0) -> cudaSuccess [1.2 us]".
std::string trace_line(const Call& call, Status status, std::int64_t nanoseconds);

}  // namespace belay::sys::internal
