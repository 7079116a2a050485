#include "belay/examples/main.h"

#include <filesystem>
#include <iostream>

#include "belay/examples/device.h"
#include "belay/examples/matrix_market.h"

namespace belay::examples {
namespace {

constexpr Index kDefaultSide = 16;

}  // namespace

int run(int argc, char** argv, Job job) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "usage: " << std::filesystem::path(argv[0]).filename().string() << " [FILE.mtx]\n";
    return 2;
  }
  const Result<Coordinates> matrix =
      argc == 2 ? read_matrix_market(argv[1]) : laplacian(kDefaultSide);
  if (!matrix) {
    std::cerr << matrix.error().message() << '\n';
    return 1;
  }
  return run_on_device([&](const Context&, const Stream& stream) {
    std::cout << "matrix: " << matrix->rows << " x " << matrix->cols << ", "
              << matrix->values.size() << " entries\n";
    return job(stream, *matrix);
  });
}

}  // namespace belay::examples
