#include "belay/safe/blas/substitution.h"

#include <algorithm>

namespace belay::detail {
namespace {

using enum ElementType;

bool fits_kernel(const Dense& a, const Dense& b) {
  return b.rows() <= kernels::kLargestSubstituted && !is_spread(a.first);
}

// With enough right-hand sides to fill the device, arithmetic counts, and the kernel wastes that of
// the lanes beyond a matrix's last row.
bool wastes_too_much(ElementType type, const Dense& b) {
  const Index n = b.rows();
  const Index most_harmless = type == kF32 ? n : type == kF64 ? 32 : 16;
  return n > most_harmless && 4 * n <= 3 * round_up(n, 32) && b.cols() > 2 &&
         b.count * b.first.size() >= 1 << 19;
}

}  // namespace

bool suits_substitution(ElementType type, const Triangular& a, const Dense& b) {
  const Index n = b.rows();
  if (!fits_kernel(a.stored, b) || wastes_too_much(type, b)) return false;
  if (a.storage == Storage::kBanded || a.storage == Storage::kPacked) return true;
  // cuBLAS spreads a single matrix over several multiprocessors.
  if (b.count == 1 && b.cols() <= 4) {
    return n <= (a.row_major ? 288 : 448) + (size_of(type) == 8 ? 0 : 96);
  }
  // It also turns a large solve into products.
  const Index longest = type == kF32 ? 320 : type == kF64 ? 112 : 64;
  return n <= longest || b.cols() <= 16 || b.count * b.first.size() < (type == kF32 ? 4 : 1) << 20;
}

bool suits_substitution(ElementType type, const Dense& factors, const Dense& b, bool inverts) {
  const Index n = b.rows();
  // cuBLAS has an inverse for each tiny size, where belay's kernel pads to a power of two.
  if (inverts && n < 16 && n != 8 && b.count >= 1 << 14) return false;
  return fits_kernel(factors, b) && !(is_complex(type) && n > 32 && wastes_too_much(type, b));
}

kernels::Squares squares_of(const Dense& a) {
  return {.data = a.first.data,
          .count = a.count,
          .batch_stride = a.stride,
          .side = a.rows(),
          .pitch = a.first.stride,
          .by_rows = a.first.row_major(),
          .conjugated = a.conjugated};
}

kernels::Squares squares_of(const Triangular& a, Index n) {
  const Region& stored = a.stored.first;
  kernels::Squares squares = squares_of(a.stored);
  squares.side = squares.reach = n;
  squares.by_rows = a.row_major;
  if (a.storage == Storage::kBanded) {
    const Index diagonal = a.lower_by_columns() ? 0 : stored.inner() - 1;
    squares.data = stored.data + diagonal * stored.element_size;
    squares.reach = std::min(stored.inner() - 1, n);
    squares.pitch = stored.stride - 1;
  } else if (a.storage == Storage::kPacked) {
    squares.pitch = a.lower_by_columns() ? n - 1 : 1;
    squares.bend = a.lower_by_columns() ? -1 : 1;
  }
  return squares;
}

Result<kernels::PivotReport> PivotReport::open(Launch& launch) const {
  if (!positions.empty()) return kernels::PivotReport{.positions = strided(positions)};
  BELAY_TRY(int* alarm, launch.alarm(ErrorCode::kSingular, message));
  return kernels::PivotReport{.alarm = alarm};
}

Result<> solve_triangle(Work& work, const Triangular& a, const Dense& b, const PivotReport& report,
                        FunctionRef<Result<>()> vendor) {
  const bool unit = a.diagonal == Diagonal::kUnit;
  const bool reports = !unit || !report.positions.empty();
  if (b.empty() || !suits_substitution(work.type, a, b)) {
    if (!b.empty()) BELAY_TRY(vendor());
    if (!reports) return {};
    BELAY_TRY(const kernels::PivotReport where, report.open(work.launch));
    return kernels::find_zero_pivots({work.type, squares_of(a, unit ? 0 : b.rows()), where},
                                     work.launch.stream());
  }
  kernels::SubstituteArgs args{.type = work.type,
                               .a = squares_of(a, b.rows()),
                               .batch = b.count,
                               .b = b.strided(),
                               .alpha = work.scalars[0]};
  (a.triangle == Triangle::kLower ? args.lower : args.upper) =
      unit ? kernels::Sweep::kUnitDiagonal : kernels::Sweep::kStoredDiagonal;
  if (reports) {
    BELAY_TRY(args.report, report.open(work.launch));
  }
  return kernels::substitute(args, work.launch.stream());
}

}  // namespace belay::detail
