// Opens vendor libraries and finds their symbols. library.h states the rules. Thread-safe.
#pragma once

#include <string>

#include "belay/sys/descriptor.h"

namespace belay::sys::internal {

struct Symbol {
  Address address = nullptr;
  Origin origin = Origin::kLibrary;  // If there is no address, why.
};

// Opens the library if it has not been tried yet. A null `symbol` only opens it.
Symbol find_symbol(const Library& library, const char* symbol);

// Null unless the library is linked or already open.
Address find_symbol_if_open(const Library& library, const char* symbol);

// The file of a library that is open.
const char* opened_path(const Library& library);

// Such as "cuBLAS 13.1.0 (/opt/cuda/lib/libcublas.so.13)", for a library that is open.
std::string opened_description(const Library& library);

// Why the last attempt to open the library failed.
std::string failure_to_open(const Library& library);

// Such as "CUDA 13.0", from 13000.
std::string toolkit_name(int version);

}  // namespace belay::sys::internal
