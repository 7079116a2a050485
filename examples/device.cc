#include "belay/examples/device.h"

#include <iostream>

#include "belay/tests/simulator/simulator.h"

namespace belay::examples {
namespace {

// belay never falls back to the simulator by itself; a program has to choose it.
Result<Context> gpu_or_simulator() {
  Result<Context> context = Context::create();
  if (context || context.error().code() != ErrorCode::kNoDevice) return context;
  std::cout << "no GPU (" << context.error().message() << "), so using the simulator\n";
  simulator::install();
  return Context::create();
}

}  // namespace

int run_on_device(const std::function<Result<>(const Context&, const Stream&)>& job) {
  const Result<> done = [&]() -> Result<> {
    BELAY_TRY(Context context, gpu_or_simulator());
    BELAY_TRY(const Stream stream, context.create_stream());
    std::cout << "device: " << context.device().name << '\n';
    BELAY_TRY(job(context, stream));
    return context.close();
  }();
  if (!done) std::cerr << done.error().message() << '\n';
  return done ? 0 : 1;
}

}  // namespace belay::examples
