// Tracing once and running compiled.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pullback/graph/graph.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {

// What `jit` expects of an axis: a length, any length (`any_size`), or any length that is the same
// wherever the name appears.
struct SizeSpec {
  template <std::integral T>
  SizeSpec(T length) : length(length) {}
  SizeSpec(const char* name) : name(name) {}

  std::optional<std::int64_t> length;
  std::string name;
};

inline constexpr const char* any_size = "";

// An entry for each argument. One without a value takes the shape as passed.
using ShapeSpec = std::vector<SizeSpec>;
using ShapeSpecs = std::vector<std::optional<ShapeSpec>>;

// `f`, traced at its first call and again only for new dtypes, or new shapes that `shapes` does not
// leave open. Copies of the result share their traces, and may be called from several threads.
Function jit(Function f, ShapeSpecs shapes = {});

// The program that `jit` would run for `f` on `args`, step by step.
std::string explain(const Function& f, const Arrays& args, const ShapeSpecs& shapes = {});

namespace detail {

// Equal for two calls exactly when one trace serves both. Raises if `args` do not fit `shapes`.
std::string signature(const Arrays& args, const ShapeSpecs& shapes);

// One trace of a function.
class Executable {
 public:
  Executable(ArraysFunction f, const Arrays& args, const ShapeSpecs& shapes);

  // `args` must have the signature that was traced.
  Arrays operator()(const Arrays& args) const;

  // False if the function captured a traced value, which a later call must not see.
  [[nodiscard]] bool is_reusable() const;
  [[nodiscard]] const Graph& graph() const;
  // The program as it will run.
  [[nodiscard]] std::string describe() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace detail
}  // namespace pullback
