#include "belay/safe/blas/level2.h"

#include <climits>
#include <cstdlib>

#include "belay/safe/blas/own_product.h"

namespace belay::detail {
namespace {

Result<Region> conjugate_copy(Work& work, const Region& vector) {
  BELAY_TRY(const Dense copy, work.arranged(Dense{vector}.conjugate(), vector.order));
  return copy.first;
}

// cuBLAS cannot conjugate a matrix without transposing it. When `mirror` is set, `body(x)` runs on
// the conjugates of everything else, which gives the conjugate of the output.
Result<> mirrored(Work& work, bool mirror, const Region& x, const Region& output,
                  FunctionRef<Result<>(const Region&)> body) {
  if (!mirror) return body(x);
  BELAY_TRY(const Region conjugate_x, conjugate_copy(work, x));
  BELAY_TRY(work.conjugate_scalars());
  const auto flip = [&] { return work.assign(Dense{output}.conjugate(), {output}, work.type); };
  BELAY_TRY(flip());
  const Result<> done = body(conjugate_x);
  BELAY_TRY(flip());
  return done;
}

// cuBLAS's transposed gemv overruns y once its length times its increment passes 32 bits.
Result<> full_gemv(Work& work, const Dense& a, const Region& x, const Region& y) {
  const Index most =
      a.first.row_major() ? std::max<Index>(INT_MAX / std::abs(y.stride), 1) : y.rows;
  for (Index row = 0; row < y.rows; row += most) {
    const Index rows = std::min(most, y.rows - row);
    const Region panel = rows == y.rows ? a.first : a.first.block({row, 0, rows, a.cols()});
    const Region part = rows == y.rows ? y : y.line(row, 0, rows, y.stride);
    BELAY_TRY(work.cublas([&](auto blas, auto handle) {
      return blas.gemv(handle, operation_of(a), panel.inner(), panel.outer(), work.alpha(),
                       start(panel), panel.stride, start(x), x.stride, work.beta(), start(part),
                       part.stride);
    }));
  }
  return {};
}

Result<> banded_gemv(Work& work, const Dense& a, Band band, const Region& x, const Region& y) {
  if (a.first.row_major()) band = {band.cols, band.rows, band.above, band.below};
  return work.cublas([&](auto blas, auto handle) {
    return blas.gbmv(handle, operation_of(a), band.rows, band.cols, band.below, band.above,
                     work.alpha(), start(a), a.first.stride, start(x), x.stride, work.beta(),
                     start(y), y.stride);
  });
}

Result<> check_band(const Routine& op, const Region& lines, const Band& band) {
  const auto& [rows, cols, below, above] = band;
  const Index count = lines.row_major() ? rows : cols;
  if (below >= 0 && above >= 0 && below < lines.inner() && above == lines.inner() - 1 - below &&
      lines.outer() == count) {
    return {};
  }
  return op.refuse("a's storage has ", lines.outer(), " lines of ", lines.inner(),
                   " elements, its band needs ", count, " lines of ", below, " + ", above, " + 1");
}

}  // namespace

Result<> gemv(StreamArg stream, ElementType type, const Dense& a, const Band* band, const Region& x,
              const Region& y, const AnyScalar& alpha, const AnyScalar& beta) {
  const Routine op(stream, "gemv", type, alpha, beta);
  if (band != nullptr) BELAY_TRY(check_band(op, a.first, *band));
  BELAY_TRY(op.match("x", x.rows, "elements", "a", band ? band->cols : a.cols(), "columns"));
  BELAY_TRY(op.match("y", y.rows, "elements", "a", band ? band->rows : a.rows(), "rows"));
  return op.run({reads("a", a.first), reads("x", x), writes("y", y)}, [&](Work& work) -> Result<> {
    if (x.empty()) return work.scale_by_beta({y});  // cuBLAS would leave y as it is.
    if (band == nullptr) {
      if (const auto own = OwnProduct::choose(type, a, {x}, {y})) return own->run(work);
    }
    return mirrored(work, a.conjugated && !a.first.row_major(), x, y, [&](const Region& input) {
      return band != nullptr ? banded_gemv(work, a, *band, input, y) : full_gemv(work, a, input, y);
    });
  });
}

Result<> symv(StreamArg stream, ElementType type, bool hermitian, const Triangular& a,
              const Region& x, const Region& y, const AnyScalar& alpha, const AnyScalar& beta) {
  const Routine op(stream, hermitian ? "hemv" : "symv", type, alpha, beta);
  BELAY_TRY(const Index n, a.check(op, "a"));
  BELAY_TRY(op.match("x", x.rows, "elements", "a", n, "columns"));
  BELAY_TRY(op.match("y", y.rows, "elements", "a", n, "rows"));
  const Region& m = a.stored.first;
  // Read by columns, a row-major Hermitian matrix is its own conjugate.
  const bool mirror = a.stored.conjugated != (hermitian && is_complex(type) && a.row_major);
  return op.run({reads("a", m), reads("x", x), writes("y", y)}, [&](Work& work) {
    return mirrored(work, mirror, x, y, [&](const Region& input) {
      return work.cublas([&]<class T>(Blas<T> blas, auto handle) {
        const auto call = [&](auto full, auto banded, auto packed) {
          const auto with = [&](auto function, auto... matrix) {
            return function(handle, fill_of(a), n, matrix..., start(input), input.stride,
                            work.beta(), start(y), y.stride);
          };
          if (a.storage == Storage::kPacked) return with(packed, work.alpha(), start(m));
          if (a.storage == Storage::kFull) return with(full, work.alpha(), start(m), m.stride);
          return with(banded, m.inner() - 1, work.alpha(), start(m), m.stride);
        };
        if constexpr (Complex<T>) {
          return call(hermitian ? blas.hemv : blas.symv, blas.hbmv, blas.hpmv);
        } else {
          return call(blas.symv, blas.sbmv, blas.spmv);
        }
      });
    });
  });
}

Result<> trmv(StreamArg stream, ElementType type, bool solve, const Triangular& a,
              const Region& x) {
  const Routine op(stream, solve ? "trsv" : "trmv", type);
  BELAY_TRY(const Index n, a.check(op, "a", /*takes_unit_diagonal=*/true));
  BELAY_TRY(op.match("x", x.rows, "elements", "a", n, "columns"));
  const Region& m = a.stored.first;
  return op.run({reads("a", m), writes("x", x)}, [&](Work& work) {
    return mirrored(work, a.stored.conjugated && !a.row_major, {}, x, [&](const Region&) {
      return work.cublas([&](auto blas, auto handle) {
        const auto with = [&](auto solver, auto product, auto... matrix) {
          return (solve ? solver : product)(handle, fill_of(a),
                                            operation_of(a.row_major, a.stored.conjugated),
                                            diagonal_of(a), n, matrix..., start(x), x.stride);
        };
        if (a.storage == Storage::kPacked) return with(blas.tpsv, blas.tpmv, start(m));
        if (a.storage == Storage::kFull) return with(blas.trsv, blas.trmv, start(m), m.stride);
        return with(blas.tbsv, blas.tbmv, m.inner() - 1, start(m), m.stride);
      });
    });
  });
}

Result<> ger(StreamArg stream, ElementType type, bool conjugate, const AnyScalar& alpha,
             const Region& x, const Region& y, const Region& a) {
  const Routine op(stream, conjugate ? "gerc" : "ger", type, alpha);
  BELAY_TRY(op.match("x", x.rows, "elements", "a", a.rows, "rows"));
  BELAY_TRY(op.match("y", y.rows, "elements", "a", a.cols, "columns"));
  return op.run({reads("x", x), reads("y", y), writes("a", a)}, [&](Work& work) -> Result<> {
    Region left = a.row_major() ? y : x;
    const Region& right = a.row_major() ? x : y;
    if (conjugate && is_complex(type) && a.row_major()) {
      BELAY_TRY(left, conjugate_copy(work, left));
    }
    return work.cublas([&]<class T>(Blas<T> blas, auto handle) {
      const auto with = [&](auto function) {
        return function(handle, a.inner(), a.outer(), work.alpha(), start(left), left.stride,
                        start(right), right.stride, start(a), a.stride);
      };
      if constexpr (Complex<T>) {
        return with(conjugate && !a.row_major() ? blas.gerc : blas.geru);
      } else {
        return with(blas.ger);
      }
    });
  });
}

Result<> syr(StreamArg stream, ElementType type, bool hermitian, const AnyScalar& alpha,
             const Region& x, const Region* y, const Triangular& a) {
  const Routine op(stream, hermitian ? (y ? "her2" : "her") : (y ? "syr2" : "syr"), type, alpha);
  BELAY_TRY(const Index n, a.check(op, "a"));
  BELAY_TRY(op.match("x", x.rows, "elements", "a", n, "rows"));
  if (y != nullptr) BELAY_TRY(op.match("y", y->rows, "elements", "a", n, "rows"));
  const Region& m = a.stored.first;
  Region first = x;
  Region second = y != nullptr ? *y : Region{};
  return op.run({reads("x", first), reads("y", second), writes("a", m)},
                [&](Work& work) -> Result<> {
                  if (hermitian && is_complex(type) && a.row_major) {  // Updates the conjugate.
                    BELAY_TRY(first, conjugate_copy(work, first));
                    BELAY_TRY(second, conjugate_copy(work, second));
                    if (y != nullptr) std::swap(first, second);
                  }
                  return work.cublas([&]<class T>(Blas<T> blas, auto handle) {
                    const auto call = [&](auto one, auto two, auto... matrix) {
                      if (y == nullptr) {
                        return one(handle, fill_of(a), n, work.alpha(), start(first), first.stride,
                                   matrix...);
                      }
                      return two(handle, fill_of(a), n, work.alpha(), start(first), first.stride,
                                 start(second), second.stride, matrix...);
                    };
                    if constexpr (Complex<T>) {
                      if (a.storage == Storage::kPacked) return call(blas.hpr, blas.hpr2, start(m));
                      if (hermitian) return call(blas.her, blas.her2, start(m), m.stride);
                    } else {
                      if (a.storage == Storage::kPacked) return call(blas.spr, blas.spr2, start(m));
                    }
                    return call(blas.syr, blas.syr2, start(m), m.stride);
                  });
                });
}

}  // namespace belay::detail
