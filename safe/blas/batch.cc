#include "belay/safe/blas/batch.h"

#include "belay/safe/core/footprint.h"

namespace belay::detail {
namespace {

Index span_of(const Region& matrix) {
  return (matrix.outer() - 1) * matrix.stride + matrix.inner();
}

}  // namespace

Region Dense::cover_batch() const {
  if (empty()) return first.block({});
  if (stride == 0) return first;
  const auto lines = [&](Index number, Index length, Index pitch) {
    return Region{first.stamp,      first.data,        number, length, pitch,
                  Order::kRowMajor, first.element_size};
  };
  const Index reach = (count - 1) * stride;
  if (stride == first.outer() * first.stride) {
    return lines(count * first.outer(), first.inner(), first.stride);
  }
  if (stride >= span_of(first)) return lines(count, span_of(first), stride);
  if (reach + first.inner() <= first.stride) {
    return lines(first.outer(), reach + first.inner(), first.stride);
  }
  return lines(reach + span_of(first), 1, 1);
}

Result<> Dense::check_disjoint(const Call& call, const char* name) const {
  if (count <= 1 || empty() || stride >= span_of(first)) return {};
  // If any two matrices meet, then some later one's first line meets the first matrix.
  Region first_lines = first;
  first_lines.data += stride * first.element_size;
  first_lines.stride = stride;
  (first.row_major() ? first_lines.rows : first_lines.cols) = count - 1;
  if (stride >= first.inner() && !overlap(footprint_of(first), footprint_of(first_lines)))
    return {};
  return call.fail(ErrorCode::kOverlap, "the matrices of ", name, " overlap each other: ", rows(),
                   "x", cols(), " with ld ", first.stride, ", ", stride, " elements apart");
}

Result<Dense> as_batch(const Call& call, const Region& storage, const BatchLayout& layout) {
  const auto& [count, matrix, given_stride] = layout;
  if (count < 0) return call.refuse("the count is ", count, ", below 0");
  if (given_stride.value_or(0) < 0)
    return call.refuse("the stride is ", *given_stride, ", below 0");
  BELAY_TRY(const Index span, storage_for(call, matrix, storage.element_size));

  Region unbounded = storage;
  if (count == 0) unbounded.rows = span;
  BELAY_TRY(const Region first, as_matrix(call, unbounded, matrix));
  if (count <= 1 || span == 0) return Dense{first, count};

  const Index ld = matrix.ld.value_or(0);
  Index stride = given_stride.value_or(0);
  Index needed = 0;
  if ((!given_stride &&
       __builtin_mul_overflow(std::max(ld, first.inner()), first.outer(), &stride)) ||
      __builtin_mul_overflow(count - 1, stride, &needed) ||
      __builtin_add_overflow(needed, span, &needed)) {
    return call.refuse(count, " matrices of ", span, " elements overflow 64-bit positions");
  }
  if (needed > storage.rows) {
    return call.refuse("the storage has ", storage.rows, " elements, ", count, " matrices of ",
                       span, " with stride ", stride, " need ", needed);
  }
  return Dense{first, count, stride};
}

}  // namespace belay::detail
