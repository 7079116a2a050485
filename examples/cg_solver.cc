#include "belay/examples/cg_solver.h"

#include "belay/safe/blas/level1.h"
#include "belay/safe/blas/reduce.h"

namespace belay::examples {

static_assert(CgSolver::kStepsPerAdvance % 2 == 0, "a replay must leave r.r where it found it");

Result<CgSolver> CgSolver::create(const Stream& stream, const SparseMatrix<double>& a) {
  CgSolver solver;
  for (auto* vector : {&solver.x_, &solver.r_, &solver.p_, &solver.q_}) {
    BELAY_TRY(*vector, Vector<double>::zeros(stream, a.rows()));
  }
  for (auto* scalar : {&solver.rr_, &solver.next_rr_, &solver.pq_}) {
    BELAY_TRY(*scalar, Vector<double>::zeros(stream, 1));
  }
  BELAY_TRY(const auto times_a, SpmvPlan<double>::create(stream, a));
  BELAY_TRY(solver.steps_, Graph::capture(stream, [&]() -> Result<> {
              for (int i = 0; i < kStepsPerAdvance; ++i) BELAY_TRY(solver.step(stream, times_a));
              return {};
            }));
  return solver;
}

Result<> CgSolver::start(const Stream& stream, VectorView<const double> b) {
  BELAY_TRY(blas::axpby(stream, 0, b, 0, x_));
  BELAY_TRY(blas::copy(stream, b, r_));
  BELAY_TRY(blas::copy(stream, b, p_));
  return blas::dot(stream, b, b, rr_);
}

Result<> CgSolver::step(const Stream& stream, const SpmvPlan<double>& times_a) {
  BELAY_TRY(times_a.execute(stream, p_, q_));
  BELAY_TRY(blas::dot(stream, p_, q_, pq_));
  BELAY_TRY(blas::axpy(stream, -quotient(rr_, pq_), q_, r_));
  BELAY_TRY(blas::dot(stream, r_, r_, next_rr_));
  BELAY_TRY(blas::axpy(stream, quotient(rr_, pq_), p_, x_));
  BELAY_TRY(blas::axpby(stream, 1, r_, quotient(next_rr_, rr_), p_));
  std::swap(rr_, next_rr_);
  return {};
}

Result<double> CgSolver::residual_estimate(const Stream& stream) const {
  return blas::nrm2(stream, r_);
}

}  // namespace belay::examples
