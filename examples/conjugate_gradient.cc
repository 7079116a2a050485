// Solves a x = b for a symmetric positive definite matrix, where b is a times a vector of ones.
//
//   ./bazelw run //examples:conjugate_gradient -- [FILE.mtx]
#include <iostream>

#include "belay/examples/cg_solver.h"
#include "belay/examples/main.h"
#include "belay/safe/blas/elementwise.h"
#include "belay/safe/blas/reduce.h"

namespace belay::examples {
namespace {

constexpr double kTolerance = 1e-8;  // Of the residual, relative to b.
constexpr Index kMostStepsPerRow = 20;

Result<> solve(const Stream& stream, const Coordinates& matrix) {
  if (matrix.complex || matrix.rows != matrix.cols) {
    return Error(ErrorCode::kInvalidArgument, "the matrix must be real and square");
  }
  BELAY_TRY(const auto a, to_sparse<double>(stream, matrix, matrix.scale()));
  BELAY_TRY(const auto times_a, SpmvPlan<double>::create(stream, a));
  BELAY_TRY(auto b, Vector<double>::zeros(stream, a.rows()));
  BELAY_TRY(auto ones, Vector<double>::zeros(stream, a.rows()));
  BELAY_TRY(fill(stream, ones, 1));
  BELAY_TRY(times_a.execute(stream, ones, b));
  BELAY_TRY(const double length, blas::nrm2(stream, b));

  BELAY_TRY(auto solver, CgSolver::create(stream, a));
  BELAY_TRY(solver.start(stream, b));
  Index steps = 0;
  for (double estimate = length;
       estimate > kTolerance * length && steps < kMostStepsPerRow * a.rows();
       steps += CgSolver::kStepsPerAdvance) {
    BELAY_TRY(solver.advance(stream));
    BELAY_TRY(estimate, solver.residual_estimate(stream));
  }

  BELAY_TRY(times_a.execute(stream, solver.solution(), b, {.alpha = -1, .beta = 1}));
  BELAY_TRY(const double residual, blas::nrm2(stream, b));
  std::cout << "iterations: " << steps
            << "\ntrue residual: " << (length > 0 ? residual / length : 0) << " (relative to b)\n";
  if (residual <= 10 * kTolerance * length) return {};
  return Error(
      ErrorCode::kNotSupported,
      "did not converge: the matrix is ill-conditioned, or not symmetric positive definite");
}

}  // namespace
}  // namespace belay::examples

int main(int argc, char** argv) { return belay::examples::run(argc, argv, belay::examples::solve); }
