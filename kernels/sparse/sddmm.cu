#include "belay/kernels/sparse/lanes.cuh"
#include "belay/kernels/sparse/sddmm.h"
#include "belay/kernels/sparse/spmm.h"

namespace belay::kernels::sparse {
namespace {

constexpr int kPieces = 2;  // Loads from each row that a lane has in flight.

// The rows of a and b for some consecutive slots. Padding reads row 0, and is not stored.
struct Run {
  __device__ Run(const Keys& positions, Index first) {
#pragma unroll
    for (int u = 0; u < kRun; ++u) {
      keys[u] = first + u < positions.count ? positions.keys[first + u]
                                            : positions.first_of(positions.rows);
    }
  }

  __device__ bool stored(const Keys& positions, int u) const {
    return keys[u] >> 32 != Tally(positions.rows);
  }
  __device__ std::uint32_t row(const Keys& positions, int u) const {
    return stored(positions, u) ? keys[u] >> 32 : 0;
  }
  __device__ std::uint32_t col(int u) const { return std::uint32_t(keys[u]); }

  Tally keys[kRun];
};

template <class T, int kPerLoad>
struct Pieces {
  // From column `k` on, `gap` apart, with zeros past the row's end.
  __device__ void load(const Strided& dense, std::uint32_t row, Index k, int gap) {
    const Index step = kPerLoad > 1 ? 1 : dense.col_stride;
    const T* from = dense.at<T>(row, 0) + k * step;
#pragma unroll
    for (int p = 0; p < kPieces; ++p) {
      at[p] = p == 0 || k + p * gap < dense.cols ? load_aligned<kPerLoad>(from + p * gap * step)
                                                 : Pack<T, kPerLoad>{};
    }
  }

  Pack<T, kPerLoad> at[kPieces];
};

// Neighbouring slots mostly share the row of a, which is then loaded once.
template <class T, int kPerLoad, class S>
__device__ void multiply_run(const SddmmArgs& args, Team team, const Run& run, S (&sums)[kRun]) {
  const int gap = kPerLoad << team.along_log;
#pragma unroll 1
  for (Index k = team.along() * kPerLoad; k < args.a.cols; k += kPieces * gap) {
    Pieces<T, kPerLoad> a;
    Pieces<T, kPerLoad> b[kRun];
    a.load(args.a, run.row(args.positions, 0), k, gap);
#pragma unroll
    for (int u = 0; u < kRun; ++u) b[u].load(args.b, run.col(u), k, gap);
#pragma unroll
    for (int u = 0; u < kRun; ++u) {
      const std::uint32_t row = run.row(args.positions, u);
      if (u > 0 && row != run.row(args.positions, u - 1)) a.load(args.a, row, k, gap);
#pragma unroll
      for (int i = 0; i < kPieces * kPerLoad; ++i) {
        const S x = conjugate_if(args.conjugate_a, S(a.at[i / kPerLoad].at[i % kPerLoad]));
        const S y = conjugate_if(args.conjugate_b, S(b[u].at[i / kPerLoad].at[i % kPerLoad]));
        sums[u] = multiply_add(sums[u], x, y);
      }
    }
  }
  team.sum_each_along(sums);
}

// In each round a team takes a run of slots, and has the next one's positions on their way.
template <class T, class S, int kPerLoad>
__global__ void __launch_bounds__(kThreads, 3)
    multiply_at_entries(const __grid_constant__ SddmmArgs args, const Team team, const int rounds) {
  await_earlier_kernels();
  const int per_round = kRun * (kThreads >> team.along_log);
  Index first = team.number(blockIdx.x * rounds) * kRun;
  Run next(args.positions, first);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round, first += per_round) {
    const Run run = next;
    if (round + 1 < rounds) next = Run(args.positions, first + per_round);
    S sums[kRun] = {};
    multiply_run<T, kPerLoad>(args, team, run, sums);
#pragma unroll
    for (int u = 0; u < kRun; ++u) {
      if (team.along() != 0 || !run.stored(args.positions, u)) continue;
      update(static_cast<T*>(args.values)[first + u], read<S>(args.alpha), sums[u],
             read<S>(args.beta));
    }
  }
}

template <class T, class S, int kPerLoad>
cudaError_t launch_entries(const SddmmArgs& args, cudaStream_t stream) {
  const Team team{.along_log = log_covering(args.a.cols / (2 * kPieces * kPerLoad))};
  const Index blocks = team.blocks_for(ceil_div(args.positions.count, kRun));
  const int rounds = int(std::clamp<Index>(blocks / 4096, 1, 8));
  return launch_early<multiply_at_entries<T, S, kPerLoad>>({ceil_div(blocks, rounds), kThreads},
                                                           stream, args, team, rounds);
}

cudaError_t launch_sddmm(const SddmmArgs& args, cudaStream_t stream) {
  return visit_value_type(args.type, [&]<class Element>() {
    using T = Native<Element>;
    using S = Native<ScalarOf<Element>>;
    const bool wide = adjacent_per_lane(args.a, sizeof(T)) >= kPerAccess<T> &&
                      adjacent_per_lane(args.b, sizeof(T)) >= kPerAccess<T>;
    return wide ? launch_entries<T, S, kPerAccess<T>>(args, stream)
                : launch_entries<T, S, 1>(args, stream);
  });
}

}  // namespace

sys::Status sddmm(const SddmmArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&sddmm, &launch_sddmm>("sddmm", args, stream);
}

}  // namespace belay::kernels::sparse
