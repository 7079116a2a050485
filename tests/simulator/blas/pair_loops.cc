// The plain loops that stand in for the kernels on two vectors.
#include <array>

#include "belay/kernels/dense/pair.h"
#include "belay/tests/simulator/blas/loops.h"
#include "belay/tests/simulator/device.h"

namespace belay::simulator::dense {
namespace {

using kernels::Turn;

// h11, h21, h12 and h22, with the entries that the flag implies.
std::array<c64, 4> matrix_of(const kernels::TurnPairArgs& args, c64 flag, const auto& h) {
  if (args.turn == Turn::kRotate) {
    const c64 c = value_of(args.c, real_type(args.type)), s = value_of(args.s, args.type);
    return {c, -std::conj(s), s, c};
  }
  if (flag == 0.0) return {1, h(2), h(3), 1};
  if (flag.real() > 0) return {h(1), -1, 1, h(4)};
  return {h(1), h(2), h(3), h(4)};
}

void turn_pair(const kernels::TurnPairArgs& args) {
  const Elements x{args.type, args.x}, y{args.type, args.y};
  const Elements device_h{args.type,
                          {const_cast<void*>(args.device_h), args.device_h ? 5 : 0, 1, 1}};
  if (!x.valid() || !y.valid() || !device_h.valid()) return;
  const auto h = [&](int i) { return args.device_h ? device_h.get(i, 0) : args.h[i]; };
  if (h(0) == -2.0) return;
  const auto [h11, h21, h12, h22] = matrix_of(args, h(0), h);
  for (Index i = 0; i < args.x.rows; ++i) {
    const c64 u = x.get(i, 0), v = y.get(i, 0);
    x.set(i, 0, 0, args.turn == Turn::kSwap ? v : product(h11, u) + product(h12, v));
    y.set(i, 0, 0, args.turn == Turn::kSwap ? u : product(h21, u) + product(h22, v));
  }
}

void add_outer(const kernels::AddOuterArgs& args) {
  const Elements a{args.type, args.a}, x{args.type, args.x}, y{args.type, args.y};
  if (!a.valid() || !x.valid() || !y.valid()) return;
  const c64 alpha = value_of(args.alpha, args.type);
  for (Index j = 0; j < args.a.cols; ++j) {
    const c64 factor = args.conjugate ? std::conj(y.get(j, 0)) : y.get(j, 0);
    for (Index i = 0; i < args.a.rows; ++i) {
      a.set(i, j, 0, a.get(i, j) + times(alpha, product(x.get(i, 0), factor)));
    }
  }
}

const Part kPart([] {
  stand_in<&kernels::turn_pair, &turn_pair>();
  stand_in<&kernels::add_outer, &add_outer>();
});

}  // namespace
}  // namespace belay::simulator::dense
