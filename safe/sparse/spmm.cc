#include "belay/safe/sparse/spmm_route.h"

namespace belay::detail::sparse {
namespace {

Result<> execute(const Operation& op, SpmmRoute& route, const Dense& b, const Dense& c,
                 const AnyScalar& alpha, const AnyScalar& beta) {
  const SpmmProblem& problem = route.problem;
  const SpmmSpec& spec = problem.spec;
  BELAY_TRY(check_shape(op, "b", b.first, problem.depth, spec.columns));
  BELAY_TRY(check_shape(op, "c", c.first, problem.rows, spec.columns));
  if (c.count != spec.batch || (b.count != spec.batch && b.count != 1)) {
    return op.refuse("b has ", b.count, " matrices and c has ", c.count, ", the plan's batch is ",
                     spec.batch);
  }
  BELAY_TRY(c.check_disjoint(op, "c"));
  const auto body = [&](Launch& launch) -> Result<> {
    if (c.empty()) return {};
    return route.multiply(launch, {b, c, alpha.coefficient, beta.coefficient});
  };
  return route.workspace.enqueue(op, alpha, beta, {reads("b", b.cover()), writes("c", c.cover())},
                                 body);
}

// cuSPARSE wins where it reads blocks as they lie, and the tuned route would read an index for
// every entry of a rearranged copy.
bool vendor_is_faster(const SpmmProblem& problem) {
  const Pattern& pattern = problem.storage().pattern;
  if (pattern.format == Format::kBlockedEll) return pattern.block >= 8 && problem.spec.columns > 1;
  return pattern.block >= (problem.spec.columns == 1 ? 2 : 8);
}

Result<Dense> zeros(Builder& builder, const SpmmSpec& spec, Index rows, ElementType type,
                    Array& array) {
  BELAY_TRY(array, builder.allocate(capped_product({rows, spec.columns, spec.batch}), size_of(type),
                                    Fill::kZeros));
  const Order order = spec.order.value_or(Order::kColumnMajor);
  return as_batch(builder.op, array->region(size_of(type)),
                  {spec.batch, {.rows = rows, .cols = spec.columns, .order = order}});
}

Result<double> seconds_per_run(Builder& builder, SpmmRoute& route) {
  constexpr int kRuns = 4;
  const SpmmProblem& problem = route.problem;
  const ElementType type = problem.storage().type;
  Array arrays[2];
  BELAY_TRY(const Dense b, zeros(builder, problem.spec, problem.depth, type, arrays[0]));
  BELAY_TRY(const Dense c, zeros(builder, problem.spec, problem.rows, problem.output, arrays[1]));
  const auto once = [&] { return execute(builder.op, route, b, c, {one(type)}, {}); };

  const Stream& stream = builder.op.stream().stream;
  BELAY_TRY(once());
  BELAY_TRY(const Event start, stream.record({.timed = true}));
  for (int run = 0; run < kRuns; ++run) BELAY_TRY(once());
  BELAY_TRY(const Event end, stream.record({.timed = true}));
  BELAY_TRY(const auto time, end.since(start));
  return time.count() / kRuns;
}

// Whether a failure says only that this route cannot serve, so that the other may be tried.
bool declined(const Result<RoutePtr>& route) {
  if (route) return false;
  const ErrorCode code = route.error().code();
  return code == ErrorCode::kNotSupported || code == ErrorCode::kOutOfMemory ||
         code == ErrorCode::kMissingLibrary || code == ErrorCode::kMissingFunction;
}

Result<RoutePtr> choose_route(Builder& builder, const SpmmProblem& problem) {
  const SpmmSpec& spec = problem.spec;
  if (spec.route == SparseRoute::kVendor) return make_vendor_route(builder, problem);
  if (spec.route == SparseRoute::kTuned || (spec.repeatable && !vendor_repeats(problem))) {
    return make_tuned_route(builder, problem);
  }
  if (spec.route == SparseRoute::kAutomatic && vendor_is_faster(problem)) {
    Result<RoutePtr> vendor = make_vendor_route(builder, problem);
    return declined(vendor) ? make_tuned_route(builder, problem) : vendor;
  }
  Result<RoutePtr> tuned = make_tuned_route(builder, problem);
  if (!declined(tuned) && (!tuned || spec.route != SparseRoute::kMeasured)) return tuned;
  Result<RoutePtr> vendor = make_vendor_route(builder, problem);
  if (declined(vendor)) return tuned;
  if (!tuned || !vendor) return vendor;
  BELAY_TRY(const double tuned_time, seconds_per_run(builder, **tuned));
  BELAY_TRY(const double vendor_time, seconds_per_run(builder, **vendor));
  return vendor_time < tuned_time ? vendor : tuned;
}

}  // namespace

SparseRoute AnySpmmPlan::route() const {
  return state_ ? static_cast<const SpmmRoute&>(*state_).kind : SparseRoute::kTuned;
}

Result<> AnySpmmPlan::prepare(StreamArg stream, const char* name, const AnyInput& a,
                              ElementType output, const SpmmSpec& spec) {
  Builder builder(stream, name);
  BELAY_TRY(check_alive(builder.op, "a", a.storage.get()));
  BELAY_TRY(check_counts(
      builder.op,
      {{"columns", spec.columns}, {"batch", spec.batch}, {"memory_limit", spec.memory_limit}}));
  if (a.storage->batch != 1 && a.storage->batch != spec.batch) {
    return builder.op.refuse("a has ", a.storage->batch, " sets of values, the batch is ",
                             spec.batch);
  }
  if (spec.vendor_algorithm != 0 && spec.route != SparseRoute::kVendor) {
    return builder.op.refuse("a vendor_algorithm needs the route kVendor");
  }
  read_matrix(builder, "a", *a.storage);
  BELAY_TRY(state_, choose_route(builder, {a, a.rows(), a.cols(), output, spec}));
  return {};
}

Result<> AnySpmmPlan::run(StreamArg stream, const char* name, const Dense& b, const Dense& c,
                          const AnyScalar& alpha, const AnyScalar& beta) const {
  const Operation op(stream, name);
  BELAY_TRY(check_alive(op, "the plan", state_.get()));
  return execute(op, static_cast<SpmmRoute&>(*state_), b, c, alpha, beta);
}

}  // namespace belay::detail::sparse
