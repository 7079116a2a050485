// Conjugate gradients whose scalars stay on the device, so that many steps are one graph launch.
#pragma once

#include <optional>

#include "belay/safe/core/vector.h"
#include "belay/safe/graph/graph.h"
#include "belay/safe/sparse/spmm.h"

namespace belay::examples {

class CgSolver {
 public:
  static constexpr int kStepsPerAdvance = 20;

  // Requires a symmetric positive definite `a`.
  static Result<CgSolver> create(const Stream& stream, const SparseMatrix<double>& a);

  // Begins to solve a x = b from x = 0. Does not wait.
  Result<> start(const Stream& stream, VectorView<const double> b);

  // Enqueues kStepsPerAdvance steps.
  Result<> advance(const Stream& stream) const { return steps_->replay(stream); }

  // The norm of the residual that the recurrence carries, which drifts from the true one. Waits.
  Result<double> residual_estimate(const Stream& stream) const;

  VectorView<const double> solution() const { return x_; }

 private:
  Result<> step(const Stream& stream, const SpmvPlan<double>& times_a);

  Vector<double> x_, r_, p_, q_;      // The solution, residual, direction and a times that.
  Vector<double> rr_, next_rr_, pq_;  // Their dot products.
  std::optional<Graph> steps_;
};

}  // namespace belay::examples
