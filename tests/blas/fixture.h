// Small operands written out in a test.
#pragma once

#include "belay/safe/blas/blas.h"
#include "belay/tests/matchers/matchers.h"
#include "belay/tests/simulator/call_watcher.h"
#include "belay/tests/support/device_test.h"

namespace belay::test {

using matchers::HasElements;
using matchers::HasRows;

// The smallest and the largest element, found on the device.
template <class T>
std::pair<float, float> range_of(const Stream& stream, const MatrixView<T>& a) {
  auto all = must(Vector<float>::zeros(stream, a.size()));
  must(convert(stream, a, must(as_matrix(all, {a.rows(), a.cols()}))));
  const auto at = [&](Result<std::optional<Index>> i) {
    return must(to_host(stream, must(element(all, *must(std::move(i))))))[0];
  };
  return {at(blas::iamin(stream, all)), at(blas::iamax(stream, all))};
}

inline auto IsAll(float value) { return testing::Pair(value, value); }

class DenseTest : public DeviceTest {
 protected:
  template <class T = float>
  Vector<T> vector(const std::vector<Given<T>>& values) {
    return must(to_device(stream, values));
  }

  // Column-major, though written row by row.
  Matrix<float> matrix(const std::vector<std::vector<float>>& rows) {
    Matrix<float> a = zeros(std::ssize(rows), std::ssize(rows[0]));
    for (Index i = 0; i < a.rows(); ++i) must(copy(stream, rows[i], must(row(a, i))));
    return a;
  }

  Matrix<float> zeros(Index rows, Index cols) { return filled<float>({rows, cols}, 0); }

  template <class T>
  Matrix<T> filled(const MatrixLayout& layout, ScalarOf<T> value) {
    Matrix<T> a = must(Matrix<T>::unsafe_uninitialized(stream, layout));
    must(fill(stream, a, value));
    return a;
  }
};

}  // namespace belay::test
