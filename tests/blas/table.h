// The reference for every dense routine: a plain matrix of long doubles, and school algebra on it.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include "belay/safe/blas/print.h"

namespace belay::test {

using Wide = detail::Widest;

inline constexpr Wide kNaN = std::numeric_limits<long double>::quiet_NaN();

struct Table {
  Table() = default;
  Table(Index rows, Index cols, const std::function<Wide(Index, Index)>& element);

  const Wide& operator()(Index row, Index col) const { return values[row * cols + col]; }
  Wide& operator()(Index row, Index col) { return values[row * cols + col]; }

  Table map(const std::function<Wide(Wide)>& function) const;
  Table transposed() const;
  Table conjugated(bool really = true) const;
  Table adjoint(bool conjugate = true) const { return transposed().conjugated(conjugate); }

  Index rows = 0;
  Index cols = 0;
  std::vector<Wide> values;
};

Table operator+(const Table& a, const Table& b);
Table operator*(const Table& a, const Table& b);

// As in BLAS, a zero factor hides a NaN.
Table operator*(Wide factor, const Table& a);

Table filled(Index rows, Index cols, Wide value);
Table diagonal_of(const Table& column);

}  // namespace belay::test
