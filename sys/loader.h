// Remembers which libraries are open, and finds their symbols. Thread-safe.
#pragma once

#include "belay/sys/search.h"

namespace belay::sys::internal {

// Opens the library if that has not been tried. The result lasts for the life of the process.
const Opening& opening_of(const Library& library);

// The library if it is linked or already open, or else a copy in which nothing is found.
Copy copy_if_open(const Library& library);

// Why the library last failed to open.
std::string last_failure(const Library& library);

}  // namespace belay::sys::internal
