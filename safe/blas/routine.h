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

#include "belay/safe/blas/scalar.h"
#include "belay/safe/blas/work.h"

namespace belay::detail {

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
    Region region = buffer_.region();
    if (!with_spare) {
      region.data += kSpare;
      region.rows -= kSpare;
    }
    return writes("the plan", region);
  }

 private:
  static constexpr Index kSpare = 256;  // Keeps the rest aligned.

  Buffer buffer_;
};

// Operands of a routine whose output may be a batch. The gate sees a batch only roughly, so
// Routine::check_output() compares these in its place.
inline Operand reads(const char* name, const Dense& input, const Dense& output) {
  return {name, input.cover(), false, false, output.count > 1};
}
inline Operand writes(const char* name, const Dense& output) {
  return {name, output.cover(), true, false, output.count > 1};
}

// Element-wise work of this size takes no longer than its launch, and belay's launch is the
// quicker.
inline bool is_brief(const Region& output) { return output.size() <= 1 << 18; }

class Routine : public Operation {
 public:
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
  Result<> match_shape(const char* name, const Region& a, const char* other,
                       const Region& b) const {
    if (a.rows == b.rows && a.cols == b.cols) return {};
    return refuse(name, " is ", a.rows, "x", a.cols, ", ", other, " is ", b.rows, "x", b.cols);
  }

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

  // Refuses a batch whose matrices share an element with each other or with an input.
  using Inputs = std::initializer_list<std::pair<const char*, const Dense&>>;
  Result<> check_output(const char* name, const Dense& output, Inputs inputs) const;

  // Passes the operands and the scalars through the gate. The body is skipped when every output
  // is empty.
  template <std::size_t kCount>
  [[gnu::always_inline]] Result<> run(const Operand (&operands)[kCount], const auto& body) const {
    union Room {  // Left uninitialized.
      Room() {}
      Operand all[kCount + 2];
    } room;
    Operands declared(operands, kCount);
    if (alpha.on_device || beta.on_device) [[unlikely]] {
      BELAY_TRY(add_scalars(operands, room.all));
      declared = {room.all, kCount + 2};
    }
    bool idle = true;
#pragma GCC unroll 8
    for (const Operand& operand : operands) {
      const Region& region = operand.region;
      if (operand.written) idle &= std::min(region.rows, region.cols) == 0;
    }
    return enqueue(declared, [&](Launch& launch) -> Result<> {
      if (idle) [[unlikely]] {
        return {};
      }
      Work work(launch, type, alpha.coefficient, beta.coefficient);
      return body(work);
    });
  }

  ElementType type;
  const AnyScalar& alpha;
  const AnyScalar& beta;

 private:
  static constexpr AnyScalar kNoScalar = {};

  // Fills `all` with the two scalars and the operands.
  Result<> add_scalars(std::span<const Operand> operands, Operand* all) const;
};

}  // namespace belay::detail
