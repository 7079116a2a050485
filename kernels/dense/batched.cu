#include "belay/kernels/dense/batched.h"
#include "belay/kernels/dense/device.cuh"

namespace belay::kernels {
namespace {

constexpr int kThreads = 256;

__global__ void write_addresses(const ListAddressesArgs args) {
  await_earlier_kernels();
  const Index i = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (i < args.count) args.addresses[i] = args.first + i * args.stride_bytes;
}

__global__ void write_clamped(const ClampPivotsArgs args) {
  await_earlier_kernels();
  const Index i = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (i < args.count) args.to[i] = min(max(args.from[i], 1), args.rows);
}

template <class T>
__global__ void scan_diagonals(const FindZeroPivotsArgs args) {
  await_earlier_kernels();
  const Index matrix = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (matrix >= args.batch) return;
  Index position = args.known != nullptr ? args.known[matrix] - 1 : -1;
#pragma unroll 8
  for (Index i = args.known != nullptr ? -1 : args.a.rows - 1; i >= 0; --i) {
    if (*args.a.at<T>(i, i, matrix) == T(0)) position = i;
  }
  if (args.positions.data != nullptr) *args.positions.at<Index>(matrix, 0) = position;
  if (args.earliest != nullptr && position >= 0) {
    atomicMin(args.earliest, matrix * args.a.rows + position);
  }
}

cudaError_t launch_list_addresses(const ListAddressesArgs& args, cudaStream_t stream) {
  return launch_early<write_addresses>({blocks_for(args.count, kThreads), kThreads}, stream, args);
}

cudaError_t launch_clamp_pivots(const ClampPivotsArgs& args, cudaStream_t stream) {
  return launch_early<write_clamped>({blocks_for(args.count, kThreads), kThreads}, stream, args);
}

cudaError_t launch_find_zero_pivots(const FindZeroPivotsArgs& args, cudaStream_t stream) {
  return visit_element<float, double, c32, c64>(args.type, [&]<class T>() {
    const Grid grid{blocks_for(args.batch, kThreads), kThreads};
    return launch_early<scan_diagonals<Native<T>>>(grid, stream, args);
  });
}

}  // namespace

sys::Status list_addresses(const ListAddressesArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&list_addresses, &launch_list_addresses>("list_addresses", args,
                                                                     stream);
}

sys::Status clamp_pivots(const ClampPivotsArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&clamp_pivots, &launch_clamp_pivots>("clamp_pivots", args, stream);
}

sys::Status find_zero_pivots(const FindZeroPivotsArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&find_zero_pivots, &launch_find_zero_pivots>("find_zero_pivots", args,
                                                                         stream);
}

}  // namespace belay::kernels
