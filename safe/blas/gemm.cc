#include "belay/safe/blas/gemm.h"

#include "belay/safe/blas/lt_gemm.h"
#include "belay/safe/blas/own_product.h"

namespace belay::detail {
namespace {

// cuBLAS writes by columns, so a row-major c is worked out as its transpose, from b and a.
Result<> classic_gemm(Work& work, const Dense& a, const Dense& b, const Dense& c) {
  const bool flip = c.first.row_major();
  const bool is_gemv = c.rows() == 1 || c.cols() == 1;
  const auto needs_copy = [&](const Dense& m) {
    return (m.conjugated && m.first.row_major() == flip) || (is_gemv && is_scattered(m.first));
  };
  if (needs_copy(a) || needs_copy(b) || needs_copy(c)) [[unlikely]] {
    BELAY_TRY(const Dense plain_a, needs_copy(a) ? work.copy_of(a, a.first.order) : a);
    BELAY_TRY(const Dense plain_b, needs_copy(b) ? work.copy_of(b, b.first.order) : b);
    return work.writing(c, needs_copy(c), c.first.order, [&](const Dense& out) {
      return classic_gemm(work, plain_a, plain_b, out);
    });
  }
  const Dense& left = flip ? b : a;
  const Dense& right = flip ? a : b;
  const auto left_operation = operation_of(left.first.row_major() != flip, left.conjugated);
  const auto right_operation = operation_of(right.first.row_major() != flip, right.conjugated);
  const Region& out = c.first;
  return work.cublas([&](auto blas, auto handle) {
    if (c.count == 1) {
      return blas.gemm(handle, left_operation, right_operation, out.inner(), out.outer(), a.cols(),
                       work.alpha(), start(left), left.first.stride, start(right),
                       right.first.stride, work.beta(), start(out), out.stride);
    }
    return blas.gemmStridedBatched(
        handle, left_operation, right_operation, out.inner(), out.outer(), a.cols(), work.alpha(),
        start(left), left.first.stride, left.stride, start(right), right.first.stride, right.stride,
        work.beta(), start(out), out.stride, c.stride, c.count);
  });
}

// The columns of a matrix, as a batch of one-column matrices.
Dense columns_of(const Region& m) { return {m.block({0, 0, m.rows, 1}), m.cols, m.col_step()}; }

}  // namespace

Result<> gemm(StreamArg stream, const char* name, ElementType type, const Dense& a, const Dense& b,
              const Dense& c, const AnyScalar& alpha, const AnyScalar& beta) {
  const Routine op(stream, name, type, alpha, beta);
  BELAY_TRY(op.match("b", b.rows(), "rows", "a", a.cols(), "columns"));
  BELAY_TRY(op.match("c", c.rows(), "rows", "a", a.rows()));
  BELAY_TRY(op.match("c", c.cols(), "columns", "b", b.cols()));
  BELAY_TRY(op.match_batch("a", a, "c", c.count));
  BELAY_TRY(op.match_batch("b", b, "c", c.count));
  if (c.count > 1) BELAY_TRY(op.check_output("c", c, {{"a", a}, {"b", b}}));
  return op.run({reads("a", a, c), reads("b", b, c), writes("c", c)}, [&](Work& work) -> Result<> {
    if (a.cols() == 0) return work.scale_by_beta(c);
    if (const auto own = OwnProduct::choose(type, a, b, c)) return own->run(work);
    if (type < ElementType::kF32) return unplanned_gemm(work, a, b, c);
    return classic_gemm(work, a, b, c);
  });
}

Result<> gemv_batched(StreamArg stream, ElementType type, const Dense& a, const Region& x,
                      const Region& y, const AnyScalar& alpha, const AnyScalar& beta) {
  const Routine op(stream, "gemv", type);
  BELAY_TRY(op.match("x", x.rows, "rows", "a", a.cols(), "columns"));
  BELAY_TRY(op.match("y", y.rows, "rows", "a", a.rows()));
  BELAY_TRY(op.match("x", x.cols, "columns", "y", y.cols));
  if (a.count != 1) BELAY_TRY(op.match("y", y.cols, "columns", "a", a.count, "matrices"));
  if (a.count == 1) return gemm(stream, "gemv", type, a, {x}, {y}, alpha, beta);
  return gemm(stream, "gemv", type, a, columns_of(x), columns_of(y), alpha, beta);
}

}  // namespace belay::detail
