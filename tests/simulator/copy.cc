// The plain loop that stands in for the copy kernel.
#include "belay/kernels/copy/copy.h"

#include <algorithm>
#include <cstring>

#include "belay/tests/simulator/device.h"

namespace belay::simulator {
namespace {

void copy(const kernels::CopyArgs& a) {
  const auto in_bounds = [&](const void* first, Index row_step, Index col_step) {
    const Index down = (a.rows - 1) * row_step, across = (a.cols - 1) * col_step;
    const Index lowest = std::min<Index>(down, 0) + std::min<Index>(across, 0);
    return valid_bytes(static_cast<const std::byte*>(first) + lowest * a.element_size,
                       (std::abs(down) + std::abs(across) + 1) * a.element_size);
  };
  if (!in_bounds(a.from, a.from_row_step, a.from_col_step) ||
      !in_bounds(a.to, a.to_row_step, a.to_col_step)) {
    return;
  }
  const auto* from = static_cast<const std::byte*>(a.from);
  auto* to = static_cast<std::byte*>(a.to);
  for (Index col = 0; col < a.cols; ++col) {
    for (Index row = 0; row < a.rows; ++row) {
      std::memcpy(to + (row * a.to_row_step + col * a.to_col_step) * a.element_size,
                  from + (row * a.from_row_step + col * a.from_col_step) * a.element_size,
                  a.element_size);
    }
  }
}

const Part kPart(stand_in<&kernels::copy, &copy>);

}  // namespace
}  // namespace belay::simulator
