// A sparse matrix on the host, as the examples read or build it.
#pragma once

#include <vector>

#include "belay/safe/sparse/matrix.h"

namespace belay::examples {

// Zero-based entries in any order. Those at one position add up.
struct Coordinates {
  void add(Index row, Index col, c64 value) {
    row_indices.push_back(std::int32_t(row));
    col_indices.push_back(std::int32_t(col));
    values.push_back(value);
  }

  // The largest magnitude among the values' parts, or 1 if all are zero.
  double scale() const {
    double largest = 0;
    for (const c64 x : values)
      largest = std::max({largest, std::abs(x.real()), std::abs(x.imag())});
    return largest > 0 ? largest : 1;
  }

  Index rows = 0;
  Index cols = 0;
  bool complex = false;
  std::vector<std::int32_t> row_indices = {};
  std::vector<std::int32_t> col_indices = {};
  std::vector<c64> values = {};
};

// The five-point Laplacian of a square grid.
inline Coordinates laplacian(Index side) {
  Coordinates matrix{.rows = side * side, .cols = side * side};
  for (Index i = 0; i < matrix.rows; ++i) {
    matrix.add(i, i, 4);
    if (i % side > 0) matrix.add(i, i - 1, -1);
    if (i % side < side - 1) matrix.add(i, i + 1, -1);
    if (i >= side) matrix.add(i, i - side, -1);
    if (i + side < matrix.rows) matrix.add(i, i + side, -1);
  }
  return matrix;
}

// Dividing by matrix.scale() keeps an iteration's squares in range, whatever the file's units.
template <OneOf<double, c64> T>
Result<SparseMatrix<T>> to_sparse(const Stream& stream, const Coordinates& matrix,
                                  double divisor = 1) {
  std::vector<T> values;
  for (const c64 value : matrix.values) {
    if constexpr (Complex<T>) {
      values.push_back(value / divisor);
    } else {
      values.push_back(value.real() / divisor);
    }
  }
  return SparseMatrix<T>::from_triplets(stream, {.rows = matrix.rows,
                                                 .cols = matrix.cols,
                                                 .row_indices = matrix.row_indices,
                                                 .col_indices = matrix.col_indices,
                                                 .values = values});
}

}  // namespace belay::examples
