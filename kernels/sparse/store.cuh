// How a lane writes its sums into a row of a sparse-dense product.
#pragma once

#include "belay/kernels/sparse/lanes.cuh"
#include "belay/kernels/sparse/spmm.h"

namespace belay::kernels::sparse {

// The columns of b and c that one lane has.
struct Columns {
  int first = 0;
  int count = 0;
  int spacing = 1;
};

template <class T, class S, int kCount>
__device__ void store_as(const SpmmArgs& args, std::uint32_t row, Columns columns,
                         const S (&sums)[kCount]) {
  const S alpha = read<S>(args.alpha);
  const S beta = read<S>(args.beta);
  T* out = args.c.at<T>(row, columns.first, blockIdx.z);
  const Index step = args.c.col_stride * columns.spacing;
  if (kCount > 1 && columns.count == kCount && step == 1 &&
      is_aligned(out, alignof(Pack<T, kCount>))) {
    Pack<T, kCount> pack = beta == S(0) ? Pack<T, kCount>{} : load_aligned<kCount>(out);
#pragma unroll
    for (int i = 0; i < kCount; ++i) update(pack.at[i], alpha, sums[i], beta);
    return store_aligned(out, pack);
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (i < columns.count) update(out[i * step], alpha, sums[i], beta);
  }
}

// The matrix of the batch is blockIdx.z.
template <class T, class S, int kCount>
__device__ void store(const SpmmArgs& args, std::uint32_t row, Columns columns,
                      const S (&sums)[kCount]) {
  if (sizeof(T) < sizeof(S) && args.output_type != args.type) {
    store_as<S>(args, row, columns, sums);
  } else {
    store_as<T>(args, row, columns, sums);
  }
}

}  // namespace belay::kernels::sparse
