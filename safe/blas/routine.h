// What every dense routine is made of. It checks its shapes, then says what it touches and calls
// cuBLAS, once for all four element types:
//
//   const Routine op(stream, "axpy", type, alpha);
//   BELAY_TRY(op.match("x", x.rows, "elements", "y", y.rows));
//   return op.run({reads("x", x), writes("y", y)}, [&](Work& work) {
//     return work.cublas([&](auto blas, auto handle) {
//       return blas.axpy(handle, x.rows, work.alpha(), start(x), x.stride, start(y), y.stride);
//     });
//   });
#pragma once

#include <array>
#include <climits>
#include <cstdlib>
#include <vector>

#include "belay/kernels/dense/map.h"
#include "belay/safe/blas/scalar.h"
#include "belay/safe/blas/structure.h"
#include "belay/safe/core/gate.h"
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

// A batch shaped as `shape` at `memory`, each matrix right after the one before.
Dense laid_out_as(const Dense& shape, std::byte* memory, Order order, Index ld);

// Many of cuBLAS's kernels work out offsets in 32 bits, also behind the 64-bit entry points, and
// fault or go wrong when lines are far apart. Such operands go through packed copies.
inline constexpr Index kLongestLineBytes = 8 << 20;

inline bool is_spread(const Region& m) {
  const Index pitch = std::abs(m.stride) * m.element_size;
  return m.outer() > 1 && (pitch > kLongestLineBytes || (m.inner() == 1 && pitch > m.element_size &&
                                                         pitch * m.outer() > INT_MAX));
}

// Whether every cuBLAS routine takes it as it is.
inline bool is_plain(const Dense& m) {
  return !m.first.row_major() && !m.conjugated && !is_spread(m.first);
}

// The general products cope, except where the lines are mostly gaps.
inline bool is_scattered(const Region& m) {
  return is_spread(m) && (m.inner() == 1 || m.stride > 16 * m.inner());
}

// A stream's memory for the partial results of cuBLAS and of belay's products.
struct Workspace {
  static Index bytes_on(const DeviceInfo& device);
  static Result<Workspace> create(Launch& launch);

  Buffer buffer;
};

// A plan's scratch memory, and spare room for one scalar. Declaring even none of it ties the plan
// to its context.
class PlanMemory {
 public:
  static Result<PlanMemory> create(const Operation& op, Index bytes) {
    PlanMemory memory;
    BELAY_TRY(memory.buffer_, op.allocate(kSpare + bytes, 1));
    return memory;
  }

  std::byte* spare() const { return buffer_.data(); }
  std::byte* data() const { return spare() + kSpare; }
  Index bytes() const { return buffer_.bytes(); }
  Operand operand(bool with_spare = false) const {
    const Index first = with_spare ? 0 : kSpare;
    return writes("the plan", buffer_.region().line(first, 0, bytes() - first, 1));
  }

 private:
  static constexpr Index kSpare = 256;  // Keeps the rest aligned.

  Buffer buffer_;
};

// Whether the environment tells cuBLAS to trade precision away, which its pedantic modes prevent.
bool environment_lowers_precision();

// The inside of a routine: its scalars, and temporaries that last until it returns.
class Work {
 public:
  Work(Launch& launch, ElementType type, const kernels::Coefficient& alpha,
       const kernels::Coefficient& beta)
      : launch(launch), type(type), scalars{alpha, beta} {}
  Work(const Work&) = delete;
  ~Work() {
    if (stacked_ > 0) *stack_top_ -= stacked_;
  }

  Untyped alpha() const { return {scalars[0].address()}; }
  Untyped beta() const { return {scalars[1].address()}; }

  // Runs `call(Blas<T>{}, handle)`. The handle looks for scalars where alpha() and beta() are.
  // T is one of `Types`, by default the four of BLAS.
  template <class... Types>
  Result<> cublas(const auto& call) {
    if constexpr (sizeof...(Types) == 0) {
      return cublas<float, double, c32, c64>(call);
    } else {
      BELAY_TRY(const sys::cublasHandle_t handle, prepare_handle());
      return visit_element<Types...>(
          type, [&]<class T>() -> sys::Status { return call(Blas<T>{}, handle); });
    }
  }

  Result<std::byte*> temporary(Index bytes);

  // to = from, or its conjugate where their marks differ. Any excess of `to` becomes zero.
  Result<> assign(const Dense& from, const Dense& to, ElementType elements);

  // The same values in a temporary, with the given order and mark.
  Result<Dense> copy_of(const Dense& a, Order order, bool conjugated = false);

  // As copy_of(), but `a` itself if it has that order and mark and is not spread.
  Result<Dense> arranged(const Dense& a, Order order, bool conjugated = false) {
    const bool fits = a.first.order == order && a.conjugated == conjugated && !is_spread(a.first);
    return fits ? a : copy_of(a, order, conjugated);
  }

  // `a` as operation_of() needs it.
  Result<Dense> reachable(const Dense& a) {
    return arranged(a, a.first.order, a.conjugated && a.first.row_major());
  }

  // Runs `body` on `out`, or if `copied` on a packed copy in the given order, which then goes back.
  Result<> writing(const Dense& out, bool copied, Order order,
                   FunctionRef<Result<>(const Dense&)> body);
  Result<> writing(const Dense& out, const auto& body) {
    return is_spread(out.first) ? writing(out, true, out.first.order, body) : body(out);
  }

  // Runs `body(work, first, count)` on stretches of [0, extent) that make lines short enough not to
  // be spread once they are packed. Each has temporaries of its own.
  Result<> in_panels(Index extent, FunctionRef<Result<>(Work&, Index, Index)> body);

  // out = beta * out, which is all that is left of a product over an empty dimension.
  Result<> scale_by_beta(const Dense& out);

  Result<> conjugate_scalars();

  // Brings both scalars to the device if one is there, through `slot` or else a temporary.
  Result<> gather_scalars(std::byte* slot = nullptr);

  Launch& launch;
  ElementType type;
  std::array<kernels::Coefficient, 2> scalars;

 private:
  struct Stack;

  Result<sys::cublasHandle_t> prepare_handle();

  std::vector<Buffer> temporaries_;
  Index* stack_top_ = nullptr;
  Index stacked_ = 0;
};

class Routine : public Operation {
 public:
  static constexpr std::size_t kMostOperands = 8;

  Routine(StreamArg stream, const char* name, ElementType type, const AnyScalar& alpha,
          const AnyScalar& beta)
      : Operation(stream, name), type(type), alpha(alpha), beta(beta) {}
  Routine(StreamArg stream, const char* name, ElementType type, const AnyScalar& alpha = kNoScalar)
      : Routine(stream, name, type, alpha, alpha) {}

  // Refuses unequal extents, as in "b has 31 rows, a has 32 columns".
  Result<> match(const char* name, Index extent, const char* unit, const char* other,
                 Index other_extent, const char* other_unit = nullptr) const {
    if (extent == other_extent) return {};
    return refuse(name, " has ", extent, " ", unit, ", ", other, " has ", other_extent, " ",
                  other_unit != nullptr ? other_unit : unit);
  }
  Result<> match_shape(const char* name, const Region& a, const char* other, const Region& b) const;

  // Refuses a factor of `extent` rows and columns that does not fit on that side of `b`.
  Result<> match_side(const char* name, Index extent, const char* unit, Side side,
                      const char* other, const Region& b) const {
    return side == Side::kLeft ? match(name, extent, unit, other, b.rows, "rows")
                               : match(name, extent, unit, other, b.cols, "columns");
  }

  // Refuses an input that is neither as long a batch as the output nor a single matrix.
  Result<> match_batch(const char* name, const Dense& input, const char* other, Index count) const {
    return input.count == 1 ? Result<>() : match(name, input.count, "matrices", other, count);
  }

  // Passes the operands and the scalars through the gate. The body is skipped when every output
  // is empty.
  template <std::size_t kCount>
    requires(kCount <= kMostOperands)
  Result<> run(const Operand (&operands)[kCount], const auto& body) const {
    bool idle = true;
    for (const Operand& operand : operands) idle &= !operand.written || operand.region.empty();
    if (alpha.on_device || beta.on_device) return run_with_scalars(operands, idle, body);
    return run_declared({operands, kCount}, idle, body);
  }

  ElementType type;
  const AnyScalar& alpha;
  const AnyScalar& beta;

 private:
  static constexpr AnyScalar kNoScalar = {};

  Result<> run_declared(Operands operands, bool idle, const auto& body) const {
    return enqueue(operands, [&](Launch& launch) -> Result<> {
      if (idle) return {};
      Work work(launch, type, alpha.coefficient, beta.coefficient);
      return body(work);
    });
  }
  Result<> run_with_scalars(std::span<const Operand> operands, bool idle,
                            FunctionRef<Result<>(Work&)> body) const;
};

}  // namespace belay::detail
