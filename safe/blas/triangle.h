// Which part of a square matrix a routine looks at.
#pragma once

namespace belay {

enum class Triangle : unsigned char { kLower, kUpper };

enum class Diagonal : unsigned char {
  kStored,
  kUnit,  // All ones, whatever the memory holds.
};

}  // namespace belay
