#include "belay/tests/blas/table.h"

namespace belay::test {

Table::Table(Index rows, Index cols, const std::function<Wide(Index, Index)>& element)
    : rows(rows), cols(cols) {
  values.reserve(rows * cols);
  for (Index at = 0; at < rows * cols; ++at) values.push_back(element(at / cols, at % cols));
}

Table Table::map(const std::function<Wide(Wide)>& function) const {
  return {rows, cols, [&](Index i, Index j) { return function((*this)(i, j)); }};
}

Table Table::transposed() const {
  return {cols, rows, [&](Index i, Index j) { return (*this)(j, i); }};
}

Table Table::conjugated(bool really) const {
  return map([&](Wide x) { return really ? std::conj(x) : x; });
}

Table operator+(const Table& a, const Table& b) {
  return {a.rows, a.cols, [&](Index i, Index j) { return a(i, j) + b(i, j); }};
}

Table operator*(const Table& a, const Table& b) {
  const Table columns = b.transposed();
  return {a.rows, b.cols, [&](Index i, Index j) {
            const auto* x = reinterpret_cast<const long double*>(a.values.data() + i * a.cols);
            const auto* y =
                reinterpret_cast<const long double*>(columns.values.data() + j * a.cols);
            long double re = 0;
            long double im = 0;
            for (Index k = 0; k < 2 * a.cols; k += 2) {
              re += x[k] * y[k] - x[k + 1] * y[k + 1];
              im += x[k] * y[k + 1] + x[k + 1] * y[k];
            }
            return Wide(re, im);
          }};
}

Table operator*(Wide factor, const Table& a) {
  return a.map([&](Wide x) { return factor == 0.0L ? 0 : factor * x; });
}

Table filled(Index rows, Index cols, Wide value) {
  return {rows, cols, [&](Index, Index) { return value; }};
}

Table diagonal_of(const Table& column) {
  return {column.rows, column.rows, [&](Index i, Index j) { return i == j ? column(i, 0) : 0; }};
}

}  // namespace belay::test
