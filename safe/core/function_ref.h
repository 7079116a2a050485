// A callable passed by reference, so that a function that takes a body need not be a template.
#pragma once

#include <type_traits>
#include <utility>

namespace belay::detail {

template <class Signature>
class FunctionRef;

template <class R, class... Parameters>
class FunctionRef<R(Parameters...)> {
 public:
  template <class F>
    requires std::is_invocable_r_v<R, const F&, Parameters...>
  FunctionRef(const F& callable)
      : callable_(&callable), invoke_([](const void* f, Parameters... arguments) -> R {
          return (*static_cast<const F*>(f))(std::forward<Parameters>(arguments)...);
        }) {}

  R operator()(Parameters... arguments) const {
    return invoke_(callable_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* callable_;
  R (*invoke_)(const void*, Parameters...);
};

}  // namespace belay::detail
