// Products with, and updates of, one matrix that is given by a triangle in any storage. For the
// BLAS types.
#pragma once

#include "belay/kernels/dense/solve.h"

namespace belay::kernels {

// What a stored triangle stands for.
enum class Meaning : std::uint8_t { kTriangular, kUnitTriangular, kSymmetric, kHermitian };

// A single matrix that is not empty.
struct Half {
  // Whether each line holds the elements from its diagonal one on, and not those up to it.
  constexpr bool trails() const { return lower != stored.by_rows; }

  Squares stored{};
  bool lower = true;
  Meaning meaning = Meaning::kTriangular;
};

// y = alpha * a * x + beta * y, for columns x and y.
struct MultiplyHalfArgs {
  ElementType type{};
  Half a{};
  Strided x{};
  Strided y{};
  Coefficient alpha{};
  Coefficient beta{};
};

// Whether one block does the whole product, so that y may be x.
constexpr bool multiplies_in_place(ElementType type, const Squares& a) {
  return a.side <= 1024 &&
         a.side * std::min(a.side, a.reach) <= (size_of(type) == 16 ? 8192 : 16384);
}

sys::Status multiply_half(const MultiplyHalfArgs& args, sys::cudaStream_t stream);

// a += alpha * x * y' + alpha' * y * x', where ' transposes, and for a Hermitian a also conjugates.
// Without y it is a += alpha * x * x', and a Hermitian a's alpha is then of the real type. a is
// neither banded nor conjugated.
struct UpdateHalfArgs {
  ElementType type{};
  Half a{};
  Strided x{};
  Strided y{};
  Coefficient alpha{};
};

sys::Status update_half(const UpdateHalfArgs& args, sys::cudaStream_t stream);

}  // namespace belay::kernels
