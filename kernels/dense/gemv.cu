#include "belay/kernels/dense/partial_sums.cuh"

namespace belay::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kRows = 4;  // Per thread, so that one load of the vector serves several rows.

// A team of 2^lanes_log threads shares kRows rows. Each of gridDim.y parts takes `span` columns.
struct Split {
  int lanes_log;
  Index span;
};

// Adds columns [k, k + kPerAccess) of the rows to their sums. Unaligned rows are read together
// with their neighbouring bytes, except at the matrix's two ends.
template <class T, bool kAligned, class S>
__device__ void add_columns(const ProductArgs& args, const T* const (&rows)[kRows], Index k,
                            S (&sums)[kRows]) {
  constexpr int kCount = kPerAccess<T>;
  const Index length = args.a.cols;
  const T* vector = args.b.at<T>(0, 0);
  Pack<T> x;
  if (kAligned || (args.b.row_stride == 1 && is_aligned(vector) && k + kCount <= length)) {
    x = load_aligned<kCount>(vector + k);
  } else {
    x = load_each<kCount>(vector, args.b.row_stride, k, length);
  }

  Pack<T> weights[kRows];
  if constexpr (kAligned) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) weights[r] = load_aligned<kCount>(rows[r] + k);
  } else if (rows[0] + k >= args.a.at<T>(0, kCount) &&
             rows[kRows - 1] + k + 2 * kCount <= args.a.at<T>(args.a.rows - 1, length)) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) weights[r] = load_shifted(rows[r] + k);
  } else {
#pragma unroll
    for (int r = 0; r < kRows; ++r) weights[r] = load_each<kCount>(rows[r], 1, k, length);
  }

  const int valid = kAligned ? kCount : int(std::min<Index>(length - k, kCount));
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (i < valid) sums[r] += S(weights[r].at[i]) * S(x.at[i]);
    }
  }
}

template <class T, bool kAligned>
__global__ void __launch_bounds__(kThreads, 4)
    multiply_rows(const ProductArgs args, const Split split) {
  await_earlier_kernels();
  using S = ScalarOf<T>;
  const int lanes = 1 << split.lanes_log;
  const int lane = threadIdx.x & (lanes - 1);
  const int teams = kThreads >> split.lanes_log;
  const Index first_row = Index(blockIdx.x) * teams * kRows + (threadIdx.x >> split.lanes_log);

  const T* rows[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    rows[r] = args.a.at<T>(std::min(first_row + r * teams, args.a.rows - 1), 0);
  }
  S sums[kRows] = {};
  const Index end = std::min(args.a.cols, (blockIdx.y + 1) * split.span);
#pragma unroll(kAligned ? 2 : 1)
  for (Index k = blockIdx.y * split.span + lane * kPerAccess<T>; k < end;
       k += lanes * kPerAccess<T>) {
    add_columns<T, kAligned>(args, rows, k, sums);
  }

  for (int step = min(lanes, kWarp) / 2; step > 0; step /= 2) {
#pragma unroll
    for (S& sum : sums) sum += __shfl_xor_sync(kAllLanes, sum, step);
  }
  if (lanes > kWarp) {
    __shared__ Pack<S, kRows> of_warp[kThreads / kWarp];
    const int warp = threadIdx.x / kWarp;
    if (threadIdx.x % kWarp == 0) memcpy(&of_warp[warp], sums, sizeof sums);
    __syncthreads();
    for (int other = 1; lane == 0 && other < lanes / kWarp; ++other) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) sums[r] += of_warp[warp + other].at[r];
    }
  }
  if (lane != 0) return;

  const S alpha = read<S>(args.alpha);
  const S beta = read<S>(args.beta);
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const Index row = first_row + r * teams;
    if (row >= args.a.rows) break;
    if (gridDim.y > 1) {
      partial_sum<S>(args, row, blockIdx.y, gridDim.y) = sums[r];
    } else {
      update(*args.c.at<T>(row, 0), alpha, sums[r], beta);
    }
  }
}

template <class T>
cudaError_t start(const ProductArgs& args, cudaStream_t stream) {
  constexpr int kCount = kPerAccess<T>;
  constexpr Index kRounds = 2;        // Loads per row that a thread aims for.
  constexpr Index kBlocksWanted = 4;  // Per multiprocessor.
  const Strided& a = args.a;
  const Index packs = ceil_div(a.cols, kCount);
  const Index wanted = kBlocksWanted * multiprocessors();

  // A team covers a short row at once. On long rows it is a warp or more.
  const auto cover = [](Index count) { return int(std::bit_width(std::uint64_t(count - 1))); };
  const auto blocks_with = [&](int log) { return ceil_div(a.rows, (kThreads >> log) * kRows); };
  const int widest = std::min(cover(packs), cover(kThreads));
  int lanes_log = std::min(widest, std::max(cover(kWarp), cover(ceil_div(packs, kRounds))));
  while (lanes_log < widest && blocks_with(lanes_log) < wanted) ++lanes_log;
  const Index blocks = blocks_with(lanes_log);

  // Few long rows are cut into parts, where that saves more than the second launch costs.
  const Index rounds = ceil_div(packs, kThreads);
  const Index cuts = rounds < 8 ? 1 : std::min({wanted / blocks, rounds / 2, most_parts(args)});
  const Index span = ceil_div(rounds, std::max<Index>(cuts, 1)) * kThreads * kCount;
  const Index parts = ceil_div(a.cols, span);

  const bool aligned = is_aligned(a.data) && a.row_stride % kCount == 0 && a.cols % kCount == 0 &&
                       is_aligned(args.b.data) && args.b.row_stride == 1;
  const Grid grid{dim3(blocks, parts), kThreads};
  const Split split{lanes_log, span};
  const cudaError_t status = aligned
                                 ? launch_early<multiply_rows<T, true>>(grid, stream, args, split)
                                 : launch_early<multiply_rows<T, false>>(grid, stream, args, split);
  return status != cudaSuccess || parts == 1 ? status : finish_partial_sums<T>(args, parts, stream);
}

cudaError_t launch_gemv(const ProductArgs& args, cudaStream_t stream) {
  return visit_element<f16, bf16, float, double>(
      args.type, [&]<class T>() { return start<Native<T>>(args, stream); });
}

}  // namespace

sys::Status gemv(const ProductArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&gemv, &launch_gemv>("gemv", args, stream);
}

}  // namespace belay::kernels
