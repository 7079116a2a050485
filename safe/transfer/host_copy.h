// Packs and unpacks on the CPU.
#pragma once

#include "belay/safe/core/region.h"

namespace belay::detail {

// Requires host memory with the same shape and order on both sides.
void copy_on_host(const Region& from, const Region& to);

}  // namespace belay::detail
