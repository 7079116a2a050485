// What every kernel's launch function shares.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>

#include "belay/kernels/element.h"

namespace belay::kernels {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;

// Blocks for a grid-stride loop over `count` items: enough to cover them, within the grid's limit.
inline unsigned blocks_for(Index count, Index per_block, Index most = 0x7fffffff) {
  return static_cast<unsigned>(std::clamp<Index>(ceil_div(count, per_block), 1, most));
}

struct Grid {
  dim3 blocks;
  dim3 threads;
  std::size_t shared_bytes = 0;
};

// Unlike <<<>>>, returns this launch's own status, whatever the thread's last error was.
template <class... Parameters>
cudaError_t launch(void (*kernel)(Parameters...), const Grid& grid, cudaStream_t stream,
                   std::type_identity_t<Parameters>... arguments) {
  void* pointers[] = {&arguments...};
  return cudaLaunchKernel(kernel, grid.blocks, grid.threads, pointers, grid.shared_bytes, stream);
}

}  // namespace belay::kernels
