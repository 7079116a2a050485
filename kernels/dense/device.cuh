// What the dense kernels share: device arithmetic types, 16-byte accesses and overlapped launches.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bit>
#include <cuda/std/complex>

#include "belay/kernels/dense/operands.h"
#include "belay/kernels/launch.cuh"

namespace belay::kernels {

// The type that device code uses for the element type T.
template <class T>
using Native = std::conditional_t<
    Complex<T>, cuda::std::complex<RealOf<T>>,
    std::conditional_t<std::same_as<T, f16>, __half,
                       std::conditional_t<std::same_as<T, bf16>, __nv_bfloat16, T>>>;

template <class T>
concept DeviceComplex = requires(T value) { value.imag(); };

template <class S>
__device__ S read(const Coefficient& scalar) {
  if (scalar.device != nullptr) return *static_cast<const S*>(scalar.device);
  return *reinterpret_cast<const S*>(scalar.value);
}

template <class T>
__device__ T conjugate(T value) {
  if constexpr (DeviceComplex<T>) return conj(value);
  return value;
}

// A zero factor hides a NaN, as in BLAS.
template <class S>
__device__ S times(S factor, S value) {
  return factor == S(0) ? S(0) : factor * value;
}

// out = alpha * sum + beta * out. With a zero beta it does not read out.
template <class T, class S>
__device__ void update(T& out, S alpha, S sum, S beta) {
  out = T(beta == S(0) ? times(alpha, sum) : times(alpha, sum) + beta * S(out));
}

template <class S>
__device__ S sum_across(S value, int lanes) {
  for (int step = lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

inline constexpr int kWidestAccess = 16;

template <class T>
inline constexpr int kPerAccess = kWidestAccess / sizeof(T);

// Neighbouring elements that move in one access.
template <class T, int kCount = kPerAccess<T>>
struct alignas(std::min<int>(sizeof(T) * kCount, kWidestAccess)) Pack {
  T at[kCount];
};

__host__ __device__ inline bool is_aligned(const void* address, int bytes = kWidestAccess) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

template <int kCount, class T>
__device__ Pack<T, kCount> load_aligned(const T* first) {
  Pack<T, kCount> pack;
  if constexpr (sizeof pack == sizeof(uint4)) {  // Keeps a pack of 16-bit values in four registers.
    const uint4 bits = *reinterpret_cast<const uint4*>(first);
    memcpy(&pack, &bits, sizeof pack);
  } else {
    pack = *reinterpret_cast<const Pack<T, kCount>*>(first);
  }
  return pack;
}

template <class T, int kCount>
__device__ void store_aligned(T* first, const Pack<T, kCount>& pack) {
  if constexpr (sizeof pack == sizeof(uint4)) {
    uint4 bits;
    memcpy(&bits, &pack, sizeof pack);
    *reinterpret_cast<uint4*>(first) = bits;
  } else {
    *reinterpret_cast<Pack<T, kCount>*>(first) = pack;
  }
}

// Loads 16 bytes from any address as two aligned halves, so it reads up to 15 bytes before them
// and up to 16 after.
template <class T>
__device__ Pack<T> load_shifted(const T* first) {
  const unsigned offset = reinterpret_cast<std::uintptr_t>(first) % kWidestAccess;
  const auto* aligned =
      reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(first) - offset);
  const uint4 low = aligned[0];
  const uint4 high = aligned[1];
  unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = offset & 8 ? words[i + 2] : words[i];
  if constexpr (sizeof(T) < 8) {
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = offset & 4 ? words[i + 1] : words[i];
  }
  if constexpr (sizeof(T) < 4) {
#pragma unroll
    for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], offset * 8);
  }
  Pack<T> pack;
  memcpy(&pack, words, sizeof pack);
  return pack;
}

// Loads line[(first + i) * stride] one by one, with zero for positions outside [0, length).
template <int kCount, class T>
__device__ Pack<T, kCount> load_each(const T* line, Index stride, Index first, Index length) {
  Pack<T, kCount> pack{};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (std::uint64_t(first + i) < std::uint64_t(length)) pack.at[i] = line[(first + i) * stride];
  }
  return pack;
}

inline int multiprocessors() {
  int device = 0;
  int count = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device);
  return count;
}

// The first statement of every kernel that launch_early starts.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Launches a kernel whose start-up may overlap the end of the one before it. That needs code built
// for Hopper or later, without which the kernel would not wait, and a driver that can capture it.
template <auto kKernel, class... Arguments>
cudaError_t launch_early(const Grid& grid, cudaStream_t stream, const Arguments&... arguments) {
  thread_local int known_device = -1;
  thread_local bool overlaps = false;
  int device = 0;
  if (cudaGetDevice(&device); device != known_device) {
    cudaFuncAttributes kernel{};
    int driver = 0;
    cudaFuncGetAttributes(&kernel, kKernel);
    cudaDriverGetVersion(&driver);
    overlaps = kernel.ptxVersion >= 90 && driver >= 12030;
    known_device = device;
  }
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid.blocks, grid.threads, grid.shared_bytes,
                                  stream,      &early,       overlaps ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kKernel, arguments...);
}

}  // namespace belay::kernels
