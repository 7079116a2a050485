// Runs a kernel of your own between two of belay's calls, on another stream. It needs a GPU.
#include <iostream>
#include <vector>

#include "belay/safe/belay.h"

__global__ void square(belay::NativeVector<const float> in, belay::NativeVector<float> out) {
  const belay::Index i = belay::Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < out.size) out[i] = in[i] * in[i];
}

belay::Result<float> sum_of_squares(const std::vector<float>& values) {
  BELAY_TRY(const auto context, belay::Context::create());
  BELAY_TRY(const auto stream, context.create_stream());
  BELAY_TRY(const auto other, context.create_stream());
  BELAY_TRY(const auto x, belay::to_device(stream, values));
  BELAY_TRY(auto y, belay::Vector<float>::zeros(stream, x.size()));

  BELAY_TRY(belay::native_launch(other, belay::reads(x), belay::writes(y),
                                 [](cudaStream_t native, auto in, auto out) {
                                   square<<<(out.size + 255) / 256, 256, 0, native>>>(in, out);
                                 }));
  return belay::blas::asum(stream, y);
}

int main() {
  const belay::Result<float> sum = sum_of_squares({1, -2, 3, -4});
  if (sum) {
    std::cout << "sum of squares: " << *sum << '\n';
  } else {
    std::cerr << sum.error().message() << '\n';
  }
  return sum ? 0 : 1;
}
