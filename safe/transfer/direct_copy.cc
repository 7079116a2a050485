#include "belay/safe/transfer/direct_copy.h"

#include <algorithm>

#include "belay/kernels/copy/copy.h"

namespace belay::detail {

bool same_run(const Region& a, const Region& b) {
  return a.packed() && b.packed() && (a.order == b.order || a.rows == 1 || a.cols == 1);
}

Region packed_like(const Region& shape, Order order, const Buffer& buffer) {
  Region packed = buffer.region(shape.element_size);
  packed.rows = shape.rows;
  packed.cols = shape.cols;
  packed.order = order;
  packed.stride = std::max<Index>(packed.inner(), 1);
  return packed;
}

Result<> enqueue_copy(Launch& launch, const Region& from, const Region& to) {
  if (from.empty()) return {};
  if (same_run(from, to)) {
    return sys::cudaMemcpyAsync(to.data, from.data, from.bytes(), sys::cudaMemcpyDefault,
                                launch.stream());
  }
  return kernels::copy({from.data, to.data, from.rows, from.cols, from.row_step(), from.col_step(),
                        to.row_step(), to.col_step(), from.element_size},
                       launch.stream());
}

}  // namespace belay::detail
