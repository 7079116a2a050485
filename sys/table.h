// The seam that every vendor call and kernel launch passes through, where a test can stand in for
// a function or make it fail.
//
//   int no_memory(void**, std::size_t) { return sys::cudaErrorMemoryAllocation; }
//   sys::replace(&sys::cudaMalloc, &no_memory);
//   sys::set_fault_hook([](const char* name) { return std::string_view(name) == "cudaFree"; });
//
// Everything here is thread-safe, and affects calls that start after it returns. Stand-ins and
// hooks run on the caller's thread with no lock held, so they may call sys themselves.
#pragma once

#include <type_traits>

#include "belay/sys/entry.h"
#include "belay/sys/status.h"

struct CUstream_st;

namespace belay::sys {

// As in cudart.h, so that a kernel's launch function needs only this header.
extern const Library kCudart;
using cudaStream_t = ::CUstream_st*;

namespace internal {

void replace(Address wrapper, Address stand_in);

template <auto Wrapper>
inline constinit Entry own_entry{&kCudart, nullptr, nullptr, nullptr};

template <auto Wrapper, class Raw, class... Args>
Status call_own(const char* name, Raw (*launch)(Args...), std::type_identity_t<Args>... args) {
  static_assert(std::is_same_v<decltype(Wrapper), Status (*)(Args...)>,
                "the wrapper and the launch function must have the same parameters");
  Entry& entry = own_entry<Wrapper>;
  if (const Address direct = entry.direct.load(std::memory_order_acquire)) [[likely]] {
    return {entry, static_cast<int>(reinterpret_cast<Raw (*)(Args...)>(direct)(args...))};
  }
  return call_slowly<Raw, Args...>({&entry, reinterpret_cast<Address>(Wrapper), nullptr,
                                    reinterpret_cast<Address>(launch), name},
                                   args...);
}

}  // namespace internal

// Sends calls of `function` to `stand_in`, which returns the library's status enum or an int.
template <class Raw, class... Args>
void replace(Status (*function)(Args...), Raw (*stand_in)(Args...)) {
  static_assert(sizeof(Raw) == sizeof(int) && (std::is_enum_v<Raw> || std::is_integral_v<Raw>),
                "a stand-in returns the library's status enum or an int");
  internal::replace(reinterpret_cast<internal::Address>(function),
                    reinterpret_cast<internal::Address>(stand_in));
}

// As above, for a function that returns something other than a status.
template <class T, class... Args>
void replace(Returned<T> (*function)(Args...), T (*stand_in)(Args...)) {
  internal::replace(reinterpret_cast<internal::Address>(function),
                    reinterpret_cast<internal::Address>(stand_in));
}

// Removes the stand-in for `function`, if it has one.
template <class Result, class... Args>
void restore(Result (*function)(Args...)) {
  internal::replace(reinterpret_cast<internal::Address>(function), nullptr);
}

// From now on, a function with no stand-in fails with kMissingFunction. Cannot be undone.
void leave_vendor();

// Shows `hook` the name of each function before it is called. If it returns true the call is not
// made, and fails with a status of its library that is not fatal. Null clears any hook.
void set_fault_hook(bool (*hook)(const char* function));

// As set_fault_hook(), but the hook returns the raw status to fail with, or 0 to let the call go
// ahead. There is one hook at a time, of either kind.
void set_fault_status_hook(int (*hook)(const char* function));

// Puts a kernel's launch function behind the table. `Launch` has the parameters of `Wrapper` and
// returns the runtime's status. `name` must last for the life of the process.
//
//   sys::Status scale(const ScaleArgs& args, sys::cudaStream_t stream) {
//     return sys::through_table<&scale, &launch_scale>("scale", args, stream);
//   }
template <auto Wrapper, auto Launch, class... Args>
Status through_table(const char* name, Args&&... args) {
  return internal::call_own<Wrapper>(name, Launch, static_cast<Args&&>(args)...);
}

}  // namespace belay::sys
