// Copies between vectors, or between matrices, of the same shape and element type.
//
//   std::vector<float> values = ...;
//   BELAY_TRY(auto x, belay::to_device(stream, values));
//   BELAY_TRY(auto table, belay::as_matrix(values, {.rows = 3, .cols = 5, .ld = 7}));
//   BELAY_TRY(belay::copy(stream, table, a));
//   BELAY_TRY(std::vector<float> first, belay::to_host(stream, *row(a, 0)));
//
// Increments, leading dimensions and orders may differ between the two sides. Padding and gaps in
// the destination are never written.
#pragma once

#include <vector>

#include "belay/safe/core/matrix.h"
#include "belay/safe/core/stream.h"
#include "belay/safe/core/subview.h"
#include "belay/safe/core/vector.h"

namespace belay {
namespace detail {

struct CopySide {
  template <Viewable X>
  explicit CopySide(X&& x)
      : region(region_of(x)), memory(ViewOf<X>::kMemory), rank(ViewOf<X>::kRank) {}

  Region region;
  Memory memory;
  int rank;
};

Result<> copy(StreamArg stream, const CopySide& from, const CopySide& to,
              const char* name = "copy");
Result<> copy_between(StreamArg from_stream, const CopySide& from, const Stream& to_stream,
                      const CopySide& to);

}  // namespace detail

template <class From, class To>
concept Copyable = Writable<To> && Borrowable<To> && SameElement<From, To> &&
                   ViewOf<From>::kRank == ViewOf<To>::kRank && (OnDevice<From> || OnDevice<To>);

// The memory's kind decides whether this waits. With plain host memory on either side, it returns
// when the copy is complete. With device, pinned or lent memory it only enqueues.
//
// Fails when the shapes differ, when the sides share an element, or when one has expired or belongs
// to another context than the stream.
template <class From, class To>
  requires Copyable<From, To>
Result<> copy(StreamArg stream, From&& from, To&& to) {
  return detail::copy(stream, detail::CopySide(from), detail::CopySide(to));
}

// Copies device memory from one context to another, each side ordered on its own stream. Waits only
// for a pending call that can fail on the device, such as a triangular solve. Fails as copy() does,
// during a capture, and when both streams are of one context.
template <OnDevice From, OnDevice To>
  requires Copyable<From, To>
Result<> copy_between(StreamArg from_stream, From&& from, const Stream& to_stream, To&& to) {
  return detail::copy_between(from_stream, detail::CopySide(from), to_stream, detail::CopySide(to));
}

// A new packed device vector or matrix with the same elements and order. Waits and fails as copy()
// does, or fails with kOutOfMemory.
template <Viewable From, class T = ElementOf<From>,
          class Owner = std::conditional_t<AnyVector<From>, Vector<T>, Matrix<T>>>
Result<Owner> to_device(StreamArg stream, From&& from) {
  const detail::Call call{"to_device", stream.location};
  const detail::CopySide source(from);
  const detail::Region& shape = source.region;
  Owner to;
  if constexpr (AnyVector<From>) {
    BELAY_TRY(to, call.claim(Owner::unsafe_uninitialized(stream, shape.rows)));
  } else {
    const MatrixLayout packed{.rows = shape.rows, .cols = shape.cols, .order = shape.order};
    BELAY_TRY(to, call.claim(Owner::unsafe_uninitialized(stream, packed)));
  }
  BELAY_TRY(detail::copy(stream, source, detail::CopySide(to), call.name));
  return to;
}

// Waits, and returns the elements. Fails as copy() does, and during a capture.
template <DeviceVector From>
Result<std::vector<ElementOf<From>>> to_host(StreamArg stream, From&& from) {
  std::vector<ElementOf<From>> values(view_of(from).size());
  BELAY_TRY(detail::copy(stream, detail::CopySide(from), detail::CopySide(values), "to_host"));
  return values;
}

// The same for a matrix, whose elements come packed in the given order.
template <DeviceMatrix From>
Result<std::vector<ElementOf<From>>> to_host(StreamArg stream, From&& from,
                                             Order order = Order::kColumnMajor) {
  const auto shape = view_of(from);
  std::vector<ElementOf<From>> values(shape.size());
  BELAY_TRY(auto to,
            as_matrix(values, {.rows = shape.rows(), .cols = shape.cols(), .order = order}));
  BELAY_TRY(detail::copy(stream, detail::CopySide(from), detail::CopySide(to), "to_host"));
  return values;
}

}  // namespace belay
