#include "belay/tests/sparse/model.h"

#include <cstring>

#include "belay/kernels/sparse/arrays.h"

namespace belay::test {

using kernels::sparse::ValueArray;

Model Model::flipped(bool transpose, bool conjugate) const {
  Model result = transpose ? Model(cols, rows) : Model(rows, cols);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) {
      (transpose ? result(j, i) : result(i, j)) = conjugate ? conj((*this)(i, j)) : (*this)(i, j);
    }
  }
  return result;
}

Model multiply_add(c64 alpha, const Model& a, const Model& b, c64 beta, const Model& c) {
  Model result = c;
  for (c64& value : result.values) value = beta == 0. ? 0 : beta * value;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index k = 0; k < a.cols; ++k) {
      if (a(i, k) == 0.) continue;
      const c64 factor = alpha * a(i, k);
      for (Index j = 0; j < b.cols; ++j) result(i, j) += factor * b(k, j);
    }
  }
  return result;
}

Placed::Placed(const Stream& stream, ElementType type, const std::vector<Model>& batch,
               Placement where)
    : stream_(stream), type_(type), offset_(where.offset) {
  const Model& first = batch.front();
  const Index inner = where.order == Order::kRowMajor ? first.cols : first.rows;
  const Index outer = first.rows + first.cols - inner;
  const Index ld = std::max<Index>(inner + where.padding, 1);
  const Index count = std::ssize(batch) * outer * ld;
  storage_ = must(Vector<std::byte>::zeros(stream, (offset_ + count) * size_of(type)));
  detail::Region elements = storage_.view().unsafe_region();
  elements.element_size = size_of(type);
  elements.data += offset_ * size_of(type);
  elements.rows = count;
  dense_ = must(detail::as_batch({"Placed", {}}, elements,
                                 {std::ssize(batch), {first.rows, first.cols, ld, where.order}}));
  must(copy(stream, encode(batch), storage_));
}

std::vector<std::byte> Placed::encode(const std::vector<Model>& batch) const {
  std::vector<std::byte> bytes(storage_.size(), std::byte{0xff});
  const ValueArray elements{bytes.data(), type_};
  const kernels::Strided to = dense_.strided();
  for (Index matrix = 0; matrix < dense_.count; ++matrix) {
    for (Index k = 0; k < to.rows * to.cols; ++k) {
      const c64 value = batch.at(matrix).values.at(k);
      elements.set(offset_ + matrix * to.batch_stride + k / to.cols * to.row_stride +
                       k % to.cols * to.col_stride,
                   {value.real(), value.imag()});
    }
  }
  return bytes;
}

testing::AssertionResult Placed::holds(const std::vector<Model>& batch, double tolerance) const {
  std::vector<std::byte> actual = must(to_host(stream_, storage_));
  std::vector<std::byte> expected = encode(batch);
  const int size = size_of(type_);
  for (Index k = 0; k < std::ssize(actual) / size; ++k) {
    if (std::memcmp(&actual[k * size], &expected[k * size], size) == 0) continue;
    const auto x = ValueArray{actual.data(), type_}[k];
    const auto y = ValueArray{expected.data(), type_}[k];
    if (std::hypot(x.re - y.re, x.im - y.im) <= tolerance) continue;
    return testing::AssertionFailure()
           << "element " << k - offset_ << " of a " << dense_.rows() << "x" << dense_.cols()
           << " with row step " << dense_.first.row_step() << " is " << c64(x.re, x.im) << ", not "
           << c64(y.re, y.im);
  }
  return testing::AssertionSuccess();
}

c64 Draw::value(ElementType type) {
  const auto part = [&] { return double(coin() ? 1 + below(3) : -1 - below(3)); };
  return {part(), is_complex(type) ? part() : 0};
}

Model Draw::dense(ElementType type, Index rows, Index cols) {
  Model model(rows, cols);
  for (c64& element : model.values) element = value(type);
  return model;
}

Model Draw::sparse(ElementType type, Index rows, Index cols) {
  const Index kind = below(8);
  const Index gap = 2 + below(20);
  Model model(rows, cols);
  for (Index i = 0; i < rows && kind > 0; ++i) {
    for (Index j = 0; j < cols; ++j) {
      const bool stored = kind <= 2   ? std::abs(i - j) < gap / 4 + 1
                          : kind <= 5 ? i % 5 != 3 && below(gap) == 0
                                      : i % 37 == 1 || j % 41 == 2 || below(10 * gap) == 0;
      if (stored) model(i, j) = value(type);
    }
  }
  return model;
}

Index Draw::extent(Index most) { return below(6) == 0 ? below(2) : 2 + below(most - 1); }

Placement Draw::placement() {
  const Order order = coin() ? Order::kRowMajor : Order::kColumnMajor;
  return coin() ? Placement{order} : Placement{order, below(9), below(4)};
}

FormatSpec Draw::format() {
  return {.format = kFormats[below(std::size(kFormats))],
          .block_size = 1 + below(4),
          .block_order = coin() ? Order::kRowMajor : Order::kColumnMajor,
          .slice_size = coin() ? 32 : 1 + below(5)};
}

}  // namespace belay::test
