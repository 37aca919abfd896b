#include "pullback/compiler/lower/probe.h"

#include <algorithm>

#include "pullback/codegen/expand.h"
#include "pullback/compiler/reader.h"
#include "pullback/graph/scalar_array.h"

namespace pullback::detail::compiler {
namespace {

// With these, the axes of a statement have a bit each in `Variables`.
constexpr int most_axes = 12;
constexpr int most_splits = 4;

struct Split {
  int axis = 0;
  std::int64_t inner = 1;
};

class Prober final : public Reader {  // NOLINT(cppcoreguidelines-virtual-class-destructor)
 public:
  Prober(ScalarProgram& program, Statement& statement) : Reader(program), statement_(statement) {}

  void run_sweep() {
    Place axes;
    for (const Extent& extent : statement_.axes) {
      axes.push_back(
          program().emit_leaf(Primitive::variable, DType::int64, static_cast<int>(axes.size())));
      declare_index(axes.back(), extent);
    }
    const Term term = term_of(statement_, axes);
    statement_.has_products = term.factor.program != nullptr;
    std::vector roots{term.value, statement_.has_products ? term.factor : term.value};
    std::vector<Location> written;
    if (statement_.target() != nullptr) {
      written.push_back(locate(*statement_.target(), term.place));
    }
    finish(std::move(roots), written);
  }

  bool run_unrolled() {
    const ScalarArrays outputs = unrolled(statement_);
    std::vector<Scalar> roots;
    std::vector<Location> written;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      roots.insert(roots.end(), outputs[k].elements.begin(), outputs[k].elements.end());
      written.push_back({statement_.targets[k]->buffer,
                         Place(statement_.targets[k]->type.shape.size(), integer(0))});
    }
    finish(std::move(roots), written);
    return !outputs.empty();
  }

  std::optional<Split> wish;

 private:
  Scalar number(const Extent& extent) override {
    return program().emit_leaf(Primitive::number, DType::int64,
                               extent.is_fixed() ? -2 * extent.fixed : 2 * extent.value + 1);
  }

  Scalar load(const Buffer& buffer, const Place& place) override {
    loaded_.push_back({&buffer, place});
    Scalar offset = integer(0);  // It only has to differ where the place does.
    for (const Scalar index : place) {
      offset = program().emit_leaf(Primitive::read, DType::int64, -1 - index.id, offset);
    }
    return program().emit_leaf(Primitive::read, buffer.type.dtype, buffer.id, offset);
  }

  void wish_split(Scalar index, std::int64_t inner) override {
    wish = wish.value_or(Split{static_cast<int>(program().steps()[index.id].bits), inner});
  }

  void finish(std::vector<Scalar> roots, const std::vector<Location>& written) {
    roots.push_back(program().failed());
    statement_.can_fail = program().literal_value(roots.back()) != 0.0;
    const std::vector<ScalarProgram::Step>& steps = program().steps();
    const std::vector<bool> needed = needed_steps(program(), roots, true);
    variables_ = variables_of(program());
    statement_.cost = 0;
    for (std::size_t id = 0; id < steps.size(); ++id) {
      const ScalarProgram::Step& step = steps[id];
      const bool is_read = step.primitive == Primitive::read;
      const bool is_stand_in = is_read && static_cast<std::int64_t>(step.bits) < 0;
      statement_.cost += needed[id] && !is_stand_in ? weight_of(step) : 0;
      dynamic_.push_back(is_read || step.primitive == Primitive::number ||
                         std::ranges::any_of(step.operands, [this](std::int32_t operand) {
                           return operand >= 0 && dynamic_[operand];
                         }));
      if (step.primitive == Primitive::iterate) {
        statement_.cost += static_cast<int>(program().body(step)->steps().size()) / 8;
      }
      // A stand-in for an offset depends on what its index does.
      const auto index = -1 - static_cast<std::int64_t>(step.bits);
      variables_[id] |= is_stand_in ? variables_[index] : 0;
      for (const std::int32_t operand : step.operands) {
        variables_[id] |= operand >= 0 ? variables_[operand] : 0;
      }
    }
    statement_.reads = uses_of(loaded_);
    statement_.writes = uses_of(written);
  }

  std::vector<Use> uses_of(const std::vector<Location>& locations) {
    const auto is_alike = [](const AxisUse& a, const AxisUse& b) {
      return a.axes == b.axes && a.same == b.same && a.is_dynamic == b.is_dynamic;
    };
    std::vector<Use> uses;
    for (const auto& [buffer, place] : locations) {
      Use use{buffer, {}};
      for (std::size_t d = 0; d < place.size(); ++d) {
        const ScalarProgram::Step& step = program().steps()[place[d].id];
        const bool is_same = step.primitive == Primitive::variable &&
                             statement_.axes[step.bits] == buffer->type.shape[d];
        use.dims.push_back({variables_[place[d].id], is_same ? static_cast<int>(step.bits) : -1,
                            dynamic_[place[d].id]});
      }
      if (std::ranges::none_of(uses, [&](const Use& known) {
            return known.buffer == use.buffer && std::ranges::equal(known.dims, use.dims, is_alike);
          })) {
        uses.push_back(std::move(use));
      }
    }
    return uses;
  }

  Statement& statement_;
  std::vector<Location> loaded_;
  std::vector<Variables> variables_;
  std::vector<bool> dynamic_;
};

void apply_split(Statement& statement, Split split) {
  for (Extents& extents : statement.splits) {
    if (split.axis < std::ssize(extents)) {
      extents[split.axis].fixed /= split.inner;
      extents.insert(extents.begin() + split.axis + 1, Extent{split.inner});
      return;
    }
    split.axis -= static_cast<int>(extents.size());
  }
}

void probe_sweep(Statement& statement) {
  statement.splits.clear();
  for (const Extent& extent : statement.sweep.extents) {
    statement.splits.push_back(extent == Extent{1} ? Extents() : Extents{extent});
  }
  for (int round = 0;; ++round) {
    statement.axes.clear();
    for (const Extents& split : statement.splits) {
      statement.axes.insert(statement.axes.end(), split.begin(), split.end());
    }
    ScalarProgram program;
    Prober prober(program, statement);
    prober.run_sweep();
    // Of two terms for one place the later must win, and loops may run in any order.
    const bool is_ordered = statement.sweep.fold == Fold::none && !statement.writes.empty() &&
                            std::ranges::any_of(statement.writes[0].dims, [](const AxisUse& dim) {
                              return dim.is_dynamic && dim.axes != 0;
                            });
    if (!prober.wish || is_ordered || round == most_splits) {
      return;
    }
    apply_split(statement, *prober.wish);
  }
}

void use_whole(std::vector<Use>& uses, const Buffers& buffers) {
  for (const Buffer* buffer : buffers) {
    uses.push_back({buffer, {buffer->type.shape.size(), AxisUse{.is_dynamic = true}}});
  }
}

// Of the buffers in its blocks, only those count that were made outside them.
void probe_opaque(Statement& statement) {
  Buffers read;
  Buffers written;
  for (const Source* operand : statement.operands) {
    include(read, operand->roots);
  }
  for (const Source* target : statement.targets) {
    include(written, target->buffer);
  }
  for (const Statements& block : statement.blocks) {
    for (const Statement& inner : block) {
      for (const auto& [uses, set] : {std::pair(&inner.reads, &read), {&inner.writes, &written}}) {
        for (const Use& use : *uses) {
          if (use.buffer->scope <= statement.scope) {
            include(*set, use.buffer);
          }
        }
      }
    }
  }
  statement.can_fail = true;
  use_whole(statement.reads, read);
  use_whole(statement.writes, written);
}

}  // namespace

bool has_ordinary_shape(const ValueType& type) {
  constexpr double most_elements = 1e15;
  const auto long_axes = std::ssize(type.shape) - std::ranges::count(type.shape, Extent{1});
  const auto is_empty = [](const Extent& extent) { return extent.is_fixed() && extent.fixed <= 0; };
  return long_axes < most_axes && std::ranges::none_of(type.shape, is_empty) &&
         (!is_fixed(type.shape) || volume_of(type.shape) < most_elements);
}

bool probe(Statement& statement) {
  if (statement.kind == Statement::Kind::unrolled) {
    ScalarProgram program;
    return Prober(program, statement).run_unrolled();
  }
  const bool sweeps =
      statement.kind == Statement::Kind::sweep || statement.kind == Statement::Kind::product;
  sweeps ? probe_sweep(statement) : probe_opaque(statement);
  return true;
}

Statement copy_statement(const Source* target, const Source* source, Fold fold) {
  const auto term = [dtype = target->type.dtype](Elements& in, const Place& index) {
    return Term{index, convert(in.at(0, index), dtype)};
  };
  Statement copy{
      .operands = {source}, .targets = {target}, .sweep = {source->type.shape, term, fold}};
  probe(copy);
  return copy;
}

Statement clearing_statement(const Source* target, Fold fold) {
  const auto term = [fold, dtype = target->type.dtype](Elements& in, const Place& index) {
    return Term{index, empty_total(in.program(), fold, dtype)};
  };
  Statement clearing{.targets = {target}, .sweep = {target->type.shape, term}};
  probe(clearing);
  return clearing;
}

}  // namespace pullback::detail::compiler
