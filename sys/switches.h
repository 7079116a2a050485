// Environment variables that turn something on.
#pragma once

#include <cstdlib>
#include <string_view>

namespace belay::sys::internal {

// Anything but unset, empty or "0" is on.
inline bool switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

}  // namespace belay::sys::internal
