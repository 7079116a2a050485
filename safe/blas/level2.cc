#include "belay/safe/blas/level2.h"

#include <climits>
#include <cstdlib>

#include "belay/safe/blas/classic_gemm.h"
#include "belay/safe/blas/own_product.h"
#include "belay/safe/blas/substitution.h"

namespace belay::detail {
namespace {

// A vector that cuBLAS can read, conjugated if asked.
Result<Region> readable(Work& work, const Region& vector, bool conjugate) {
  BELAY_TRY(const Dense copy, work.arranged({vector}, vector.order, conjugate));
  return copy.first;
}

// Runs `body(a, x, y)` on operands that are not spread. cuBLAS cannot conjugate a matrix without
// transposing it; with `mirror`, everything else is conjugated instead, which comes to the same.
template <class Body>
Result<> staged(Work& work, bool mirror, bool copy_matrix, const Region& a, const Region& x,
                const Region& y, const Body& body) {
  if (!mirror && !copy_matrix && !is_spread(x) && !is_spread(y)) return body(a, x, y);
  BELAY_TRY(const Dense matrix, copy_matrix ? work.copy_of({a}, a.order) : Dense{a});
  BELAY_TRY(const Region input, readable(work, x, mirror));
  BELAY_TRY(const Dense output, work.copy_of({y}, y.order, mirror));
  if (mirror) BELAY_TRY(work.conjugate_scalars());
  BELAY_TRY(body(matrix.first, input, output.first));
  return work.assign(output, {y}, work.type);
}

// cuBLAS's transposed gemv overruns a y whose length passes 32 bits.
Result<> full_gemv(Work& work, const Region& a, bool conjugated, const Region& x, const Region& y) {
  if (a.row_major() && y.rows > INT_MAX) {
    const auto part = [&](Index row, Index rows) {
      return full_gemv(work, a.block({row, 0, rows, a.cols}), conjugated, x,
                       y.line(row, 0, rows, y.stride));
    };
    BELAY_TRY(part(0, y.rows / 2));
    return part(y.rows / 2, y.rows - y.rows / 2);
  }
  return work.cublas([&](auto blas, auto handle) {
    return blas.gemv(handle, operation_of(a.row_major(), conjugated), a.inner(), a.outer(),
                     work.alpha(), start(a), a.stride, start(x), x.stride, work.beta(), start(y),
                     y.stride);
  });
}

Result<Triangular> unpacked(Work& work, const Triangular& a, Index n) {
  const Region& elements = a.stored.first;
  BELAY_TRY(std::byte * memory, work.temporary(n * n * elements.element_size));
  const Region columns{{}, memory, n, n, n, Order::kColumnMajor, elements.element_size};
  for (Index j = 0, done = 0; j < n; ++j) {
    const Index length = a.lower_by_columns() ? n - j : j + 1;
    const Region from = elements.line(std::exchange(done, done + length), 0, length, 1);
    BELAY_TRY(
        work.assign({from}, {columns.line(a.lower_by_columns() ? j : 0, j, length, 1)}, work.type));
  }
  Triangular full = a;
  full.stored.first = a.row_major ? columns.transposed() : columns;
  full.storage = Storage::kFull;
  return full;
}

Result<> apply_triangle(Work& work, bool solve, const Triangular& a, Index n,
                        const Region& vector) {
  const Region& stored = a.stored.first;
  const auto operation = operation_of(a.row_major, a.stored.conjugated);
  return staged(work, a.stored.conjugated && !a.row_major, is_spread(stored), stored, {}, vector,
                [&](const Region& m, const Region&, const Region& x) {
                  return work.cublas([&](auto blas, auto handle) {
                    const auto with = [&](auto solver, auto product, auto... matrix) {
                      return (solve ? solver : product)(handle, fill_of(a), operation,
                                                        diagonal_of(a), n, matrix..., start(x),
                                                        x.stride);
                    };
                    if (a.storage == Storage::kPacked) return with(blas.tpsv, blas.tpmv, start(m));
                    if (a.storage == Storage::kFull)
                      return with(blas.trsv, blas.trmv, start(m), m.stride);
                    return with(blas.tbsv, blas.tbmv, m.inner() - 1, start(m), m.stride);
                  });
                });
}

Result<> banded_gemv(Work& work, const Region& a, bool conjugated, Band band, const Region& x,
                     const Region& y) {
  if (a.row_major()) band = {band.cols, band.rows, band.above, band.below};
  return work.cublas([&](auto blas, auto handle) {
    return blas.gbmv(handle, operation_of(a.row_major(), conjugated), band.rows, band.cols,
                     band.below, band.above, work.alpha(), start(a), a.stride, start(x), x.stride,
                     work.beta(), start(y), y.stride);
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
      if (is_vast(a.first)) return classic_gemm(work, a, {x}, {y});
    }
    return staged(work, a.conjugated && !a.first.row_major(), is_scattered(a.first), a.first, x, y,
                  [&](const Region& m, const Region& input, const Region& output) {
                    return band != nullptr
                               ? banded_gemv(work, m, a.conjugated, *band, input, output)
                               : full_gemv(work, m, a.conjugated, input, output);
                  });
  });
}

Result<> symv(StreamArg stream, ElementType type, bool hermitian, const Triangular& a,
              const Region& x, const Region& y, const AnyScalar& alpha, const AnyScalar& beta) {
  const Routine op(stream, hermitian ? "hemv" : "symv", type, alpha, beta);
  BELAY_TRY(const Index n, a.check(op, "a"));
  BELAY_TRY(op.match("x", x.rows, "elements", "a", n, "columns"));
  BELAY_TRY(op.match("y", y.rows, "elements", "a", n, "rows"));
  const Region& stored = a.stored.first;
  // Read by columns, a row-major Hermitian matrix is its own conjugate.
  const bool mirror = a.stored.conjugated != (hermitian && is_complex(type) && a.row_major);
  return op.run({reads("a", stored), reads("x", x), writes("y", y)}, [&](Work& work) {
    return staged(work, mirror, is_spread(stored), stored, x, y,
                  [&](const Region& m, const Region& input, const Region& output) {
                    return work.cublas([&]<class T>(Blas<T> blas, auto handle) {
                      const auto call = [&](auto full, auto banded, auto packed) {
                        const auto with = [&](auto function, auto... matrix) {
                          return function(handle, fill_of(a), n, matrix..., start(input),
                                          input.stride, work.beta(), start(output), output.stride);
                        };
                        if (a.storage == Storage::kPacked)
                          return with(packed, work.alpha(), start(m));
                        if (a.storage == Storage::kFull)
                          return with(full, work.alpha(), start(m), m.stride);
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
  return op.run({reads("a", a.stored.first), writes("x", x)}, [&](Work& work) -> Result<> {
    const auto vendor = [&]() -> Result<> {
      if (a.storage != Storage::kPacked || n <= kLongestPacked) {
        return apply_triangle(work, solve, a, n, x);
      }
      BELAY_TRY(const Triangular full, unpacked(work, a, n));
      return apply_triangle(work, solve, full, n, x);
    };
    if (!solve) return vendor();
    work.scalars[0] = kernels::whole_scalar(type, 1);
    return solve_triangle(work, a, {x}, {"trsv: a pivot is zero"}, vendor);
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
      BELAY_TRY(left, readable(work, left, /*conjugate=*/true));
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
  // Read by columns, a row-major Hermitian matrix is its own conjugate, and so takes that update.
  const bool mirror = hermitian && is_complex(type) && a.row_major;
  const Region& other = y != nullptr ? *y : x;
  const auto update = [&](Work& work, const Region& first, const Region& second, const Region& m) {
    return work.cublas([&]<class T>(Blas<T> blas, auto handle) {
      const auto call = [&](auto one, auto two, auto... matrix) {
        if (y == nullptr) {
          return one(handle, fill_of(a), n, work.alpha(), start(first), first.stride, matrix...);
        }
        return two(handle, fill_of(a), n, work.alpha(), start(first), first.stride, start(second),
                   second.stride, matrix...);
      };
      if constexpr (Complex<T>) {
        if (a.storage == Storage::kPacked) return call(blas.hpr, blas.hpr2, start(m));
        if (hermitian) return call(blas.her, blas.her2, start(m), m.stride);
      } else {
        if (a.storage == Storage::kPacked) return call(blas.spr, blas.spr2, start(m));
      }
      return call(blas.syr, blas.syr2, start(m), m.stride);
    });
  };
  return op.run({reads("x", x), reads("y", other), writes("a", a.stored.first)}, [&](Work& work) {
    return work.writing(a.stored, [&](const Dense& out) -> Result<> {
      if (!mirror && !is_spread(x) && !is_spread(other)) return update(work, x, other, out.first);
      BELAY_TRY(const Region first, readable(work, mirror ? other : x, mirror));
      BELAY_TRY(const Region second,
                y == nullptr ? first : readable(work, mirror ? x : other, mirror));
      return update(work, first, second, out.first);
    });
  });
}

}  // namespace belay::detail
