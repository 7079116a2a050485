// A result on the board is its own ready flag: the board starts as all ones, which no result is.
#include "belay/kernels/sparse/lanes.cuh"
#include "belay/kernels/sparse/solve.h"

namespace belay::kernels::sparse {
namespace {

template <class T>
using WordOf = std::conditional_t<sizeof(T) == 4, unsigned, Tally>;

template <class T>
constexpr int kWords = sizeof(T) == 16 ? 2 : 1;

template <class T>
__device__ T* results_on(void* board) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(board) + kBoardHeaderBytes);
}

// All ones is a NaN, or a level that no row reaches. With a bit cleared it is still a NaN.
template <class T>
__device__ void post(T* place, T result) {
  WordOf<T> words[kWords<T>];
  memcpy(words, &result, sizeof result);
  volatile auto* to = reinterpret_cast<WordOf<T>*>(place);
  for (const auto word : words) *to++ = word - (~word == 0 ? 1 : 0);
}

// Returns false if the result is not there yet.
template <class T>
__device__ bool collect(const T* place, T& result) {
  WordOf<T> words[kWords<T>];
  const volatile auto* from = reinterpret_cast<const WordOf<T>*>(place);
  bool posted = true;
  for (auto& word : words) posted &= ~(word = *from++) != 0;
  memcpy(&result, words, sizeof result);
  return posted;
}

// Blocks are numbered as they start, so a block waits only for ones that are running or done.
__device__ Tally take_ticket(void* board) {
  __shared__ Tally ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(static_cast<Tally*>(board), 1) + 1;
  __syncthreads();
  return ticket;
}

// Feeds the team's share of a row to `take(col, value, result)` as the results arrive, and calls
// `finish(lanes)` in the whole team when all have. Teams of one warp may depend on each other, so
// the warp polls together and no lane ever blocks. `values` may be null.
template <class T, class Take, class Finish>
__device__ void await_row(const TriangularRows& a, Team team, Index row, bool active,
                          const T* values, const T* results, Index stride, Take take,
                          Finish finish) {
  const int step = 1 << team.along_log;
  const unsigned first_lane = threadIdx.x % kWarp >> team.size_log() << team.size_log();
  const unsigned lanes = kAllLanes >> (kWarp - (1 << team.size_log())) << first_lane;
  Index k = active ? a.rows.offsets.raw(row) + team.along() : 0;
  const Index end = active ? a.rows.offsets.raw(row + 1) : 0;
  Index col = 0;
  T value{};
  const auto load_entry = [&] {
    if (k < end) col = a.rows.column(k);
    if (k < end && values != nullptr) value = values[k];
  };
  load_entry();
  for (unsigned waiting = kAllLanes; waiting != 0;) {
    while (k < end) {
      T result{};
      if (a.depends(row, col) && !collect(results + col * stride, result)) break;
      take(col, value, result);
      k += step;
      load_entry();
    }
    const bool unfinished = (waiting & lanes) != 0;
    waiting = __ballot_sync(kAllLanes, k < end);
    if (unfinished && (waiting & lanes) == 0) finish(lanes);
  }
}

__global__ void find_row_levels(const __grid_constant__ FindLevelsArgs args, const Team team) {
  const Index position = team.number(take_ticket(args.board));
  const bool active = position < args.a.rows.count;
  const Index row = args.a.in_natural_order(position);
  unsigned* levels = results_on<unsigned>(args.board);
  unsigned level = 0;
  await_row<unsigned>(
      args.a, team, row, active, nullptr, levels, 1,
      [&](Index col, unsigned, unsigned below) {
        if (args.a.depends(row, col)) level = max(level, below + 1);
      },
      [&](unsigned lanes) {
        for (int gap = 1; gap < 1 << team.along_log; gap *= 2) {
          level = max(level, Team::exchange(level, gap, lanes));
        }
        if (!active || team.along() != 0) return;
        post(levels + row, level);
        args.levels.set(row, {level, 0}, row);
      });
}

template <class T>
__global__ void solve_rows(const __grid_constant__ SolveArgs args, const Team team,
                           const unsigned panels) {
  const Tally ticket = take_ticket(args.board);
  const Index position = team.number(ticket / panels);
  const Index col = Index(ticket % panels << team.across_log) + team.across();
  const bool active = position < args.a.rows.count && col < args.x.cols;
  const Index row = active ? args.order.raw(position) : 0;
  const T* values = static_cast<const T*>(args.values);
  T* results = results_on<T>(args.board) + col;
  T rest{};
  T pivot{};
  if (active && team.along() == 0) {
    const T alpha = read<T>(args.alpha);
    if (alpha != T(0)) rest = alpha * conjugate_if(args.conjugate_b, *args.b.at<T>(row, col));
  }
  await_row(
      args.a, team, row, active, values, results, args.x.cols,
      [&](Index other, T value, T x) {
        const T entry = conjugate_if(args.conjugate_a, value);
        if (args.a.depends(row, other)) rest = multiply_add(rest, -entry, x);
        if (other == row) pivot = entry;
      },
      [&](unsigned lanes) {
        rest = team.sum_along(rest, lanes);
        pivot = team.sum_along(pivot, lanes);
        if (!active || team.along() != 0) return;
        const T x = args.unit_diagonal ? rest : rest / pivot;
        post(results + row * args.x.cols, x);
        *args.x.at<T>(row, col) = x;
        if (!args.unit_diagonal && pivot == T(0)) *args.singular = 1;
      });
}

cudaError_t clear(void* board, Index results, Index size, cudaStream_t stream) {
  return cudaMemsetAsync(board, 0xff, board_bytes(results, size), stream);
}

cudaError_t launch_find_levels(const FindLevelsArgs& args, cudaStream_t stream) {
  const cudaError_t status = clear(args.board, args.a.rows.count, sizeof(unsigned), stream);
  if (status != cudaSuccess) return status;
  const Team team{.along_log = log_covering(args.a.mean_length / 4)};
  return launch(find_row_levels, {team.blocks_for(args.a.rows.count), kThreads}, stream, args,
                team);
}

cudaError_t launch_solve(const SolveArgs& args, cudaStream_t stream) {
  const cudaError_t status =
      clear(args.board, args.x.rows * args.x.cols, size_of(args.type), stream);
  if (status != cudaSuccess) return status;
  // A row far longer than the rest holds up all that depend on it, so it needs lanes along it.
  const bool skewed = args.a.longest_length > 1024 + 32 * args.a.mean_length;
  const int across_log = log_covering(args.x.cols, skewed ? 2 : kWarpLog);
  const Team team{across_log, log_covering(args.a.mean_length, kWarpLog - across_log)};
  const Index panels = ceil_div(args.x.cols, 1 << across_log);
  const Grid grid{team.blocks_for(args.x.rows) * panels, kThreads};
  return visit_element<float, double, c32, c64>(args.type, [&]<class T>() {
    return launch(solve_rows<Native<T>>, grid, stream, args, team, panels);
  });
}

}  // namespace

sys::Status find_levels(const FindLevelsArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&find_levels, &launch_find_levels>("find_levels", args, stream);
}

sys::Status solve(const SolveArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&solve, &launch_solve>("solve", args, stream);
}

}  // namespace belay::kernels::sparse
