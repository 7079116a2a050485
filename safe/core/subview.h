// Views of parts of vectors and matrices, in any kind of memory. Nothing is copied, and a part of
// something const is const. Those that take positions fail when the part does not fit.
//
//   BELAY_TRY(auto tile, block(a, {.row = 1, .col = 2, .rows = 64, .cols = 32}));
//   BELAY_TRY(auto odd, slice(x, {.offset = 1, .size = 50, .increment = 2}));
//   BELAY_TRY(auto table, belay::as_matrix(host_vector, {.rows = 3, .cols = 5, .ld = 7}));
#pragma once

#include <algorithm>
#include <source_location>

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

template <AnyVector X>
  requires Borrowable<X>
Result<ViewOf<X>> slice(X&& x, const Slice& part,
                        std::source_location location = std::source_location::current()) {
  return detail::typed<ViewOf<X>>(detail::slice({"slice", location}, detail::region_of(x), part));
}

template <AnyVector X>
  requires Borrowable<X>
ViewOf<X> reversed(X&& x) {
  const detail::Region all = detail::region_of(x);
  return ViewOf<X>(all.line(all.rows - 1, 0, all.rows, -all.stride));
}

// Reads adjacent elements as a matrix. The last column (or row) needs no padding after it.
template <AnyVector X>
  requires Borrowable<X>
Result<detail::MatrixIn<X>> as_matrix(
    X&& storage, const MatrixLayout& layout,
    std::source_location location = std::source_location::current()) {
  return detail::typed<detail::MatrixIn<X>>(
      detail::as_matrix({"as_matrix", location}, detail::region_of(storage), layout));
}

template <AnyMatrix A>
Result<ViewOf<A>> block(A&& a, const Block& part,
                        std::source_location location = std::source_location::current()) {
  return detail::typed<ViewOf<A>>(detail::block({"block", location}, detail::region_of(a), part));
}

template <AnyMatrix A>
Result<detail::VectorIn<A>> column(
    A&& a, Index index, std::source_location location = std::source_location::current()) {
  return detail::typed<detail::VectorIn<A>>(
      detail::column({"column", location}, detail::region_of(a), index));
}

template <AnyMatrix A>
Result<detail::VectorIn<A>> row(A&& a, Index index,
                                std::source_location location = std::source_location::current()) {
  return detail::typed<detail::VectorIn<A>>(
      detail::column({"row", location}, detail::region_of(a).transposed(), index));
}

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
