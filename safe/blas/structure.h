// Triangles and bands, which take the place of BLAS's flag arguments and of half its names.
//
//   belay::blas::symv(stream, lower(a), x, y);                  // symv
//   belay::blas::symv(stream, lower(banded(lines)), x, y);      // sbmv
//   belay::blas::trsv(stream, adjoint(upper(packed(v))), x);    // tpsv
//   belay::blas::trsm(stream, unit_diagonal(lower(a)), b);
//
// The routine that takes one checks that its storage fits, and touches only the part it names.
#pragma once

#include "belay/safe/blas/batch.h"
#include "belay/safe/blas/triangle.h"

namespace belay {

enum class Storage : unsigned char { kFull, kBanded, kPacked, kBatched };

namespace detail {

// Where a matrix stands in a product.
enum class Side : bool { kLeft, kRight };

// A TriangleView without its types.
struct Triangular {
  Triangular transposed() const {
    const Triangle other = triangle == Triangle::kLower ? Triangle::kUpper : Triangle::kLower;
    return {storage == Storage::kPacked ? stored : stored.transposed(), storage, !row_major, other,
            diagonal};
  }

  // The number of rows. Refuses storage that cannot hold a triangle, and a unit diagonal unless
  // the routine takes one.
  Result<Index> check(const Call& call, const char* name, bool takes_unit_diagonal = false) const;

  // Which triangle it is when the storage is read column by column.
  bool lower_by_columns() const { return (triangle == Triangle::kLower) != row_major; }

  Dense stored;
  Storage storage;
  bool row_major;
  Triangle triangle = Triangle::kLower;
  Diagonal diagonal = Diagonal::kStored;
};

// Storage whose triangle is yet to be named.
template <class T, Storage kStorage>
struct Stored {
  Triangular parts;
};

template <class T, Storage kStorage>
Stored<T, kStorage> stored(const Dense& dense) {
  return {{dense, kStorage, dense.first.row_major()}};
}

}  // namespace detail

// One triangle of a square matrix. The routine says what the other holds: zeros or the mirror
// image.
template <class T, Storage kStorage = Storage::kFull>
class TriangleView {
 public:
  using element_type = T;
  using Const = TriangleView<const T, kStorage>;

  explicit TriangleView(const detail::Triangular& parts) : parts_(parts) {}
  const detail::Triangular& unsafe_parts() const { return parts_; }

  friend TriangleView transposed(const TriangleView& a) {
    return TriangleView(a.parts_.transposed());
  }
  friend Const conjugated(TriangleView a) {
    if (Complex<std::remove_const_t<T>>) a.parts_.stored = a.parts_.stored.conjugate();
    return Const(a.parts_);
  }
  friend Const adjoint(const TriangleView& a) { return conjugated(transposed(a)); }

  // For the triangular routines; the symmetric and Hermitian ones refuse it.
  friend Const unit_diagonal(TriangleView a) {
    a.parts_.diagonal = Diagonal::kUnit;
    return Const(a.parts_);
  }

 private:
  detail::Triangular parts_;
};

// Band storage of a triangle with k diagonals beside the main one. Each column of a column-major
// (k + 1) x n `lines` holds the band's part of a column; each row of a row-major n x (k + 1) one
// holds that of a row. The main diagonal is at the same end of every line.
template <DeviceMatrix A>
auto banded(A&& lines) {
  return detail::stored<typename ViewOf<A>::element_type, Storage::kBanded>(
      {detail::region_of(lines)});
}

// Packed storage: the n (n + 1) / 2 adjacent elements of a triangle, column by column or row by
// row.
template <DeviceVector X>
auto packed(X&& elements, Order order = Order::kColumnMajor) {
  return detail::Stored<typename ViewOf<X>::element_type, Storage::kPacked>{
      {{detail::region_of(elements)}, Storage::kPacked, order == Order::kRowMajor}};
}

// A triangle of a matrix, of each matrix of a batch, or in banded() or packed() storage.
template <class T, Storage kStorage>
TriangleView<T, kStorage> triangle(const detail::Stored<T, kStorage>& storage, Triangle which) {
  return TriangleView<T, kStorage>(
      {storage.parts.stored, kStorage, storage.parts.row_major, which});
}

template <DeviceMatrix A>
auto triangle(A&& a, Triangle which) {
  using T = typename ViewOf<A>::element_type;
  return triangle(detail::stored<T, Storage::kFull>({detail::region_of(a)}), which);
}

template <class T>
auto triangle(const BatchView<T>& batch, Triangle which) {
  return triangle(detail::stored<T, Storage::kBatched>(batch.unsafe_dense()), which);
}

template <class A>
auto lower(A&& a) -> decltype(triangle(a, Triangle::kLower)) {
  return triangle(a, Triangle::kLower);
}

template <class A>
auto upper(A&& a) -> decltype(triangle(a, Triangle::kUpper)) {
  return triangle(a, Triangle::kUpper);
}

// A TriangleView of T, const or not, in one of the given kinds of storage.
template <class A, class T, Storage... kKinds>
concept TriangleOf = (OneOf<A, TriangleView<T, kKinds>, TriangleView<const T, kKinds>> || ...);

// A triangle of a full matrix with the elements of the operand X.
template <class A, class X>
concept FullTriangleFor = TriangleOf<A, ElementOf<X>, Storage::kFull>;

// A TriangleView that is not const.
template <class A, Storage... kKinds>
concept OutputTriangle =
    BlasElement<typename A::element_type> && TriangleOf<A, typename A::element_type, kKinds...>;

// A general matrix with `below` diagonals under the main one and `above` over it.
struct Band {
  Index rows = 0;
  Index cols = 0;
  Index below = 0;
  Index above = 0;
};

// A band and its storage, in which element (i, j) is
//   at (above + i - j, j) of column-major `lines` of (below + above + 1) x cols,
//   at (i, below + j - i) of row-major `lines` of rows x (below + above + 1).
template <class T>
struct BandView {
  MatrixInput<T> lines;
  Band band;

  friend BandView transposed(const BandView& a) {
    return {transposed(a.lines), {a.band.cols, a.band.rows, a.band.above, a.band.below}};
  }
  friend BandView conjugated(const BandView& a) { return {conjugated(a.lines), a.band}; }
  friend BandView adjoint(const BandView& a) { return conjugated(transposed(a)); }
};

template <DeviceMatrix A>
BandView<ElementOf<A>> banded(A&& lines, const Band& band) {
  return {lines, band};
}

}  // namespace belay
