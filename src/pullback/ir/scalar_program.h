// Straight-line programs over scalars: what operations emit, and what the code generator prints
// for any number of SIMD lanes.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pullback/core/dtype.h"

namespace pullback {

// Operands have one dtype, which is the result's unless noted. Integers wrap, and nothing is
// undefined for any operand. Bools take the comparisons, the bit operations, select and convert.
enum class Primitive : std::uint8_t {
  load,
  literal,
  add,
  subtract,
  multiply,
  chain,   // a * b, in which a zero wins over inf and NaN unless a bool c holds. 0 has any sign.
  divide,  // Integers round toward zero, and give 0 for a divisor of 0.
  fmod,    // C's remainder. Integers give 0 for a divisor of 0.
  negate,
  abs,
  sqrt,
  floor,
  ceil,
  trunc,
  rint,
  fma,
  copysign,
  less,  // The four comparisons give bool. With a NaN, only not_equal is true.
  less_equal,
  equal,
  not_equal,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shift_left,   // A count outside the width shifts every bit out.
  shift_right,  // Arithmetic.
  select,       // (bool, if true, if false)
  convert,      // To the step's dtype. Floats truncate and saturate to integers; NaN gives 0.
  bitcast,      // To the step's dtype, of the same width.
  pass,         // (value, the pass before it or -1): the next element of a loop's state.
  iterate,      // (the last pass): runs the loop whose body is number `bits`.
  receive,      // (an iterate): element `bits` of the state that it ended with.
  variable,     // In a nest: the index of loop number `bits`.
  number,       // In a nest: its int64 argument number `bits`.
  running,      // In a nest: the total so far of its write number `bits`.
  read,         // In a nest: (an int64 offset), the element there of its buffer number `bits`.
  exp,          // From here on: the maths functions, for floats.
  expm1,
  log,
  log1p,
  log2,
  log10,
  pow,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  atan2,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  hypot,
};

constexpr bool is_maths_function(Primitive primitive) { return primitive >= Primitive::exp; }

// The enumerator's name, which for a maths function is also its name in <cmath>.
std::string_view to_text(Primitive primitive);

class ScalarProgram;

// A value in a program. `ir/scalar.h` gives it arithmetic.
struct Scalar {
  ScalarProgram* program = nullptr;
  std::int32_t id = -1;

  [[nodiscard]] DType dtype() const;
};

// A kernel takes a pointer for each port and runs the program on `packs` packs of W lanes.
// Element i of a varying port is at [(pack * count + i) * W + lane]; of a uniform port, at [i].
// A pack's loads all precede its stores, so a port may be both read and written.
class ScalarProgram {
 public:
  struct Port {
    DType dtype = DType::float64;
    std::int32_t count = 1;
    bool uniform = false;
  };

  struct Step {
    Primitive primitive = Primitive::literal;
    DType dtype = DType::float64;
    // Earlier steps, or -1. For a load: the port and the element.
    std::array<std::int32_t, 3> operands{-1, -1, -1};
    // A literal: the bits of a double for floating dtypes, and of an int64 otherwise.
    std::uint64_t bits = 0;
  };

  struct Store {
    std::int32_t port = 0;
    std::int32_t element = 0;
    std::int32_t value = 0;
  };

  ScalarProgram();
  ScalarProgram(const ScalarProgram&) = delete;  // Scalars point at their program.
  ScalarProgram& operator=(const ScalarProgram&) = delete;
  ~ScalarProgram();

  int add_port(Port port);
  // For a port whose elements are found as the program is written. A port only grows.
  void resize_port(int port, int count);
  Scalar load(int port, int element = 0);
  // The port must be varying. Of two stores to one element, the later wins.
  void store(int port, int element, Scalar value);

  // Rounded or truncated to `dtype`.
  Scalar literal(DType dtype, double value);
  Scalar integer_literal(DType dtype, std::int64_t value);

  // Both reuse an equal earlier step, and fold what is exact, such as x * 1 and chain(0, x).
  Scalar emit(Primitive primitive, Scalar a, Scalar b = {}, Scalar c = {});
  Scalar emit_cast(Primitive convert_or_bitcast, Scalar a, DType to);

  // One of the steps that only a nest has: see `ir/nest.h`. Only `read` takes an `offset`.
  Scalar emit_leaf(Primitive primitive, DType dtype, int which, Scalar offset = {});

  // A check that would raise where the bool `condition` holds. Machine code cannot raise, so the
  // owner of the program stores `failed()`, which is true where any check has failed, and acts on
  // it.
  void fail_if(Scalar condition) { failed_ = emit(Primitive::bit_or, failed(), condition); }
  Scalar failed() { return failed_.id < 0 ? integer_literal(DType::boolean, 0) : failed_; }

  // Runs `body` on the float64 `state`, which is its port 0 and the only one that it uses, for as
  // long as element 0 is not zero in some lane. Returns the final state. The body must
  // leave a lane that has finished as it is, and must end, since nothing can interrupt it.
  std::vector<Scalar> iterate(std::shared_ptr<const ScalarProgram> body,
                              const std::vector<Scalar>& state);

  [[nodiscard]] std::optional<double> literal_value(Scalar x) const;

  [[nodiscard]] const std::vector<Port>& ports() const { return ports_; }
  // In an order in which they can run. Steps that no store needs are included.
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] const std::vector<Store>& stores() const { return stores_; }
  [[nodiscard]] const std::shared_ptr<const ScalarProgram>& body(const Step& iterate) const {
    return bodies_[iterate.bits];
  }

  // Equal for two programs exactly when their ports, steps, stores and bodies are.
  [[nodiscard]] std::string structure() const;

 private:
  struct Index;

  Scalar intern(const Step& step);

  std::vector<Port> ports_;
  std::vector<Step> steps_;
  std::vector<Store> stores_;
  std::vector<std::shared_ptr<const ScalarProgram>> bodies_;
  Scalar failed_;
  std::unique_ptr<Index> index_;
};

inline DType Scalar::dtype() const { return program->steps()[id].dtype; }

}  // namespace pullback
