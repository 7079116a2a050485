// The reductions of a vector that one kernel can do.
#pragma once

namespace belay::kernels {

enum class ReduceOp : unsigned char {
  kDot,    // The sum of x[i] * y[i].
  kDotc,   // The sum of conj(x[i]) * y[i].
  kAsum,   // The sum of |re| + |im|, as a real number.
  kNrm2,   // The Euclidean norm, as a real number.
  kIamax,  // The Index of the first NaN, else of the first largest |re| + |im|, else -1.
  kIamin,  // Likewise, for the smallest.
};

constexpr const char* name_of(ReduceOp op) {
  constexpr const char* kNames[] = {"dot", "dotc", "asum", "nrm2", "iamax", "iamin"};
  return kNames[int(op)];
}

}  // namespace belay::kernels
