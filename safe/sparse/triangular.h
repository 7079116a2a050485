// A plan for solving with one triangle of a square sparse matrix, for one right-hand side (SpSV) or
// several (SpSM).
//
//   using Solve = belay::TriangularSolvePlan<double>;
//   BELAY_TRY(auto forward, Solve::create(stream, l, {.triangle = belay::Triangle::kLower}));
//   BELAY_TRY(auto back, Solve::create(stream, transposed(l), {.triangle =
//   belay::Triangle::kUpper})); BELAY_TRY(forward.execute(stream, b, x));
//   BELAY_TRY(back.execute(stream, x, x));
#pragma once

#include "belay/safe/blas/triangle.h"
#include "belay/safe/sparse/plan.h"

namespace belay {

struct TriangularSolveSpec {
  // Of the matrix as it is passed, so after any transposing. The other side is ignored.
  Triangle triangle = Triangle::kLower;
  Diagonal diagonal = Diagonal::kStored;
  Index columns = 1;              // Of b and x.
  Index memory_limit = kNoLimit;  // The most device memory that the plan may keep, in bytes.
};

namespace detail::sparse {

class AnyTriangularSolvePlan : public AnyPlan {
 protected:
  Result<> prepare(StreamArg stream, const AnyInput& a, const TriangularSolveSpec& spec);
  Result<> run(StreamArg stream, const Dense& b, const Region& x, const AnyScalar& alpha) const;
};

}  // namespace detail::sparse

template <BlasElement T>
class TriangularSolvePlan : public detail::sparse::AnyTriangularSolvePlan {
 public:
  // `a` may have any format. Waits, and cannot be captured. Fails with kSingular, naming the first
  // row whose pivot is missing or zero, and with kOutOfMemory beyond the limit.
  static Result<TriangularSolvePlan> create(StreamArg stream, const SparseInput<T>& a,
                                            const TriangularSolveSpec& spec) {
    TriangularSolvePlan plan;
    BELAY_TRY(plan.prepare(stream, a.unsafe_any(), spec));
    return plan;
  }

  // Solves a * x = alpha * b, where x may be b itself. Neither allocates nor waits, and can be
  // captured. Refuses shapes other than the plan's. If an update of the values has made a pivot
  // zero, the next wait for this work fails with kSingular.
  Result<> execute(StreamArg stream, const MatrixInput<T>& b, MatrixView<T> x,
                   const Scalar<T>& alpha = 1) const {
    return run(stream, BatchInput<T>(b).unsafe_dense(), x.unsafe_region(), alpha);
  }
  Result<> execute(StreamArg stream, VectorView<const T> b, VectorView<T> x,
                   const Scalar<T>& alpha = 1) const {
    return run(stream, {b.unsafe_region()}, x.unsafe_region(), alpha);
  }

 private:
  TriangularSolvePlan() = default;
};

}  // namespace belay
