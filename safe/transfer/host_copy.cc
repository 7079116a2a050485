#include "belay/safe/transfer/host_copy.h"

#include <cstring>
#include <type_traits>

namespace belay::detail {
namespace {

template <Index kBytes>
using Fixed = std::integral_constant<Index, kBytes>;

// With a Fixed width, each memcpy is a single move.
void copy_lines(const Region& from, const Region& to, auto width) {
  const std::byte* const source = from.data;
  std::byte* const destination = to.data;
  const Index from_pitch = from.stride * from.element_size;
  const Index to_pitch = to.stride * to.element_size;
#pragma GCC unroll 4
  for (Index line = 0, lines = from.outer(); line < lines; ++line) {
    std::memcpy(destination + line * to_pitch, source + line * from_pitch, width);
  }
}

}  // namespace

void copy_on_host(const Region& from, const Region& to) {
  if (from.packed() && to.packed()) {
    std::memcpy(to.data, from.data, from.bytes());
    return;
  }
  switch (const Index width = from.inner() * from.element_size) {
    case 1:
      return copy_lines(from, to, Fixed<1>{});
    case 2:
      return copy_lines(from, to, Fixed<2>{});
    case 4:
      return copy_lines(from, to, Fixed<4>{});
    case 8:
      return copy_lines(from, to, Fixed<8>{});
    case 16:
      return copy_lines(from, to, Fixed<16>{});
    default:
      return copy_lines(from, to, width);
  }
}

}  // namespace belay::detail
