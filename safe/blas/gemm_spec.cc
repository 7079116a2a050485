#include "belay/safe/blas/gemm_spec.h"

#include <bit>
#include <limits>
#include <string_view>

namespace belay {
namespace detail {
namespace {

Placement placement_of(const Dense& m) {
  return {m.first.order, m.first.stride, m.stride, alignment_of(m), m.conjugated};
}

Result<Dense> shape_of(const Call& call, const Placement& placement, Index rows, Index cols,
                       Index batch, ElementType type) {
  if (placement.alignment <= 0 || !std::has_single_bit(unsigned(placement.alignment))) {
    return call.refuse("the alignment is ", placement.alignment, ", not a power of two");
  }
  const Region anywhere{.rows = std::numeric_limits<Index>::max() / size_of(type),
                        .element_size = std::uint32_t(size_of(type))};
  BELAY_TRY(Dense shape,
            as_batch(call, anywhere,
                     {batch, {rows, cols, placement.ld, placement.order}, placement.stride}));
  shape.conjugated = placement.conjugated && is_complex(type);
  return shape;
}

}  // namespace

int alignment_of(const Dense& m) {
  return 1 << std::countr_zero(reinterpret_cast<std::uintptr_t>(m.first.data) | kFastAlignment);
}

Result<std::array<Dense, 3>> shapes_of(const Call& call, const GemmSpec& spec,
                                       const std::array<ElementType, 3>& types) {
  const auto about = [&](const char* operand) { return Call{operand, call.location}; };
  BELAY_TRY(Dense a, shape_of(about("GemmSpec.a"), spec.a, spec.m, spec.k, spec.batch, types[0]));
  BELAY_TRY(Dense b, shape_of(about("GemmSpec.b"), spec.b, spec.k, spec.n, spec.batch, types[1]));
  BELAY_TRY(Dense c, shape_of(about("GemmSpec.c"), spec.c, spec.m, spec.n, spec.batch, types[2]));
  if (spec.bias > Bias::kPerColumn || spec.activation > Activation::kGelu) {
    return call.refuse("the bias or the activation is none of the named ones");
  }
  if (spec.c.conjugated) return call.refuse("c is conjugated, which only an input can be");
  BELAY_TRY(c.check_disjoint(call, "c"));
  for (Dense* input : {&a, &b}) {
    if (input->stride == 0) input->count = 1;
  }
  return std::array{a, b, c};
}

std::size_t hash_of(std::initializer_list<Index> fields) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(fields.begin()), fields.size() * sizeof(Index)});
}

}  // namespace detail

GemmSpec GemmSpec::describing(const detail::Dense& a, const detail::Dense& b,
                              const detail::Dense& c) {
  return {c.rows(),
          c.cols(),
          a.cols(),
          c.count,
          detail::placement_of(a),
          detail::placement_of(b),
          detail::placement_of(c)};
}

Result<> GemmSpec::validate(Here here) const {
  using enum ElementType;
  BELAY_TRY(detail::shapes_of({"GemmSpec", here}, *this, {kI8, kI8, kI8}));
  return {};
}

}  // namespace belay

std::size_t std::hash<belay::GemmSpec>::operator()(const belay::GemmSpec& spec) const noexcept {
  using belay::Index;
  const auto of = [](const belay::Placement& p) {
    return Index(belay::detail::hash_of(
        {Index(p.order), p.ld.value_or(-1), p.stride.value_or(-1), p.alignment, p.conjugated}));
  };
  return belay::detail::hash_of({spec.m, spec.n, spec.k, spec.batch, of(spec.a), of(spec.b),
                                 of(spec.c), Index(spec.bias), Index(spec.activation),
                                 spec.allow_tf32, spec.tune});
}
