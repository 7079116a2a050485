// Reads coordinate Matrix Market files of every field and symmetry.
//
//   BELAY_TRY(auto file, examples::read_matrix_market("494_bus.mtx"));
//   BELAY_TRY(auto a, examples::to_sparse<double>(stream, file));
#pragma once

#include <iosfwd>
#include <string>

#include "belay/examples/coordinates.h"

namespace belay::examples {

// Fills in the half that a symmetric file leaves out.
// An error's message starts with `name` and the line at fault.
Result<Coordinates> read_matrix_market(std::istream& in, const std::string& name);

// Under `bazel run`, a relative path starts from where that command was typed.
Result<Coordinates> read_matrix_market(const std::string& path);

}  // namespace belay::examples
