// From belay's views to cuBLAS's arguments, and which views cuBLAS cannot be trusted with.
#pragma once

#include <climits>
#include <cstdlib>

#include "belay/safe/blas/structure.h"
#include "belay/sys/cublas_dispatch.h"

namespace belay::detail {

// cuBLAS's functions for the element type T.
template <class T>
struct Blas
    : sys::Blas<
          std::conditional_t<std::same_as<T, c32>, sys::cuComplex,
                             std::conditional_t<std::same_as<T, c64>, sys::cuDoubleComplex, T>>> {};

// An address that becomes whichever element pointer a vendor function takes.
struct Untyped {
  template <class T>
  operator T*() const {
    return static_cast<T*>(const_cast<void*>(address));
  }

  const void* address;
};

// The address that BLAS takes for a vector or a matrix.
inline Untyped start(const Region& region) { return {region.lowest()}; }
inline Untyped start(const Dense& dense) { return start(dense.first); }

inline kernels::Strided strided(const Region& region) { return Dense{region}.strided(); }

// How cuBLAS reaches a matrix from its storage. Requires that a conjugated one is row-major.
inline sys::cublasOperation_t operation_of(bool row_major, bool conjugated) {
  return !row_major ? sys::CUBLAS_OP_N : conjugated ? sys::CUBLAS_OP_C : sys::CUBLAS_OP_T;
}
inline sys::cublasOperation_t operation_of(const Dense& a) {
  return operation_of(a.first.row_major(), a.conjugated);
}

inline sys::cublasFillMode_t fill_of(const Triangular& a) {
  return a.lower_by_columns() ? sys::CUBLAS_FILL_MODE_LOWER : sys::CUBLAS_FILL_MODE_UPPER;
}
inline sys::cublasDiagType_t diagonal_of(const Triangular& a) {
  return a.diagonal == Diagonal::kUnit ? sys::CUBLAS_DIAG_UNIT : sys::CUBLAS_DIAG_NON_UNIT;
}

// For the transposed product, the other side.
inline sys::cublasSideMode_t side_of(Side side, bool transposed) {
  return (side == Side::kLeft) != transposed ? sys::CUBLAS_SIDE_LEFT : sys::CUBLAS_SIDE_RIGHT;
}

// Many of cuBLAS's kernels work out offsets in 32 bits, also behind the 64-bit entry points, and
// fault or go wrong when lines are far apart. Such operands go through packed copies.
inline constexpr Index kLongestLineBytes = 8 << 20;

inline bool is_spread(const Region& m) {
  if (std::uint64_t(m.stride | m.rows | m.cols) < 1 << 13) [[likely]] {
    return false;
  }
  const Index pitch = std::abs(m.stride) * m.element_size;
  return m.outer() > 1 && (pitch > kLongestLineBytes || (m.inner() == 1 && pitch > m.element_size &&
                                                         pitch * m.outer() > INT_MAX));
}

// Whether every cuBLAS routine takes it as it is.
inline bool is_plain(const Dense& m) {
  return !m.first.row_major() && !m.conjugated && !is_spread(m.first);
}

// Lines too long for the kernels that multiply a matrix by a vector, even with no gaps.
inline bool is_vast(const Region& m) {
  return m.stride > 1 << 25 && m.outer() > 1 && m.inner() > 1 &&
         (m.inner() > 1 << 28 || m.stride * m.outer() > INT_MAX);
}

// Otherwise the general products cope, except where the lines are mostly gaps.
inline bool is_scattered(const Region& m) {
  return is_spread(m) && (m.inner() == 1 || m.stride > 16 * m.inner());
}

}  // namespace belay::detail
