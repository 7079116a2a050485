// The ways in which a sparse matrix can be stored.
#pragma once

#include <cstdint>

namespace belay {

enum class SparseFormat : std::uint8_t { kCsr, kCsc, kCoo, kBsr, kBlockedEll, kSlicedEll };

constexpr const char* name_of(SparseFormat format) {
  constexpr const char* kNames[] = {"CSR", "CSC", "COO", "BSR", "Blocked-ELL", "Sliced-ELL"};
  return kNames[int(format)];
}

}  // namespace belay
