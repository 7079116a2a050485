// Views of parts of vectors and matrices, in any kind of memory. Nothing is copied, and a part of
// something const is const. Those that take positions fail when the part does not fit.
//
//   BELAY_TRY(auto tile, block(a, {.row = 1, .col = 2, .rows = 64, .cols = 32}));
//   BELAY_TRY(auto odd, slice(x, {.offset = 1, .size = 50, .increment = 2}));
//   BELAY_TRY(auto table, belay::as_matrix(host_vector, {.rows = 3, .cols = 5, .ld = 7}));
#pragma once

#include <algorithm>

#include "belay/safe/core/view.h"

namespace belay {
namespace detail {

template <class X>
using VectorIn = VectorView<typename ViewOf<X>::element_type, ViewOf<X>::kMemory>;

template <class X>
using MatrixIn = MatrixView<typename ViewOf<X>::element_type, ViewOf<X>::kMemory>;

template <class View>
Result<View> typed(const Result<Region>& region) {
  if (!region) return region.error();
  return View(*region);
}

}  // namespace detail

// Evenly spaced elements, as Slice describes.
template <AnyVector X>
  requires Borrowable<X>
Result<ViewOf<X>> slice(X&& x, const Slice& part, Here here = Here::current()) {
  return detail::typed<ViewOf<X>>(detail::slice({"slice", here}, detail::region_of(x), part));
}

// The same elements, last first.
template <AnyVector X>
  requires Borrowable<X>
ViewOf<X> reversed(X&& x) {
  const detail::Region all = detail::region_of(x);
  return ViewOf<X>(all.line(all.rows - 1, 0, all.rows, -all.stride));
}

// Reads adjacent elements as a matrix. The last column (or row) needs no padding after it.
template <AnyVector X>
  requires Borrowable<X>
Result<detail::MatrixIn<X>> as_matrix(X&& storage, const MatrixLayout& layout,
                                      Here here = Here::current()) {
  return detail::typed<detail::MatrixIn<X>>(
      detail::as_matrix({"as_matrix", here}, detail::region_of(storage), layout));
}

// A sub-matrix, with the order and leading dimension of `a`.
template <AnyMatrix A>
Result<ViewOf<A>> block(A&& a, const Block& part, Here here = Here::current()) {
  return detail::typed<ViewOf<A>>(detail::block({"block", here}, detail::region_of(a), part));
}

// Columns and rows are counted from zero.
template <AnyMatrix A>
Result<detail::VectorIn<A>> column(A&& a, Index index, Here here = Here::current()) {
  return detail::typed<detail::VectorIn<A>>(
      detail::column({"column", here}, detail::region_of(a), index));
}

template <AnyMatrix A>
Result<detail::VectorIn<A>> row(A&& a, Index index, Here here = Here::current()) {
  return detail::typed<detail::VectorIn<A>>(
      detail::column({"row", here}, detail::region_of(a).transposed(), index));
}

// The main diagonal, as long as the shorter side.
template <AnyMatrix A>
detail::VectorIn<A> diagonal(A&& a) {
  const detail::Region all = detail::region_of(a);
  const Index size = std::min(all.rows, all.cols);
  return detail::VectorIn<A>(all.line(0, 0, size, size > 1 ? all.stride + 1 : 1));
}

// The same memory in the other order, with rows and columns exchanged.
template <AnyMatrix A>
ViewOf<A> transposed(A&& a) {
  return ViewOf<A>(detail::region_of(a).transposed());
}

}  // namespace belay
