#include "belay/examples/main.h"

#include <filesystem>
#include <iostream>

#include "belay/examples/matrix_market.h"
#include "belay/safe/core/context.h"
#include "belay/tests/simulator/simulator.h"

namespace belay::examples {
namespace {

constexpr Index kDefaultSide = 16;

// belay never falls back to the simulator by itself; a program has to choose it.
Result<Context> gpu_or_simulator() {
  Result<Context> context = Context::create();
  if (context || context.error().code() != ErrorCode::kNoDevice) return context;
  std::cout << "no GPU (" << context.error().message() << "), so using the simulator\n";
  simulator::install();
  return Context::create();
}

Result<> run(const char* path, Job job) {
  BELAY_TRY(const Coordinates matrix,
            path != nullptr ? read_matrix_market(path) : laplacian(kDefaultSide));
  BELAY_TRY(Context context, gpu_or_simulator());
  BELAY_TRY(const Stream stream, context.create_stream());
  std::cout << "device: " << context.device().name << '\n'
            << "matrix: " << matrix.rows << " x " << matrix.cols << ", " << matrix.values.size()
            << " entries\n";
  BELAY_TRY(job(stream, matrix));
  return context.close();
}

}  // namespace

int run(int argc, char** argv, Job job) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "usage: " << std::filesystem::path(argv[0]).filename().string() << " [FILE.mtx]\n";
    return 2;
  }
  const Result<> done = run(argc == 2 ? argv[1] : nullptr, job);
  if (!done) std::cerr << done.error().message() << '\n';
  return done ? 0 : 1;
}

}  // namespace belay::examples
