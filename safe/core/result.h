// A value or an Error. Every call that can fail returns one, and dropping it is a warning.
//
//   belay::Result<float> norm(const belay::Stream& stream, const std::vector<float>& values) {
//     BELAY_TRY(auto x, belay::to_device(stream, values));  // Declares x, or returns the error.
//     BELAY_TRY(belay::blas::scal(stream, 2.f, x));         // Returns the error, if any.
//     return belay::blas::nrm2(stream, x);
//   }
#pragma once

#include <concepts>
#include <cuda/std/expected>
#include <source_location>
#include <type_traits>
#include <utility>

#include "belay/safe/core/error.h"

namespace belay {

template <class T = void>
class Result;

namespace detail {

// Prints the error, or that there is none, and aborts.
[[noreturn]] void wrong_alternative(const Error* error);

// cuda::std::expected is also device code, and under nvcc would make device code of T's implicit
// members. These written-out ones stop that at the box.
template <class T>
struct HostBox {
  template <class U>
  HostBox(cuda::std::in_place_t, U&& from) : value(std::forward<U>(from)) {}
  HostBox(const HostBox& other)
    requires std::is_copy_constructible_v<T>
      : value(other.value) {}
  HostBox(HostBox&& other) noexcept : value(std::move(other.value)) {}
  HostBox& operator=(const HostBox& other)
    requires std::is_copy_assignable_v<T>
  {
    if (this != &other) value = other.value;
    return *this;
  }
  HostBox& operator=(HostBox&& other) noexcept
    requires std::is_move_assignable_v<T>
  {
    value = std::move(other.value);
    return *this;
  }
  ~HostBox() {}

  T value;
};

template <class T>
class ResultBase {
 public:
  bool ok() const { return state_.has_value(); }

  // Absent from Result<bool>, where `if (result)` could be misread as testing the value.
  explicit operator bool() const
    requires(!std::same_as<T, bool>)
  {
    return ok();
  }

  // Requires !ok(), and aborts otherwise.
  const Error& error() const {
    if (ok()) wrong_alternative(nullptr);
    return state_.error();
  }

 protected:
  template <class... Arguments>
  explicit ResultBase(cuda::std::in_place_t tag, Arguments&&... arguments)
      : state_(tag, std::forward<Arguments>(arguments)...) {}
  explicit ResultBase(const Error& error) : state_(cuda::std::unexpect, error) {}

  void require_value() const {
    if (!ok()) wrong_alternative(&state_.error());
  }

  cuda::std::expected<std::conditional_t<std::is_void_v<T>, void, HostBox<T>>, Error> state_;
};

}  // namespace detail

template <class T>
class [[nodiscard]] Result : public detail::ResultBase<T> {
 public:
  using value_type = T;

  template <class U = T>
    requires std::convertible_to<U, T> && (!std::same_as<std::remove_cvref_t<U>, Result>)
  Result(U&& value)
      : detail::ResultBase<T>(cuda::std::in_place, cuda::std::in_place, std::forward<U>(value)) {}
  Result(const Error& error) : detail::ResultBase<T>(error) {}

  // These require ok(). Otherwise they print the error and abort, in every build.
  T& value() & { return this->require_value(), this->state_->value; }
  const T& value() const& { return this->require_value(), this->state_->value; }
  T value() && { return std::move(value()); }
  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }
};

template <>
class [[nodiscard]] Result<void> : public detail::ResultBase<void> {
 public:
  using value_type = void;

  Result() : ResultBase(cuda::std::in_place) {}
  Result(const Error& error) : ResultBase(error) {}
  Result(sys::Status status, std::source_location location = std::source_location::current())
      : Result() {
    if (!status.ok()) [[unlikely]] {
      state_ = cuda::std::unexpected<Error>(Error(status, location));
    }
  }

  // Requires ok(). Otherwise prints the error and aborts, in every build.
  void value() const { require_value(); }
};

namespace detail {

template <class T>
const Error& error_of(const Result<T>& result) {
  return result.error();
}

inline Error error_of(sys::Status status,
                      std::source_location location = std::source_location::current()) {
  return Error(status, location);
}

}  // namespace detail
}  // namespace belay

// BELAY_TRY(expression) returns the error of a failed Result or sys::Status.
// BELAY_TRY(declaration, expression) also moves the value into the declared or named variable.
// In the first form, an expression with a comma between template arguments needs parentheses.
#define BELAY_TRY(first, ...) \
  BELAY_TRY_FIRST(            \
      __VA_OPT__(BELAY_TRY_ASSIGN, ) BELAY_TRY_CHECK, )(first __VA_OPT__(, ) __VA_ARGS__)

#define BELAY_TRY_FIRST(first, ...) first
#define BELAY_TRY_PASTE(a, b) a##b
#define BELAY_TRY_NAME(number) BELAY_TRY_PASTE(belay_result_, number)
#define BELAY_TRY_CHECK(...) BELAY_TRY_CHECK_AS(BELAY_TRY_NAME(__COUNTER__), __VA_ARGS__)
#define BELAY_TRY_ASSIGN(...) BELAY_TRY_ASSIGN_AS(BELAY_TRY_NAME(__COUNTER__), __VA_ARGS__)

#define BELAY_TRY_CHECK_AS(result, ...)         \
  do {                                          \
    const auto& result = (__VA_ARGS__);         \
    if (!result.ok()) [[unlikely]]              \
      return ::belay::detail::error_of(result); \
  } while (false)

#define BELAY_TRY_ASSIGN_AS(result, declaration, ...) \
  auto&& result = (__VA_ARGS__);                      \
  if (!result.ok()) [[unlikely]]                      \
    return result.error();                            \
  declaration = *static_cast<decltype(result)>(result)
