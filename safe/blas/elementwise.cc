#include "belay/safe/blas/elementwise.h"

#include "belay/safe/blas/routine.h"

namespace belay::detail {
namespace {

using kernels::MapOp;

// In the order of Elementwise.
constexpr std::pair<const char*, MapOp> kOperations[] = {
    {"fill", MapOp::kFill}, {"add_value", MapOp::kAddValue}, {"scale", MapOp::kScale},
    {"add", MapOp::kAdd},   {"subtract", MapOp::kSubtract},  {"multiply", MapOp::kMultiply}};

}  // namespace

Result<> apply(StreamArg stream, Elementwise op, ElementType type, const Region& x,
               const AnyScalar& value) {
  const auto [name, kernel_op] = kOperations[int(op)];
  const Routine routine(stream, name, type);
  BELAY_TRY(value.check(routine, "value"));
  const kernels::MapArgs args{.op = kernel_op,
                              .type = type,
                              .out = strided(x),
                              .a = op == Elementwise::kFill ? kernels::Strided{} : strided(x),
                              .alpha = {value.coefficient}};
  return routine.run({reads("value", value.region), writes("x", x)},
                     [&](Work& work) { return kernels::map(args, work.launch.stream()); });
}

Result<> apply(StreamArg stream, Elementwise op, ElementType type, const Region& a, const Region& b,
               const Region& out) {
  const auto [name, kernel_op] = kOperations[int(op)];
  const Routine routine(stream, name, type);
  BELAY_TRY(routine.match_shape("a", a, "out", out));
  BELAY_TRY(routine.match_shape("b", b, "out", out));
  const kernels::MapArgs args{
      .op = kernel_op, .type = type, .out = strided(out), .a = strided(a), .b = strided(b)};
  return routine.run({reads("a", a).or_in_place(), reads("b", b).or_in_place(), writes("out", out)},
                     [&](Work& work) { return kernels::map(args, work.launch.stream()); });
}

Result<> convert(StreamArg stream, ElementType from_type, const Region& from, ElementType to_type,
                 const Region& to) {
  const Routine routine(stream, "convert", to_type);
  BELAY_TRY(routine.match_shape("from", from, "to", to));
  const kernels::MapArgs args{.op = MapOp::kCopy,
                              .type = to_type,
                              .input_type = from_type,
                              .out = strided(to),
                              .a = strided(from)};
  return routine.run({reads("from", from).or_in_place(), writes("to", to)},
                     [&](Work& work) { return kernels::map(args, work.launch.stream()); });
}

}  // namespace belay::detail
