#include "belay/tests/simulator/blas/loops.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "belay/tests/simulator/device.h"

namespace belay::simulator::dense {
namespace {

using enum ElementType;
using kernels::MapOp;
using kernels::ReduceOp;

c64 value_of(const kernels::Ratio& ratio, ElementType type) {
  c64 value = dense::value_of(ratio.numerator, type);
  if (ratio.divisor != nullptr) {
    const c64 divisor = dense::value_of({.device = ratio.divisor}, type);
    value = divisor == 0.0 ? 0 : value / divisor;
  }
  return ratio.negated ? -value : value;
}

c64 apply(const kernels::MapArgs& args, c64 alpha, c64 a, c64 beta, c64 b) {
  const bool wraps = args.type == kI32;
  const auto wrapped = [](c64 x) { return std::uint32_t(Index(x.real())); };
  const auto sum = [&](c64 x, c64 y) { return wraps ? int(wrapped(x) + wrapped(y)) : x + y; };
  const auto multiply = [&](c64 x, c64 y) {
    return wraps ? int(wrapped(x) * wrapped(y)) : product(x, y);
  };
  switch (args.op) {
    case MapOp::kFill:
      return alpha;
    case MapOp::kCopy:
      return a;
    case MapOp::kConjugate:
      return std::conj(a);
    case MapOp::kAddValue:
      return sum(a, alpha);
    case MapOp::kScale:
      return multiply(alpha, a);
    case MapOp::kAdd:
      return sum(a, b);
    case MapOp::kSubtract:
      return sum(a, -b);
    case MapOp::kMultiply:
      return multiply(a, b);
    case MapOp::kAddScaled:
      return sum(times(alpha, a), b);
    case MapOp::kCombine:
      return sum(times(alpha, a), times(beta, b));
  }
  return NAN;
}

void multiply(const kernels::ProductArgs& args) {
  const Elements a{args.type, args.a}, b{args.type, args.b}, c{args.type, args.c};
  if (!a.valid(args.batch) || !b.valid(args.batch) || !c.valid(args.batch)) return;
  if (args.scratch_bytes > 0 && !valid_bytes(args.scratch, args.scratch_bytes)) return;
  const c64 alpha = dense::value_of(args.alpha, scalar_type(args.type));
  const c64 beta = dense::value_of(args.beta, scalar_type(args.type));
  for (Index matrix = 0; matrix < args.batch; ++matrix) {
    for (Index j = 0; j < args.c.cols; ++j) {
      for (Index i = 0; i < args.c.rows; ++i) {
        c64 sum = 0;
        for (Index k = 0; k < args.a.cols; ++k) {
          sum += product(a.get(i, k, matrix), b.get(k, j, matrix));
        }
        c.set(i, j, matrix, times(alpha, sum) + times(beta, c.get(i, j, matrix)));
      }
    }
  }
}

const Part kPart([] {
  stand_in<&kernels::map, &map>();
  stand_in<&kernels::reduce, &reduce>();
  stand_in<&kernels::gemv, &multiply>();
  stand_in<&kernels::small_gemm, &multiply>();
});

}  // namespace

c64 load(ElementType type, const void* address) {
  return visit_any_element(type, [&]<class T>() {
    T value;
    std::memcpy(static_cast<void*>(&value), address, sizeof value);
    return c64(std::conditional_t<Complex<T>, c64, double>(value));
  });
}

void store(ElementType type, void* address, c64 value) {
  visit_any_element(type, [&]<class T>() {
    T& element = *static_cast<T*>(address);
    if constexpr (Complex<T>) {
      element = T(value);
    } else if constexpr (std::same_as<T, std::int32_t>) {
      element =
          std::isnan(value.real()) ? 0 : T(std::clamp<double>(value.real(), INT_MIN, INT_MAX));
    } else {
      element = T(value.real());
    }
  });
}

std::byte* Elements::address(Index row, Index col, Index matrix) const {
  const Index offset =
      row * layout.row_stride + col * layout.col_stride + matrix * layout.batch_stride;
  return static_cast<std::byte*>(layout.data) + offset * size_of(type);
}

bool Elements::valid(Index batch) const {
  if (layout.rows == 0 || layout.cols == 0) return true;
  const auto [lowest, highest] =
      std::minmax({address(0, 0), address(layout.rows - 1, layout.cols - 1, batch - 1)});
  return valid_bytes(lowest, highest - lowest + size_of(type));
}

ElementType real_type(ElementType type) { return type == kC32 ? kF32 : type == kC64 ? kF64 : type; }

c64 value_of(const kernels::Coefficient& scalar, ElementType type) {
  if (scalar.device != nullptr && !valid_bytes(scalar.device, size_of(type))) return NAN;
  return load(type, scalar.address());
}

void map(const kernels::MapArgs& args) {
  const Elements out{args.type, args.out}, a{args.input_type, args.a}, b{args.input_type, args.b};
  if (!out.valid(args.batch) || !a.valid(args.batch) || !b.valid(args.batch)) return;
  const c64 alpha = value_of(args.alpha, scalar_type(args.type));
  const c64 beta = value_of(args.beta, scalar_type(args.type));
  for (Index matrix = 0; matrix < args.batch; ++matrix) {
    for (Index j = 0; j < args.out.cols; ++j) {
      for (Index i = 0; i < args.out.rows; ++i) {
        const auto get = [&](const Elements& m) {
          return i < m.layout.rows && j < m.layout.cols ? m.get(i, j, matrix) : 0;
        };
        out.set(i, j, matrix, apply(args, alpha, get(a), beta, get(b)));
      }
    }
  }
}

void reduce(const kernels::ReduceArgs& args) {
  const Elements x{args.type, args.x}, y{args.type, args.y};
  if (!x.valid() || !y.valid()) return;
  c64 dot = 0;
  long double total = 0;
  double extreme = 0;
  Index position = -1;
  for (Index i = 0; i < args.x.rows; ++i) {
    const c64 value = x.get(i, 0);
    const long double re = value.real(), im = value.imag();
    if (args.op <= ReduceOp::kDotc) {
      dot += product(args.op == ReduceOp::kDotc ? std::conj(value) : value, y.get(i, 0));
    }
    total += args.op == ReduceOp::kNrm2 ? re * re + im * im : std::abs(re) + std::abs(im);
    const double size =
        double(std::abs(re) + std::abs(im)) * (args.op == ReduceOp::kIamin ? -1 : 1);
    if (i == 0 || (!std::isnan(extreme) && !(size <= extreme))) {
      extreme = size;
      position = i;
    }
  }
  if (args.op <= ReduceOp::kDotc) return store(args.type, args.result, dot);
  if (args.op >= ReduceOp::kIamax) return store(kI64, args.result, double(position));
  store(real_type(args.type), args.result,
        double(args.op == ReduceOp::kNrm2 ? std::sqrt(total) : total));
}

}  // namespace belay::simulator::dense
