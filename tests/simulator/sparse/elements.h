// A dense operand of a sparse stand-in, read through its strides.
#pragma once

#include <bit>
#include <cmath>
#include <span>

#include "belay/kernels/sparse/factors.h"
#include "belay/tests/simulator/device.h"

namespace belay::simulator {

struct Elements {
  // Faults the device if the operand is not all in live memory.
  Elements(const kernels::Strided& dense, ElementType type, Index batch, bool conjugated = false)
      : dense(dense), values{dense.data, type, conjugated} {
    if (dense.rows == 0 || dense.cols == 0) return;
    const Index lowest = std::min<Index>(at(dense.rows - 1, 0), 0);
    const Index highest = at(lowest < 0 ? 0 : dense.rows - 1, dense.cols - 1, batch - 1);
    valid = valid_bytes(values.as<std::byte>() + lowest * size_of(type),
                        (highest - lowest + 1) * size_of(type));
  }

  Index at(Index row, Index col, Index matrix = 0) const {
    return row * dense.row_stride + col * dense.col_stride + matrix * dense.batch_stride;
  }
  kernels::sparse::Number operator()(Index row, Index col, Index matrix = 0) const {
    return values[at(row, col, matrix)];
  }

  kernels::Strided dense;
  kernels::sparse::ValueArray values;
  bool valid = true;
};

// The product of two of an array's values on the tensor cores, which round f32 to TF32.
inline kernels::sparse::Number tensor_product(const kernels::sparse::ValueArray& array,
                                              kernels::sparse::Number x,
                                              kernels::sparse::Number y) {
  if (array.type != ElementType::kF32) return array.multiply(x, y);
  const auto rounded = [](double value) -> double {
    if (std::isnan(value)) return value;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(float(value)) + 0x1000) & ~0x1fffU);
  };
  return {rounded(x.re) * rounded(y.re)};
}

}  // namespace belay::simulator
