#include "belay/kernels/dense/pair.h"

#include "belay/kernels/dense/elimination.cuh"

namespace belay::kernels {
namespace {

constexpr int kThreads = 256;

// The pairs that a thread loads before it stores any.
template <class T>
constexpr int kDepth = kPerAccess<T>;

template <class T>
__device__ void turn(const TurnPairArgs& args, T (&x)[kDepth<T>], T (&y)[kDepth<T>]) {
  const auto each = [&](auto first, auto second) {
#pragma unroll
    for (int i = 0; i < kDepth<T>; ++i) {
      const T old = x[i];
      x[i] = first(old, y[i]);
      y[i] = second(old, y[i]);
    }
  };
  if (args.turn == Turn::kSwap) {
    each([](T, T v) { return v; }, [](T u, T) { return u; });
  } else if (args.turn == Turn::kRotate) {
    const auto c = read<decltype(magnitude(T()))>(args.c);
    const T s = read<T>(args.s);
    each([&](T u, T v) { return c * u + product(s, v); },
         [&](T u, T v) { return minus_product(c * v, conjugate(s), u); });
  } else if constexpr (!DeviceComplex<T>) {
    const auto h = [&](int i) {
      return args.device_h != nullptr ? static_cast<const T*>(args.device_h)[i] : T(args.h[i]);
    };
    const T flag = h(0);
    if (flag == -2) return;
    const T h11 = flag == 0 ? 1 : h(1), h21 = flag > 0 ? -1 : h(2);
    const T h12 = flag > 0 ? 1 : h(3), h22 = flag == 0 ? 1 : h(4);
    each([&](T u, T v) { return h11 * u + h12 * v; }, [&](T u, T v) { return h21 * u + h22 * v; });
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads) turn_elements(const TurnPairArgs args) {
  await_earlier_kernels();
  const Index first = Index{blockIdx.x} * kThreads * kDepth<T> + threadIdx.x;
  T x[kDepth<T>] = {}, y[kDepth<T>] = {};
#pragma unroll
  for (int i = 0; i < kDepth<T>; ++i) {
    const Index at = first + i * kThreads;
    if (at < args.x.rows) x[i] = *args.x.at<T>(at, 0), y[i] = *args.y.at<T>(at, 0);
  }
  turn(args, x, y);
#pragma unroll
  for (int i = 0; i < kDepth<T>; ++i) {
    const Index at = first + i * kThreads;
    if (at < args.x.rows) *args.x.at<T>(at, 0) = x[i], *args.y.at<T>(at, 0) = y[i];
  }
}

cudaError_t launch_turn_pair(const TurnPairArgs& args, cudaStream_t stream) {
  return visit_element<float, double, c32, c64>(args.type, [&]<class T>() {
    const Grid grid{blocks_for(args.x.rows, kThreads * kDepth<T>), kThreads};
    return launch_early<turn_elements<Native<T>>>(grid, stream, args);
  });
}

// A thread for each element, in the order in which they lie.
template <class T>
__global__ void __launch_bounds__(kThreads) add_outer_elements(const AddOuterArgs args) {
  await_earlier_kernels();
  const bool by_columns = args.a.row_stride == 1;
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  const unsigned inner = by_columns ? args.a.rows : args.a.cols;
  const unsigned row = by_columns ? index % inner : index / inner;
  const unsigned col = by_columns ? index / inner : index % inner;
  const T alpha = read<T>(args.alpha);
  if (row >= args.a.rows || col >= args.a.cols || alpha == T(0)) return;
  const T y = *args.y.at<T>(col, 0);
  *args.a.at<T>(row, col) +=
      product(*args.x.at<T>(row, 0), product(alpha, args.conjugate ? conjugate(y) : y));
}

cudaError_t launch_add_outer(const AddOuterArgs& args, cudaStream_t stream) {
  const Grid grid{blocks_for(args.a.rows * args.a.cols, kThreads), kThreads};
  return visit_element<float, double, c32, c64>(args.type, [&]<class T>() {
    return launch_early<add_outer_elements<Native<T>>>(grid, stream, args);
  });
}

}  // namespace

sys::Status turn_pair(const TurnPairArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&turn_pair, &launch_turn_pair>("turn_pair", args, stream);
}

sys::Status add_outer(const AddOuterArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&add_outer, &launch_add_outer>("add_outer", args, stream);
}

}  // namespace belay::kernels
