#pragma once

#include <type_traits>
#include <utility>

namespace pullback {

template <class Signature>
class FunctionRef;

// A borrowed callable, for parameters. It must not outlive what it refers to.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(std::is_class_v<F> && std::is_invocable_r_v<Result, const F&, Args...>)
  FunctionRef(const F& f)
      : object_(&f), call_([](const void* object, Args... args) -> Result {
          return (*static_cast<const F*>(object))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(object_, std::forward<Args>(args)...); }

 private:
  const void* object_;
  Result (*call_)(const void*, Args...);
};

}  // namespace pullback
