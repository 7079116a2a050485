// How an operation declares what it reads and writes.
#pragma once

#include <initializer_list>
#include <span>

#include "belay/safe/core/view.h"

namespace belay::detail {

struct Operand {
  // Lets an output be exactly this input, element for element.
  Operand or_in_place() const { return {name, region, written, true}; }

  const char* name;
  Region region;
  bool written;
  bool in_place = false;
  bool compared = false;  // The caller has shown it apart from the other operands so marked.
};

// An empty region costs nothing, so Region{} stands for an operand that is absent.
inline Operand reads(const char* name, const Region& region) { return {name, region, false}; }
inline Operand writes(const char* name, const Region& region) { return {name, region, true}; }
Operand reads(const char* name, Viewable auto&& x) { return reads(name, region_of(x)); }
Operand writes(const char* name, Writable auto&& x) { return writes(name, region_of(x)); }

// A braced list of operands or a longer sequence of them.
struct Operands : std::span<const Operand> {
  using span::span;
  Operands(std::initializer_list<Operand> list) : span(list.begin(), list.size()) {}
};

}  // namespace belay::detail
