#include "pullback/compiler/emit/prefetch.h"

#include <algorithm>
#include <unordered_map>

#include "pullback/ir/scalar.h"

namespace pullback::detail::compiler {
namespace {

// Passes ahead. The third-level cache answers in the time that a few short rows take.
constexpr int distance = 8;

// Writes steps again, for a later pass of one loop.
class Advancer {
 public:
  Advancer(ScalarProgram& program, const Nest::Loop& loop)
      : program_(program), paces_(paces(program, loop.variable)) {
    for (const ScalarProgram::Step& step : program.steps()) {
      const auto is_iterated = [this](std::int32_t id) { return id >= 0 && iterated_[id]; };
      iterated_.push_back(step.primitive == Primitive::iterate ||
                          std::ranges::any_of(step.operands, is_iterated));
    }
    const Scalar index = program.emit_leaf(Primitive::variable, DType::int64, loop.variable);
    const Scalar last = loop.extent - loop.step;
    later_[index.id] = select(index + distance < last, index + distance, last);
  }

  // What comes of an `iterate` costs more to work out twice than to wait for.
  [[nodiscard]] bool is_worth_fetching(std::int32_t id) const {
    return paces_[id].kind == Pace::Kind::irregular && !iterated_[id];
  }

  Scalar later(std::int32_t id) {
    if (id < 0 || paces_[id].kind == Pace::Kind::still) {
      return id < 0 ? Scalar() : Scalar{&program_, id};
    }
    if (!later_.contains(id)) {
      const auto [primitive, dtype, operands, bits] = program_.steps()[id];
      const Scalar a = later(operands[0]);
      const Scalar b = later(operands[1]);
      const Scalar c = later(operands[2]);
      const bool is_cast = primitive == Primitive::convert || primitive == Primitive::bitcast;
      later_[id] = primitive == Primitive::read
                       ? program_.emit_leaf(primitive, dtype, static_cast<int>(bits), a)
                   : is_cast ? program_.emit_cast(primitive, a, dtype)
                             : program_.emit(primitive, a, b, c);
    }
    return later_[id];
  }

 private:
  ScalarProgram& program_;
  std::vector<Pace> paces_;
  std::vector<bool> iterated_;
  std::unordered_map<std::int32_t, Scalar> later_;
};

}  // namespace

// Only where an inner loop runs along the rows. Single elements overlap their waits by themselves.
void add_prefetches(Nest& nest, const std::vector<bool>& remote) {
  if (nest.lane_loop < 1 || std::ranges::count(remote, true) == 0) {
    return;
  }
  ScalarProgram& program = nest.program;
  std::vector<Nest::Prefetch> accesses;
  const std::vector<bool> needed = needed_steps(program, roots_of(nest), nest.plain_products);
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (const ScalarProgram::Step& step = program.steps()[id];
        needed[id] && step.primitive == Primitive::read) {
      accesses.push_back({static_cast<int>(step.bits), {&program, step.operands[0]}, step.dtype});
    }
  }
  for (const Nest::Write& write : nest.writes) {
    accesses.push_back({write.buffer, write.offset, write.value.dtype()});
  }
  const std::vector<Pace> along = paces(program, nest.loops[nest.lane_loop].variable);
  for (int loop = nest.lane_loop - 1; loop >= 0; --loop) {
    Advancer advancer(program, nest.loops[loop]);
    std::erase_if(accesses, [&](const Nest::Prefetch& access) {
      const std::int32_t id = access.offset.id;
      const bool fetches =
          remote[access.buffer] && along[id].is_unit() && advancer.is_worth_fetching(id);
      if (fetches) {
        nest.prefetches.push_back({access.buffer, advancer.later(id), access.dtype});
      }
      return fetches;
    });
  }
}

}  // namespace pullback::detail::compiler
