// cuBLAS writes by columns, so a row-major output turns each product into its transpose.
#include "belay/safe/blas/level3.h"

#include "belay/safe/blas/routine.h"

namespace belay::detail {
namespace {

template <class Matrix>
Matrix aligned_with(const Region& output, const Matrix& input) {
  return output.row_major() ? input.transposed() : input;
}

}  // namespace

Result<> triangle_product(StreamArg stream, ElementType type, Reading reading, Side side,
                          const Triangular& a, const Dense& b, const Region& c,
                          const AnyScalar& alpha, const AnyScalar& beta) {
  constexpr const char* kNames[] = {"symm", "hemm", "trmm"};
  const Routine op(stream, kNames[int(reading)], type, alpha, beta);
  const bool triangular = reading == Reading::kTriangular;
  const bool hermitian = reading == Reading::kHermitian && is_complex(type);
  BELAY_TRY(const Index n, a.check(op, "a", triangular));
  BELAY_TRY(op.match_side("a", n, "rows", side, "b", b.first));
  BELAY_TRY(op.match_shape("c", c, "b", b.first));
  const Operand input = triangular ? reads("b", b.first).or_in_place() : reads("b", b.first);
  return op.run({reads("a", a.stored.first), input, writes("c", c)}, [&](Work& work) -> Result<> {
    const Triangular t = aligned_with(c, a);
    // Read by columns, a row-major Hermitian matrix is its own conjugate.
    BELAY_TRY(const Dense m,
              triangular ? work.reachable(t.stored)
                         : work.arranged(t.stored, t.stored.first.order, hermitian && t.row_major));
    BELAY_TRY(const Dense other, work.arranged(aligned_with(c, b), Order::kColumnMajor));
    return work.cublas([&]<class T>(Blas<T> blas, auto handle) {
      const auto where = side_of(side, c.row_major());
      if (triangular) {
        return blas.trmm(handle, where, fill_of(t), operation_of(m), diagonal_of(t), c.inner(),
                         c.outer(), work.alpha(), start(m), m.first.stride, start(other),
                         other.first.stride, start(c), c.stride);
      }
      auto function = blas.symm;
      if constexpr (Complex<T>) function = hermitian ? blas.hemm : function;
      return function(handle, where, fill_of(t), c.inner(), c.outer(), work.alpha(), start(m),
                      m.first.stride, start(other), other.first.stride, work.beta(), start(c),
                      c.stride);
    });
  });
}

Result<> update(StreamArg stream, ElementType type, Reading reading, Update form, const Dense& a,
                const Dense& b, const Triangular& c, const AnyScalar& alpha,
                const AnyScalar& beta) {
  constexpr const char* kNames[2][3] = {{"syrk", "syr2k", "syrkx"}, {"herk", "her2k", "herkx"}};
  const Routine op(stream, kNames[int(reading)][int(form)], type, alpha, beta);
  const bool hermitian = reading == Reading::kHermitian && is_complex(type);
  BELAY_TRY(const Index n, c.check(op, "c"));
  BELAY_TRY(op.match("a", a.rows(), "rows", "c", n));
  BELAY_TRY(op.match_shape("b", b.first, "a", a.first));
  const Region& out = c.stored.first;
  return op.run(
      {reads("a", a.first), reads("b", b.first), writes("c", out)}, [&](Work& work) -> Result<> {
        // Both factors take a's order. In row-major order the Hermitian routines conjugate them.
        const auto factor = [&](const Dense& m) {
          return work.arranged(hermitian && c.row_major ? m.conjugate() : m, a.first.order,
                               hermitian && a.first.row_major());
        };
        BELAY_TRY(const Dense left, factor(c.row_major ? b : a));
        BELAY_TRY(const Dense right, form == Update::kRankK ? left : factor(c.row_major ? a : b));
        return work.cublas([&]<class T>(Blas<T> blas, auto handle) {
          const auto call = [&](auto rank_k, auto rank_2k, auto product) {
            const auto with = [&](auto function, auto... second) {
              return function(handle, fill_of(c), operation_of(left), n, a.cols(), work.alpha(),
                              start(left), left.first.stride, second..., work.beta(), start(out),
                              out.stride);
            };
            if (form == Update::kRankK) return with(rank_k);
            return with(form == Update::kRank2K ? rank_2k : product, start(right),
                        right.first.stride);
          };
          if constexpr (Complex<T>) {
            if (hermitian) return call(blas.herk, blas.her2k, blas.herkx);
          }
          return call(blas.syrk, blas.syr2k, blas.syrkx);
        });
      });
}

Result<> geam(StreamArg stream, ElementType type, const AnyScalar& alpha, const Dense& a,
              const AnyScalar& beta, const Dense& b, const Region& c) {
  const Routine op(stream, "geam", type, alpha, beta);
  BELAY_TRY(op.match_shape("a", a.first, "c", c));
  BELAY_TRY(op.match_shape("b", b.first, "c", c));
  return op.run(
      {reads("a", a.first).or_in_place(), reads("b", b.first).or_in_place(), writes("c", c)},
      [&](Work& work) -> Result<> {
        // In place, cuBLAS wants the very same layout, which a single row or column need not have.
        const auto term = [&](const Dense& m) {
          return work.reachable(
              aligned_with(c, m.first.data == c.data ? Dense{c, 1, 0, m.conjugated} : m));
        };
        BELAY_TRY(const Dense left, term(a));
        BELAY_TRY(const Dense right, term(b));
        return work.cublas([&](auto blas, auto handle) {
          return blas.geam(handle, operation_of(left), operation_of(right), c.inner(), c.outer(),
                           work.alpha(), start(left), left.first.stride, work.beta(), start(right),
                           right.first.stride, start(c), c.stride);
        });
      });
}

Result<> dgmm(StreamArg stream, ElementType type, Side side, const Region& x, const Dense& a,
              const Region& c) {
  const Routine op(stream, "dgmm", type);
  BELAY_TRY(op.match_side("x", x.rows, "elements", side, "a", a.first));
  BELAY_TRY(op.match_shape("c", c, "a", a.first));
  return op.run({reads("x", x), reads("a", a.first).or_in_place(), writes("c", c)},
                [&](Work& work) -> Result<> {
                  BELAY_TRY(const Dense m, work.arranged(aligned_with(c, a), Order::kColumnMajor));
                  return work.cublas([&](auto blas, auto handle) {
                    return blas.dgmm(handle, side_of(side, c.row_major()), c.inner(), c.outer(),
                                     start(m), m.first.stride, start(x), x.stride, start(c),
                                     c.stride);
                  });
                });
}

}  // namespace belay::detail
