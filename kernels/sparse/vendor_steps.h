// The steps that cover for cuSPARSE's defects and gaps.
#pragma once

#include "belay/kernels/sparse/factors.h"
#include "belay/kernels/sparse/pattern.h"

namespace belay::kernels::sparse {

// For each line of Blocked-ELL. cuSPARSE reads a padding cell as block column 0, and so would bring
// in any NaN there. This copies the indices with padding pointed at a column that the line has.
struct RedirectPadding {
  BELAY_HOST_DEVICE void operator()(Index line) const {
    const Index first = line * pattern.width;
    Index own = kPadding;
    for (Index k = first; k < first + pattern.width; ++k) own = std::max(own, pattern.indices[k]);
    if (own == kPadding) empty_line->note(line);
    for (Index k = first; k < first + pattern.width; ++k) {
      to.set(k, pattern.indices[k] == kPadding ? own : pattern.indices[k]);
    }
  }

  Pattern pattern;
  IndexArray to;
  FirstPosition* empty_line;
};

// For each element of a dense matrix, counted down the columns.
struct FindPositive {
  BELAY_HOST_DEVICE void operator()(Index k) const {
    const Index at = k % dense.rows * dense.row_stride + k / dense.rows * dense.col_stride;
    if (ValueArray{dense.data, type}[at].re > 0) first->note(k);
  }

  Strided dense;
  ElementType type;
  FirstPosition* first;
};

// For each element of c, counted along the lines in which `sums` lies: scales that sum into c.
struct ApplySum {
  BELAY_HOST_DEVICE void operator()(Index k) const {
    const bool by_rows = sums.col_stride == 1;
    const Index row = by_rows ? k / c.cols : k % c.rows;
    const Index col = by_rows ? k % c.cols : k / c.rows;
    const ValueArray from{sums.data, factors.type};
    factors.update({c.data, type}, row * c.row_stride + col * c.col_stride,
                   from[row * sums.row_stride + col * sums.col_stride]);
  }

  ElementType type;
  Strided sums;
  Strided c;
  Factors factors;
};

}  // namespace belay::kernels::sparse
