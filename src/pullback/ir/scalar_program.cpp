#include "pullback/ir/scalar_program.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "pullback/core/error.h"
#include "pullback/ir/scalar_fold.h"

namespace pullback {
namespace {

using Step = ScalarProgram::Step;

// Sets of dtypes, with a bit for each.
constexpr unsigned bit_of(DType dtype) { return 1U << static_cast<unsigned>(dtype); }
constexpr unsigned integers = bit_of(DType::int32) | bit_of(DType::int64);
constexpr unsigned floats = bit_of(DType::float32) | bit_of(DType::float64);
constexpr unsigned numbers = integers | floats;
constexpr unsigned bit_patterns = integers | bit_of(DType::boolean);
constexpr unsigned anything = numbers | bit_patterns;

struct Signature {
  std::string_view name;
  int arity = 1;  // Zero for the primitives that `emit` does not make.
  unsigned dtypes = floats;
  bool commutative = false;
};

// In the order of `Primitive`.
// clang-format off
constexpr auto signatures = std::to_array<Signature>({
    {"load", 0}, {"literal", 0},
    {"add", 2, numbers, true}, {"subtract", 2, numbers}, {"multiply", 2, numbers, true},
    {"chain", 2, numbers, true}, {"divide", 2, numbers}, {"fmod", 2, numbers},
    {"negate", 1, numbers}, {"abs", 1, numbers},
    {"sqrt"}, {"floor"}, {"ceil"}, {"trunc"}, {"rint"}, {"fma", 3}, {"copysign", 2},
    {"less", 2, anything}, {"less_equal", 2, anything},
    {"equal", 2, anything, true}, {"not_equal", 2, anything, true},
    {"bit_and", 2, bit_patterns, true}, {"bit_or", 2, bit_patterns, true},
    {"bit_xor", 2, bit_patterns, true}, {"bit_not", 1, bit_patterns},
    {"shift_left", 2, integers}, {"shift_right", 2, integers},
    {"select", 3, anything}, {"convert", 0}, {"bitcast", 0},
    {"pass", 0}, {"iterate", 0}, {"receive", 0},
    {"variable", 0}, {"number", 0}, {"running", 0}, {"read", 0},
    {"exp"}, {"expm1"}, {"log"}, {"log1p"}, {"log2"}, {"log10"}, {"pow", 2},
    {"sin"}, {"cos"}, {"tan"}, {"asin"}, {"acos"}, {"atan"}, {"atan2", 2},
    {"sinh"}, {"cosh"}, {"tanh"}, {"asinh"}, {"acosh"}, {"atanh"}, {"hypot", 2},
});
// clang-format on
static_assert(signatures.size() == static_cast<std::size_t>(Primitive::hypot) + 1);

const Signature& signature_of(Primitive primitive) {
  return signatures[static_cast<std::size_t>(primitive)];
}

// The dtype of the operands, a condition aside. Throws unless they suit the primitive.
DType operand_dtype(const ScalarProgram& program, Primitive primitive,
                    const std::array<Scalar, 3>& operands) {
  const Signature& signature = signature_of(primitive);
  for (int i = 0; i < 3; ++i) {
    if (signature.arity == 0 || operands[i].program != (i < signature.arity ? &program : nullptr)) {
      throw ValueError(primitive, ": takes ", signature.arity, " scalars of its own program.");
    }
  }
  const DType dtype = operands[signature.arity - 1].dtype();
  for (int i = 0; i < signature.arity; ++i) {
    const DType expected = primitive == Primitive::select && i == 0 ? DType::boolean : dtype;
    if (operands[i].dtype() != expected) {
      throw TypeError(primitive, ": scalar operand ", i, " must be ", expected, ", but is ",
                      operands[i].dtype(), ".");
    }
  }
  if ((signature.dtypes & bit_of(dtype)) == 0) {
    throw TypeError(primitive, ": is not defined for ", dtype, " scalars.");
  }
  return dtype;
}

void check_element(const std::vector<ScalarProgram::Port>& ports, int port, int element) {
  if (port < 0 || std::cmp_greater_equal(port, ports.size()) || element < 0 ||
      element >= ports[port].count) {
    throw IndexError("The scalar program has no element ", element, " of port ", port, ".");
  }
}

template <class Integer>
Integer saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  constexpr auto lowest = static_cast<double>(Limits::min());
  if (std::isnan(value)) {
    return 0;
  }
  if (value >= -lowest) {
    return Limits::max();
  }
  return value <= lowest ? Limits::min() : static_cast<Integer>(value);
}

// A step without its padding.
using PackedStep = std::array<std::uint64_t, 3>;

PackedStep pack(const Step& step) {
  const auto pair = [](std::uint32_t high, std::uint32_t low) {
    return std::uint64_t{high} << 32U | low;
  };
  const unsigned kind = static_cast<unsigned>(step.primitive) << 8U | bit_of(step.dtype);
  return {pair(kind, step.operands[0]), pair(step.operands[1], step.operands[2]), step.bits};
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

struct StepHash {
  std::size_t operator()(const PackedStep& step) const {
    return std::hash<std::string_view>{}(bytes_of(step));
  }
};

}  // namespace

std::string_view to_text(Primitive primitive) { return signature_of(primitive).name; }

struct ScalarProgram::Index {
  std::unordered_map<PackedStep, std::int32_t, StepHash> ids;
};

ScalarProgram::ScalarProgram() : index_(std::make_unique<Index>()) {}
ScalarProgram::~ScalarProgram() = default;

Scalar ScalarProgram::intern(const Step& step) {
  const auto next = static_cast<std::int32_t>(steps_.size());
  const auto [entry, added] = index_->ids.try_emplace(pack(step), next);
  if (added) {
    steps_.push_back(step);
  }
  return {this, entry->second};
}

int ScalarProgram::add_port(Port port) {
  ports_.push_back(port);
  return static_cast<int>(ports_.size()) - 1;
}

void ScalarProgram::resize_port(int port, int count) {
  if (port < 0 || std::cmp_greater_equal(port, ports_.size()) || count < ports_[port].count) {
    throw ValueError("Port ", port, " of the scalar program cannot grow to ", count, " elements.");
  }
  ports_[port].count = count;
}

Scalar ScalarProgram::load(int port, int element) {
  check_element(ports_, port, element);
  return intern({Primitive::load, ports_[port].dtype, {port, element, -1}});
}

void ScalarProgram::store(int port, int element, Scalar value) {
  check_element(ports_, port, element);
  if (value.program != this || value.dtype() != ports_[port].dtype || ports_[port].uniform) {
    throw TypeError("A store needs a varying port, and a scalar of its program and dtype (",
                    ports_[port].dtype, ").");
  }
  stores_.push_back({port, element, value.id});
}

Scalar ScalarProgram::literal(DType dtype, double value) {
  switch (dtype) {
    case DType::boolean:
      return integer_literal(dtype, value != 0 ? 1 : 0);
    case DType::int32:
      return integer_literal(dtype, saturate<std::int32_t>(value));
    case DType::int64:
      return integer_literal(dtype, saturate<std::int64_t>(value));
    default:
      const double rounded = dtype == DType::float32 ? static_cast<float>(value) : value;
      return intern({.dtype = dtype, .bits = std::bit_cast<std::uint64_t>(rounded)});
  }
}

Scalar ScalarProgram::integer_literal(DType dtype, std::int64_t value) {
  return dispatch(dtype, [&]<class T>(T) {
    const auto narrowed = static_cast<T>(value);
    if constexpr (std::is_floating_point_v<T>) {
      return literal(dtype, narrowed);
    } else {
      return intern({.dtype = dtype, .bits = static_cast<std::uint64_t>(narrowed)});
    }
  });
}

Scalar ScalarProgram::emit(Primitive primitive, Scalar a, Scalar b, Scalar c) {
  const bool has_exception = primitive == Primitive::chain && c.program != nullptr;
  const DType dtype = operand_dtype(*this, primitive, {a, b, has_exception ? Scalar{} : c});
  if (has_exception) {
    // Written out, it is checked, and shows whether the exception can be folded away.
    const Scalar plain = emit(Primitive::multiply, a, b);
    const Scalar written = emit(Primitive::select, c, plain, emit(Primitive::chain, a, b));
    const bool folds = literal_value(a) || literal_value(b) || literal_value(c);
    return folds ? written : intern({primitive, dtype, {a.id, b.id, c.id}});
  }
  if (primitive == Primitive::chain && !is_floating(dtype)) {
    primitive = Primitive::multiply;
  }
  // One order for commutative operands, literals last, so that a + b and b + a are one step.
  const auto rank = [this](Scalar x) { return std::pair(literal_value(x).has_value(), x.id); };
  if (signature_of(primitive).commutative && rank(b) < rank(a)) {
    std::swap(a, b);
  }
  const bool compares = primitive >= Primitive::less && primitive <= Primitive::not_equal;
  const Step step{primitive, compares ? DType::boolean : dtype, {a.id, b.id, c.id}};
  if (const std::optional<Scalar> value = detail::fold_literals(*this, step)) {
    return *value;
  }
  const std::optional<Scalar> simpler = detail::fold_identity(*this, step);
  return simpler ? *simpler : intern(step);
}

Scalar ScalarProgram::emit_cast(Primitive convert_or_bitcast, Scalar a, DType to) {
  const bool reinterprets = convert_or_bitcast == Primitive::bitcast;
  if (a.program != this || (!reinterprets && convert_or_bitcast != Primitive::convert)) {
    throw ValueError("emit_cast: takes convert or bitcast, and a scalar of its own program.");
  }
  if (reinterprets && size_of(a.dtype()) != size_of(to)) {
    throw TypeError("bitcast: ", a.dtype(), " and ", to, " differ in width.");
  }
  if (a.dtype() == to) {
    return a;
  }
  const Step step{convert_or_bitcast, to, {a.id, -1, -1}};
  const std::optional<Scalar> value = detail::fold_literals(*this, step);
  return value ? *value : intern(step);
}

Scalar ScalarProgram::emit_leaf(Primitive primitive, DType dtype, int which, Scalar offset) {
  return intern({primitive, dtype, {offset.id, -1, -1}, static_cast<std::uint64_t>(which)});
}

std::vector<Scalar> ScalarProgram::iterate(std::shared_ptr<const ScalarProgram> body,
                                           const std::vector<Scalar>& state) {
  const auto is_own_double = [&](Scalar x) {
    return x.program == this && x.dtype() == DType::float64;
  };
  if (state.empty() || !std::all_of(state.begin(), state.end(), is_own_double) ||
      body->ports_.empty() || std::cmp_not_equal(body->ports_[0].count, state.size())) {
    throw ValueError("iterate: takes a float64 scalar of its own program for each element of the ",
                     "body's port 0.");
  }
  // These are never shared: the passes of a loop lie together, just before it.
  const auto append = [this](Primitive primitive, int a, int b, std::size_t bits) {
    steps_.push_back({primitive, DType::float64, {a, b, -1}, bits});
    return static_cast<std::int32_t>(steps_.size()) - 1;
  };
  std::int32_t last = -1;
  for (const Scalar x : state) {
    last = append(Primitive::pass, x.id, last, 0);
  }
  const std::int32_t loop = append(Primitive::iterate, last, -1, bodies_.size());
  bodies_.push_back(std::move(body));
  std::vector<Scalar> results;
  results.reserve(state.size());
  for (std::size_t i = 0; i < state.size(); ++i) {
    results.push_back({this, append(Primitive::receive, loop, -1, i)});
  }
  return results;
}

std::optional<double> ScalarProgram::literal_value(Scalar x) const {
  const Step& step = steps_[x.id];
  if (step.primitive != Primitive::literal) {
    return std::nullopt;
  }
  return is_floating(step.dtype) ? std::bit_cast<double>(step.bits)
                                 : static_cast<double>(static_cast<std::int64_t>(step.bits));
}

std::string ScalarProgram::structure() const {
  std::string bytes(bytes_of(std::array{ports_.size(), steps_.size(), stores_.size()}));
  bytes.reserve(sizeof(PackedStep) * (1 + ports_.size() + steps_.size() + stores_.size()));
  for (const Port& port : ports_) {
    bytes += bytes_of(std::array{static_cast<int>(port.dtype), port.count, port.uniform ? 1 : 0});
  }
  for (const Step& step : steps_) {
    bytes += bytes_of(pack(step));
  }
  for (const Store& store : stores_) {
    bytes += bytes_of(store);
  }
  for (const auto& body : bodies_) {
    bytes += body->structure();
  }
  return bytes;
}

}  // namespace pullback
