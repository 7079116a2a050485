// Copies a two-dimensional array between any two layouts, for elements of any size.
#pragma once

#include "belay/kernels/element.h"
#include "belay/sys/cudart.h"

namespace belay::kernels {

// Steps are in elements and may be negative. `involves_host` says that a side is pinned host
// memory. Requires that the two sides share no element and that the array is not empty.
struct CopyArgs {
  const void* from;
  void* to;
  Index rows;
  Index cols;
  Index from_row_step;
  Index from_col_step;
  Index to_row_step;
  Index to_col_step;
  Index element_size;
  bool involves_host = false;
};

sys::Status copy(const CopyArgs& args, sys::cudaStream_t stream);

}  // namespace belay::kernels
