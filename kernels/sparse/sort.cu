#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "belay/kernels/sparse/sort.h"

namespace belay::kernels::sparse {
namespace {

// CUB reports the thread's last error as its own, whoever caused it.
void forget_last_error() { (void)cudaGetLastError(); }

template <class T>
cudaError_t move_result(cub::DoubleBuffer<T>& from, T* to, Index count, cudaStream_t stream) {
  if (from.Current() == to) return cudaSuccess;
  return cudaMemcpyAsync(to, from.Current(), count * sizeof(T), cudaMemcpyDeviceToDevice, stream);
}

cudaError_t launch_sort(const SortArgs& args, cudaStream_t stream) {
  forget_last_error();
  cub::DoubleBuffer keys(args.keys[0], args.keys[1]);
  cub::DoubleBuffer payloads(args.payloads[0], args.payloads[1]);
  std::size_t bytes = scratch_bytes(args.count);
  cudaError_t status = cub::DeviceRadixSort::SortPairs(
      args.scratch, bytes, keys, payloads, args.count, args.begin_bit, args.end_bit, stream);
  if (status == cudaSuccess) status = move_result(keys, args.keys[0], args.count, stream);
  if (status == cudaSuccess) status = move_result(payloads, args.payloads[0], args.count, stream);
  return status;
}

cudaError_t launch_running_sum(const RunningSumArgs& args, cudaStream_t stream) {
  forget_last_error();
  std::size_t bytes = scratch_bytes(args.count);
  return cub::DeviceScan::ExclusiveSum(args.scratch, bytes, args.data, args.count, stream);
}

}  // namespace

sys::Status sort(const SortArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&sort, &launch_sort>("sort", args, stream);
}

sys::Status running_sum(const RunningSumArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&running_sum, &launch_running_sum>("running_sum", args, stream);
}

}  // namespace belay::kernels::sparse
