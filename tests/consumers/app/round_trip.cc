// Uses the GPU if there is one, and otherwise shows that having none is an ordinary error.
#include <iostream>
#include <vector>

#include "belay/safe/core.h"
#include "belay/sys/cublas.h"
#include "belay/sys/library.h"

belay::Result<float> last_of(const std::vector<float>& values) {
  BELAY_TRY(auto context, belay::Context::create());
  BELAY_TRY(auto stream, context.create_stream());
  BELAY_TRY(auto x, belay::to_device(stream, values));
  BELAY_TRY(auto back, belay::to_host(stream, reversed(x)));
  return back.front();
}

int main() {
  const auto cublas = belay::sys::library_path(belay::sys::kCublas);
  std::cout << (cublas.ok() ? cublas.value : cublas.status.message()) << '\n';

  const belay::Result<float> last = last_of({1, 2, 3});
  if (!last) std::cout << last.error() << '\n';
  const bool right = last ? *last == 3 : last.error().code() == belay::ErrorCode::kNoDevice;
  return cublas.ok() && right ? 0 : 1;
}
