// A matrix of blocks times a dense one, on the tensor cores. It reads the blocks where they lie and
// passes over padding. Each sum is taken in a fixed order.
#pragma once

#include "belay/kernels/sparse/pattern.h"
#include "belay/kernels/sparse/spmm.h"

namespace belay::kernels::sparse {

// Computes `product` with `blocks` in place of its rows and schedule. b has as many columns as c.
// f32 is rounded to TF32.
struct BlockSpmmArgs {
  SpmmArgs product;
  Pattern blocks;

  // Passes over columns whose first block of b is finite, since cuSPARSE gets those right.
  bool only_to_mend = false;
};

// How many neighbouring values of a block's row one lane takes.
constexpr int strip_length(int element_size) { return element_size == 2 ? 8 : 4; }

inline bool suits_block_spmm(const Pattern& a, ElementType type, Index cols, Index batch) {
  return !is_complex(type) && a.block % strip_length(size_of(type)) == 0 &&
         !a.column_major_blocks && a.whole_blocks() && a.rows <= INT32_MAX && cols <= 1 << 20 &&
         batch <= 65535;
}

// Requires a product that suits it. Fails with kNotSupported, even if c is empty, unless the kernel
// was built for this device and that is Hopper or later.
sys::Status block_spmm(const BlockSpmmArgs& args, sys::cudaStream_t stream);

}  // namespace belay::kernels::sparse
