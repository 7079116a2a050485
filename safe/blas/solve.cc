#include "belay/safe/blas/solve.h"

#include <climits>

#include "belay/kernels/dense/batched.h"
#include "belay/safe/blas/routine.h"
#include "belay/sys/cudart.h"

namespace belay::detail {
namespace {

// A device array of the addresses of `count` matrices.
Result<Untyped> addresses_of(Work& work, const Dense& batch, Index count) {
  BELAY_TRY(std::byte * list, work.temporary(count * Index{sizeof(void*)}));
  BELAY_TRY(kernels::list_addresses({reinterpret_cast<std::byte**>(list), batch.first.data,
                                     batch.stride * batch.first.element_size, count},
                                    work.launch.stream()));
  return Untyped{list};
}

Region region_or_none(const blas::ZeroPivots& vector) {
  return vector ? vector->unsafe_region() : Region{};
}

Result<> check_report(const Routine& op, const blas::ZeroPivots& zero_pivots, const Dense& a) {
  if (!zero_pivots) return {};
  return op.match("zero_pivots", zero_pivots->size(), "elements", "a", a.count, "matrices");
}

Result<> write_zero_pivots(Work& work, const Dense& a, const Region& positions) {
  if (positions.empty()) return {};
  return kernels::find_zero_pivots({work.type, a.count, a.strided(), strided(positions), nullptr},
                                   work.launch.stream());
}

// Runs `prepare`, then waits to learn whether a has a zero on a diagonal.
Result<> refuse_zero_pivots(const Routine& op, const Dense& a, Operands operands,
                            FunctionRef<Result<>(Work&)> prepare) {
  using Position = unsigned long long;
  BELAY_TRY(const Position found,
            op.fetch<Position>(operands, [&](Launch& launch, Position* out) -> Result<> {
              Work work(launch, op.type, {}, {});
              BELAY_TRY(std::byte * earliest, work.temporary(sizeof(Position)));
              BELAY_TRY(sys::cudaMemsetAsync(earliest, 0xff, sizeof(Position), launch.stream()));
              if (!a.empty()) {
                BELAY_TRY(prepare(work));
                BELAY_TRY(kernels::find_zero_pivots(
                    {op.type, a.count, a.strided(), {}, reinterpret_cast<Position*>(earliest)},
                    launch.stream()));
              }
              return sys::cudaMemcpyAsync(out, earliest, sizeof(Position),
                                          sys::cudaMemcpyDeviceToHost, launch.stream());
            }));
  if (found == ~Position{0}) return {};
  return op.fail(ErrorCode::kSingular, "matrix ", found / a.rows(), " is singular: pivot ",
                 found % a.rows(), " is zero");
}

Result<> check_32_bits(const Routine& op, const char* name, const Dense& m) {
  if (std::max({m.rows(), m.cols(), m.count}) <= INT_MAX) return {};
  return op.fail(ErrorCode::kNotSupported, name, " has ", m.count, " matrices of ", m.rows(), "x",
                 m.cols(), ", the limit for each number is ", INT_MAX);
}

// Runs `body(addresses, ld)` on a batch as the LU routines need it: by columns, with a 32-bit ld.
// Any other goes through a copy, which comes back if it is `written`.
Result<> by_columns(Work& work, const Dense& batch, bool written,
                    FunctionRef<Result<>(Untyped, int)> body) {
  const bool direct = !batch.first.row_major() && batch.first.stride * batch.cols() <= INT_MAX;
  BELAY_TRY(const Dense columns, direct ? batch : work.copy_of(batch, Order::kColumnMajor));
  BELAY_TRY(const Untyped addresses, addresses_of(work, columns, batch.count));
  BELAY_TRY(body(addresses, int(columns.first.stride)));
  return direct || !written ? Result<>() : work.assign(columns, batch, work.type);
}

// getrs and getri: `call(blas, handle, factors, ld, out, ld)`, where both are address lists.
Result<> with_factors(const Routine& op, const AnyLu& lu, const char* name, const Dense& out,
                      FunctionRef<Result<>(Work&, Untyped, int, Untyped, int)> call) {
  const Dense& a = lu.factors;
  if (lu.pivots.bytes() != a.count * a.rows() * Index{sizeof(int)}) {
    return op.fail(ErrorCode::kExpired, "lu was moved from");
  }
  BELAY_TRY(op.match(name, out.rows(), "rows", "lu", a.rows()));
  BELAY_TRY(op.match(name, out.count, "matrices", "lu", a.count));
  BELAY_TRY(check_32_bits(op, name, out));
  BELAY_TRY(out.check_disjoint(op, name));
  return op.run(
      {reads("lu", a.cover()), reads("lu", lu.pivots.region()), writes(name, out.cover())},
      [&](Work& work) {
        return by_columns(work, a, false, [&](Untyped factors, int factors_ld) {
          return by_columns(work, out, true, [&](Untyped results, int results_ld) {
            return call(work, factors, factors_ld, results, results_ld);
          });
        });
      });
}

Result<> solve_triangles(Work& work, Side side, const Triangular& a, const Dense& b) {
  const Region& out = b.first;
  const Triangular t = out.row_major() ? a.transposed() : a;
  BELAY_TRY(const Dense m, work.reachable(t.stored));
  const auto call = [&](auto function, auto handle, Untyped matrix, Untyped results,
                        auto... count) {
    return function(handle, side_of(side, out.row_major()), fill_of(t), operation_of(m),
                    diagonal_of(t), out.inner(), out.outer(), work.alpha(), matrix, m.first.stride,
                    results, out.stride, count...);
  };
  if (b.count == 1) {
    return work.cublas(
        [&](auto blas, auto handle) { return call(blas.trsm, handle, start(m), start(b)); });
  }
  BELAY_TRY(const Untyped matrices, addresses_of(work, m, b.count));
  BELAY_TRY(const Untyped results, addresses_of(work, b, b.count));
  return work.cublas([&](auto blas, auto handle) {
    return call(blas.trsmBatched, handle, matrices, results, b.count);
  });
}

}  // namespace

Result<> trsm(StreamArg stream, ElementType type, Side side, const Triangular& a, const Dense& b,
              const AnyScalar& alpha, const blas::ZeroPivots& zero_pivots) {
  const Routine op(stream, "trsm", type, alpha);
  BELAY_TRY(const Index n, a.check(op, "a", /*takes_unit_diagonal=*/true));
  BELAY_TRY(op.match_side("a", n, "rows", side, "b", b.first));
  BELAY_TRY(op.match_batch("a", a.stored, "b", b.count));
  BELAY_TRY(check_report(op, zero_pivots, a.stored));
  BELAY_TRY(b.check_disjoint(op, "b"));

  const Operand input = reads("a", a.stored.cover());
  const Operand output = writes("b", b.cover());
  const Region report = region_or_none(zero_pivots);
  Dense diagonals = a.stored;
  if (a.diagonal == Diagonal::kUnit) diagonals.first.rows = 0;
  if (a.storage == Storage::kBatched && !zero_pivots && !diagonals.empty()) {
    BELAY_TRY(refuse_zero_pivots(op, diagonals, {input, output}, [](Work&) { return Result<>(); }));
  }
  return op.run({input, writes("zero_pivots", report), output}, [&](Work& work) -> Result<> {
    BELAY_TRY(write_zero_pivots(work, diagonals, report));
    return b.empty() ? Result<>() : solve_triangles(work, side, a, b);
  });
}

Result<AnyLu> getrf(StreamArg stream, ElementType type, const Dense& a,
                    const blas::ZeroPivots& zero_pivots) {
  const Routine op(stream, "getrf", type);
  BELAY_TRY(op.match("a", a.rows(), "rows", "a", a.cols(), "columns"));
  BELAY_TRY(check_report(op, zero_pivots, a));
  BELAY_TRY(check_32_bits(op, "a", a));
  BELAY_TRY(a.check_disjoint(op, "a"));
  BELAY_TRY(Buffer pivots, op.allocate(a.count * a.rows(), sizeof(int)));

  const auto factor = [&](Work& work) -> Result<> {
    BELAY_TRY(std::byte * status, work.temporary(a.count * Index{sizeof(int)}));
    return by_columns(work, a, true, [&](Untyped matrices, int ld) {
      return work.cublas([&](auto blas, auto handle) {
        return blas.getrfBatched(handle, int(a.rows()), matrices, ld, pivots.data<int>(),
                                 Untyped{status}, int(a.count));
      });
    });
  };
  const Region report = region_or_none(zero_pivots);
  const Operand operands[] = {writes("pivots", pivots.region()), writes("zero_pivots", report),
                              writes("a", a.cover())};
  if (zero_pivots) {
    BELAY_TRY(op.run(operands, [&](Work& work) -> Result<> {
      if (!a.empty()) BELAY_TRY(factor(work));
      return write_zero_pivots(work, a, report);
    }));
  } else {
    BELAY_TRY(refuse_zero_pivots(op, a, {operands, std::size(operands)}, factor));
  }
  return AnyLu{a, std::move(pivots)};
}

Result<> getrs(StreamArg stream, ElementType type, const AnyLu& lu, blas::Form form,
               const Dense& b) {
  const auto operation = operation_of(form != blas::Form::kPlain, form == blas::Form::kAdjoint);
  return with_factors(Routine(stream, "getrs", type), lu, "b", b,
                      [&](Work& work, Untyped factors, int lda, Untyped results, int ldb) {
                        return work.cublas([&](auto blas, auto handle) {
                          int bad_argument = 0;
                          return blas.getrsBatched(handle, operation, int(b.rows()), int(b.cols()),
                                                   factors, lda, lu.pivots.data<int>(), results,
                                                   ldb, &bad_argument, int(b.count));
                        });
                      });
}

Result<> getri(StreamArg stream, ElementType type, const AnyLu& lu, const Dense& inverse) {
  const Routine op(stream, "getri", type);
  BELAY_TRY(op.match_shape("inverse", inverse.first, "lu", lu.factors.first));
  return with_factors(
      op, lu, "inverse", inverse,
      [&](Work& work, Untyped factors, int lda, Untyped results, int ldc) -> Result<> {
        BELAY_TRY(std::byte * status, work.temporary(inverse.count * Index{sizeof(int)}));
        return work.cublas([&](auto blas, auto handle) {
          return blas.getriBatched(handle, int(inverse.rows()), factors, lda, lu.pivots.data<int>(),
                                   results, ldc, Untyped{status}, int(inverse.count));
        });
      });
}

}  // namespace belay::detail
