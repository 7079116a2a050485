// The command line of the examples that take a sparse matrix.
#pragma once

#include "belay/examples/coordinates.h"

namespace belay::examples {

using Job = Result<> (*)(const Stream& stream, const Coordinates& matrix);

// Runs `job` on the Matrix Market file that the command line names, or else on a small Laplacian.
// Returns the exit status.
int run(int argc, char** argv, Job job);

}  // namespace belay::examples
