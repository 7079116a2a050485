// Small operands written out in a test.
#pragma once

#include "belay/safe/blas/blas.h"
#include "belay/tests/matchers/matchers.h"
#include "belay/tests/simulator/call_watcher.h"
#include "belay/tests/support/device_test.h"

namespace belay::test {

using matchers::HasElements;
using matchers::HasRows;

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
