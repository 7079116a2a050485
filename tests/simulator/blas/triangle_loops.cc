// The plain loops that stand in for the kernels of level 2 on a triangle.
#include <algorithm>
#include <vector>

#include "belay/kernels/dense/triangle.h"
#include "belay/tests/simulator/blas/square.h"

namespace belay::simulator::dense {
namespace {

using kernels::Meaning;

// Calls `body(row, col)` for each element that is stored.
void for_each_stored(const kernels::Half& a, const auto& body) {
  for (Index far = 0; far < a.stored.side; ++far) {
    for (Index near = std::max<Index>(far - a.stored.reach, 0); near <= far; ++near) {
      a.lower ? body(far, near) : body(near, far);
    }
  }
}

void multiply_half(const kernels::MultiplyHalfArgs& args) {
  const Square a{args.type, args.a.stored};
  const Elements x{args.type, args.x}, y{args.type, args.y};
  if (!a.valid() || !x.valid() || !y.valid()) return;
  if (args.x.data == args.y.data && !kernels::multiplies_in_place(args.type, args.a.stored)) {
    return fault("multiply_half cannot work in place at this size");
  }
  const Meaning meaning = args.a.meaning;
  std::vector<c64> sums(args.y.rows);
  for_each_stored(args.a, [&](Index i, Index j) {
    c64 value = i == j && meaning == Meaning::kUnitTriangular ? 1 : a(i, j);
    if (i == j && meaning == Meaning::kHermitian) value = value.real();
    sums[i] += product(value, x.get(j, 0));
    if (i == j || meaning < Meaning::kSymmetric) return;
    sums[j] += product(meaning == Meaning::kHermitian ? std::conj(value) : value, x.get(i, 0));
  });
  const c64 alpha = value_of(args.alpha, args.type), beta = value_of(args.beta, args.type);
  for (Index i = 0; i < args.y.rows; ++i) {
    y.set(i, 0, 0, times(alpha, sums[i]) + times(beta, y.get(i, 0)));
  }
}

void update_half(const kernels::UpdateHalfArgs& args) {
  const Square a{args.type, args.a.stored};
  const bool two = args.y.data != nullptr, hermitian = args.a.meaning == Meaning::kHermitian;
  const Elements x{args.type, args.x}, y{args.type, two ? args.y : args.x};
  if (!a.valid() || !x.valid() || !y.valid()) return;
  const c64 alpha = value_of(args.alpha, hermitian && !two ? real_type(args.type) : args.type);
  if (alpha == 0.0) return;
  const auto mirror = [&](c64 value) { return hermitian ? std::conj(value) : value; };
  const auto term = [&](Index i, Index j) {
    return product(product(alpha, x.get(i, 0)), mirror(y.get(j, 0)));
  };
  for_each_stored(args.a, [&](Index i, Index j) {
    const c64 sum = a(i, j) + term(i, j) + (two ? mirror(term(j, i)) : 0);
    store(args.type, const_cast<std::byte*>(a.address(i, j)),
          hermitian && i == j ? sum.real() : sum);
  });
}

const Part kPart([] {
  stand_in<&kernels::multiply_half, &multiply_half>();
  stand_in<&kernels::update_half, &update_half>();
});

}  // namespace
}  // namespace belay::simulator::dense
