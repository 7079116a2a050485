#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "belay/kernels/sparse/sort.h"

namespace belay::kernels::sparse {
namespace {

// CUB reports the thread's last error as its own, whoever caused it.
void forget_last_error() { (void)cudaGetLastError(); }

template <class Payload>
cudaError_t sort_pairs(const SortArgs& args, cudaStream_t stream) {
  forget_last_error();
  cub::DoubleBuffer keys(args.keys[0], args.keys[1]);
  cub::DoubleBuffer payloads(static_cast<Payload*>(args.payloads[0].data),
                             static_cast<Payload*>(args.payloads[1].data));
  std::size_t bytes = scratch_bytes(args.count);
  // Narrow payloads number the keys, so those are few enough for CUB's faster 32-bit counts.
  const cudaError_t status =
      cub::DeviceRadixSort::SortPairs(args.scratch, bytes, keys, payloads, Payload(args.count),
                                      args.begin_bit, args.end_bit, stream);
  *args.in_second = keys.selector == 1;
  return status;
}

cudaError_t launch_sort(const SortArgs& args, cudaStream_t stream) {
  return args.payloads[0].wide ? sort_pairs<Index>(args, stream)
                               : sort_pairs<std::int32_t>(args, stream);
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
