// A square matrix in full, band or packed storage, for the loops that stand in for kernels.
#pragma once

#include <cstdlib>

#include "belay/kernels/dense/solve.h"
#include "belay/tests/simulator/blas/loops.h"
#include "belay/tests/simulator/device.h"

namespace belay::simulator::dense {

// One matrix of a batch.
struct Square {
  const std::byte* address(Index row, Index col) const {
    const Index offset = a.by_rows ? a.line_start(row) + col : a.line_start(col) + row;
    return static_cast<const std::byte*>(a.data) +
           (matrix * a.batch_stride + offset) * size_of(type);
  }

  c64 operator()(Index row, Index col) const {
    if (std::abs(row - col) > a.reach) return 0;
    const c64 value = load(type, address(row, col));
    return a.conjugated ? std::conj(value) : value;
  }

  bool valid() const {
    return a.side == 0 || valid_bytes(address(0, 0), address(a.side - 1, a.side - 1) -
                                                         address(0, 0) + size_of(type));
  }

  ElementType type;
  const kernels::Squares& a;
  Index matrix = 0;
};

}  // namespace belay::simulator::dense
