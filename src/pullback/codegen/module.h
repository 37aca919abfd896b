// A module of LLVM text IR: one kernel, and the functions that it calls.
#pragma once

#include <map>
#include <set>
#include <string>

#include "pullback/codegen/expand.h"
#include "pullback/core/compiler.h"

namespace pullback::detail {

// The module's function `void (void* const* ports, int64_t packs)`.
inline constexpr const char* kernel_symbol = "kernel";

struct IrModule {
  std::string text;
  host::Optimization optimization = host::Optimization::full;  // What its size affords.
};

// A maths function of one dtype, for all lanes at once.
struct MathsFunction {
  Callee callee = Callee::module;
  Primitive function = Primitive::exp;
  DType dtype = DType::float64;
  int arity = 1;
  int lanes = 1;

  [[nodiscard]] std::string symbol() const;
  auto operator<=>(const MathsFunction&) const = default;
};

class Module {
 public:
  void add(const std::string& definition) { text_ += definition; }
  // A name for a further function.
  std::string new_symbol(std::string_view stem);
  // The instruction that calls a function, which the module then defines.
  std::string call_text(const MathsFunction& function, const std::string& x, const std::string& y);
  // The symbol of that intrinsic, which the module then declares.
  std::string masked_load(DType dtype, int lanes);
  // The symbol of as many zeros as the widest pack has.
  std::string zeros();
  // `steps` counts those that were written.
  IrModule finish(std::int64_t steps) &&;

  // How many more maths functions the nests that have no loops may expand in place.
  int straight_expansions = 2 * most_expansions;
  // The symbols of the iterations that need no heap, by their lanes and the structure of the body.
  std::map<std::pair<int, std::string>, std::string> iterations;

 private:
  void define(const MathsFunction& function, std::string_view body, std::string_view result);
  void write_expansion(const MathsFunction& function);
  void write_by_lane(const MathsFunction& function);

  std::string text_;
  std::set<MathsFunction> functions_;
  std::set<std::string> declared_;
  int symbols_ = 0;
};

}  // namespace pullback::detail
