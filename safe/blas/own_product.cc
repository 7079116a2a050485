#include "belay/safe/blas/own_product.h"

#include <algorithm>

namespace belay::detail {
namespace {

kernels::ProductArgs product(ElementType type, const Dense& a, const Dense& b, const Dense& c,
                             Index scratch_bytes) {
  return {type, c.count, a.strided(), b.strided(), c.strided(), {}, {}, nullptr, scratch_bytes};
}

bool suits_small_gemm(Index m, Index n, Index k, Index batch) {
  const int long_extents =
      (m > kernels::kSmallExtent) + (n > kernels::kSmallExtent) + (k > kernels::kSmallExtent);
  return long_extents <= (batch == 1 ? 1 : 0);
}

}  // namespace

OwnProduct OwnProduct::gemv(ElementType type, const Dense& a, const Dense& x, const Dense& y) {
  return {kernels::gemv, product(type, a, x, y, kernels::gemv_scratch_bytes(a.rows(), a.cols()))};
}

std::optional<OwnProduct> OwnProduct::choose(ElementType type, const Dense& a, const Dense& b,
                                             const Dense& c) {
  if (type < ElementType::kF16 || type > ElementType::kF64) return std::nullopt;
  const Index m = c.rows();
  const Index n = c.cols();
  const Index k = a.cols();
  if (c.count == 1 && n == 1 && a.first.row_major()) return gemv(type, a, b, c);
  if (c.count == 1 && m == 1 && !b.first.row_major()) {
    return gemv(type, b.transposed(), a.transposed(), c.transposed());
  }
  if (type < ElementType::kF32 || !suits_small_gemm(m, n, k, c.count)) return std::nullopt;
  const Index scratch = kernels::small_gemm_scratch_bytes(m, n, k);
  return OwnProduct{kernels::small_gemm,
                    c.first.row_major()
                        ? product(type, b.transposed(), a.transposed(), c.transposed(), scratch)
                        : product(type, a, b, c, scratch)};
}

Result<> OwnProduct::run(Work& work, void* scratch) const {
  kernels::ProductArgs call = args;
  call.alpha = work.scalars[0];
  call.beta = work.scalars[1];
  call.scratch = scratch;
  if (scratch == nullptr && call.scratch_bytes > 0) {
    BELAY_TRY(const Workspace* workspace, work.launch.attachment<Workspace>());
    call.scratch = workspace->buffer.data();
    call.scratch_bytes = std::min(call.scratch_bytes, workspace->buffer.bytes());
  }
  return kernel(call, work.launch.stream());
}

}  // namespace belay::detail
