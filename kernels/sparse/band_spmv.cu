#include "belay/kernels/sparse/band_spmv.h"
#include "belay/kernels/sparse/store.cuh"

namespace belay::kernels::sparse {
namespace {

template <class T, class S>
__global__ void __launch_bounds__(kThreads, resident_blocks(sizeof(S) / 2))
    multiply_band(const __grid_constant__ BandSpmvArgs all, const int along_log) {
  await_earlier_kernels();
  const SpmmArgs& args = all.product;
  const Team team{.along_log = along_log};
  const Index row = team.number(blockIdx.x);
  const Index begin = row < args.a.count ? args.a.offsets.raw(row) : 0;
  const Index length = row < args.a.count ? args.a.offsets.raw(row + 1) - begin : 0;
  const Index start = row < args.a.count ? all.band.starts.raw(row) : 0;
  const bool is_short = row < args.a.count && length <= args.schedule.long_row;
  const int first = team.along() * kRun;
  const int stride = kRun << along_log;
  const std::int16_t* distances = all.band.distances + start + first;
  const T* values = static_cast<const T*>(args.values) + begin + first;
  const T* x = args.b.at<T>(row, 0);
  S sum{};
#pragma unroll 1
  for (int left = is_short ? int(length) - first : 0; left > 0;
       left -= stride, distances += stride, values += stride) {
    int away[kRun];
    T entries[kRun];
#pragma unroll
    for (int u = 0; u < kRun; ++u) {
      away[u] = u < left ? distances[u] : 0;
      entries[u] = u < left ? values[u] : T{};
    }
#pragma unroll
    for (int u = 0; u < kRun; ++u) {
      const T element = u < left ? x[away[u] * args.b.row_stride] : T{};
      sum = multiply_add(sum, conjugate_if(args.conjugate_a, S(entries[u])),
                         conjugate_if(args.conjugate_b, S(element)));
    }
  }
  sum = team.sum_along(sum);
  if (is_short && team.along() == 0) store<T>(args, std::uint32_t(row), {.count = 1}, {sum});
}

cudaError_t launch_band_spmv(const BandSpmvArgs& args, cudaStream_t stream) {
  const Team team{.along_log = log_covering(ceil_div(args.product.schedule.mean_length, 3 * kRun))};
  return visit_value_type(args.product.type, [&]<class T>() {
    return launch_early<multiply_band<Native<T>, Native<ScalarOf<T>>>>(
        {team.blocks_for(args.product.a.count), kThreads}, stream, args, team.along_log);
  });
}

}  // namespace

sys::Status band_spmv(const BandSpmvArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&band_spmv, &launch_band_spmv>("band_spmv", args, stream);
}

}  // namespace belay::kernels::sparse
