// A formula is run at each index on abstract values: an integer that is known or not, and for a
// float the set of what reaches it. A place that is not known stands for its whole axis.
#include "pullback/analysis/element_sets.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace pullback::detail {
namespace {

using Id = IndexSets::Id;

// Gathers the terms that go to each element, to unite each list once.
class Terms {
 public:
  void add(std::int64_t element, Id id) {
    if (id != 0) {
      terms_.emplace_back(element, id);
    }
  }

  void unite_into(IndexSets& sets, Id* elements) {
    if (!std::ranges::is_sorted(terms_, {}, &Entry::first)) {
      std::ranges::sort(terms_);
    }
    std::vector<Id> list;
    for (auto term = terms_.begin(); term != terms_.end();) {
      const std::int64_t element = term->first;
      for (list = {elements[element]}; term != terms_.end() && term->first == element; ++term) {
        list.push_back(term->second);
      }
      elements[element] = sets.unite(list);
    }
    terms_.clear();
  }

 private:
  using Entry = std::pair<std::int64_t, Id>;
  std::vector<Entry> terms_;
};

Dims with_ones(Dims dims, const Flags& merged) {
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = merged[axis] ? 1 : dims[axis];
  }
  return dims;
}

struct Cell {
  std::optional<std::int64_t> number;  // As `known_number` gives it.
  Id set = 0;
};

std::optional<std::int64_t> integer_result(Primitive primitive, std::int64_t a, std::int64_t b) {
  // clang-format off
  switch (primitive) {
    case Primitive::add:        return a + b;
    case Primitive::subtract:   return a - b;
    case Primitive::multiply:   return a * b;
    case Primitive::divide:     return b > 0 ? std::optional(a / b) : std::nullopt;
    case Primitive::fmod:       return b > 0 ? std::optional(a % b) : std::nullopt;
    case Primitive::negate:     return -a;
    case Primitive::less:       return a < b;
    case Primitive::less_equal: return a <= b;
    case Primitive::equal:      return a == b;
    case Primitive::not_equal:  return a != b;
    case Primitive::bit_and:    return a & b;
    case Primitive::bit_or:     return a | b;
    case Primitive::bit_xor:    return a ^ b;
    default:                    return std::nullopt;
  }
  // clang-format on
}

// One sweep of a formula, as a program in its index.
class SweepRun final : public Elements {
 public:
  SweepRun(IndexSets& sets, const Formula& formula, const std::vector<ElementSets>& inputs)
      : sets_(sets), formula_(formula), inputs_(inputs) {}

  ScalarProgram& program() override { return program_; }
  Scalar at(std::size_t input, const Place& place) override { return at_if({}, input, place); }
  Scalar at_if(Scalar condition, std::size_t input, const Place& place) override {
    reads_.push_back({input, place, condition});
    return program_.emit_leaf(Primitive::read, formula_.inputs[input].dtype,
                              static_cast<int>(reads_.size() - 1));
  }
  Scalar bound(const Extent& extent, Scalar /*index*/) override { return integer(extent.fixed); }
  Place reshaped(const Place& place, const Extents& from, const Extents& to) override {
    Scalar flat = integer(0);
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      flat = flat * from[axis].fixed + place[axis];
    }
    Place result(to.size());
    for (std::size_t axis = to.size(); axis-- > 0; flat = flat / to[axis].fixed) {
      result[axis] = fmod(flat, to[axis].fixed);
    }
    return result;
  }

  void run(const Sweep& sweep, const Tensor& output) {
    Dims extents;
    Place variables;
    for (const Extent& extent : sweep.extents) {
      variables.push_back(
          program_.emit_leaf(Primitive::variable, DType::int64, static_cast<int>(extents.size())));
      extents.push_back(extent.fixed);
    }
    const Term term = sweep.term(*this, variables);
    const Scalar value = term.factor.id < 0 ? term.value : term.value * term.factor;
    cells_.resize(program_.steps().size());
    Id* elements = output.mutable_data<Id>();
    Terms terms;
    std::map<Flags, std::pair<Tensor, Terms>> spread;  // By the axes along which they may land.
    for_each_index(extents, [&](const Dims& index) {
      for (std::size_t id = 0; id < cells_.size(); ++id) {
        cells_[id] = evaluate(program_.steps()[id], index);
      }
      if (!locate(term.place, output.dims())) {
        return;
      }
      if (!is_exact_) {
        auto& [target, own] = spread[unknown_];
        target = target.defined() ? target
                                  : Tensor::zeros(DType::int64, with_ones(output.dims(), unknown_));
        own.add(offset_at(target, place_), cells_[value.id].set);
      } else if (sweep.fold == Fold::none) {
        elements[offset_at(output, place_)] = cells_[value.id].set;
      } else {
        terms.add(offset_at(output, place_), cells_[value.id].set);
      }
    });
    terms.unite_into(sets_, elements);
    for (auto& [axes, entry] : spread) {
      const Tensor& target = entry.first;
      entry.second.unite_into(sets_, target.mutable_data<Id>());
      for_each_index(output.dims(), [&](const Dims& index) {
        Id& element = elements[offset_at(output, index)];
        element = sets_.unite(element, target.data<Id>()[offset_at(target, index)]);
      });
    }
  }

 private:
  struct Read {
    std::size_t input = 0;
    Place place;
    Scalar condition;
  };

  Scalar integer(std::int64_t value) { return program_.integer_literal(DType::int64, value); }

  // Sets `place_`, `unknown_` and `is_exact_`. Returns false for a place outside `dims`.
  bool locate(const Place& place, const Dims& dims) {
    place_.resize(dims.size());
    unknown_.resize(dims.size());
    is_exact_ = true;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const std::optional<std::int64_t>& number = cells_[place[axis].id].number;
      place_[axis] = number.value_or(0);
      unknown_[axis] = !number;
      is_exact_ = is_exact_ && number;
      if (place_[axis] < 0 || place_[axis] >= dims[axis]) {
        return false;
      }
    }
    return true;
  }

  Cell read(const Read& read) {
    const ElementSets& x = inputs_[read.input];
    const bool is_masked = read.condition.id >= 0 && cells_[read.condition.id].number == 0;
    if (is_masked || !locate(read.place, x.dims)) {
      return {};
    }
    if (!x.sets.defined()) {
      return is_exact_ && x.known.defined()
                 ? Cell{known_number(x.known, offset_at(x.known, place_))}
                 : Cell{};
    }
    const Tensor* source = &x.sets;
    if (!is_exact_) {
      Tensor& merged = merged_[{read.input, unknown_}];
      merged = merged.defined() ? merged : united_along(sets_, x, unknown_);
      source = &merged;
    }
    return {{}, source->data<Id>()[offset_at(*source, place_)]};
  }

  Cell evaluate(const ScalarProgram::Step& step, const Dims& index) {
    const bool is_float = is_floating(step.dtype);
    const auto bits = static_cast<std::int64_t>(step.bits);
    const auto operand = [&](int i) {
      return step.operands[i] < 0 ? Cell{1} : cells_[step.operands[i]];
    };
    switch (step.primitive) {
      case Primitive::variable:
        return {index[step.bits]};
      case Primitive::literal:
        return {is_float ? std::int64_t{step.bits << 1U != 0} : bits};
      case Primitive::read:
        return read(reads_[step.bits]);
      default:
        break;
    }
    const Cell a = operand(0);
    const Cell b = operand(1);
    if (step.primitive == Primitive::select && a.number) {
      return *a.number != 0 ? b : operand(2);
    }
    if (is_float) {
      const bool multiplies =
          step.primitive == Primitive::multiply || step.primitive == Primitive::chain;
      return multiplies && (a.number == 0 || b.number == 0)
                 ? Cell{0}
                 : Cell{{}, sets_.unite(sets_.unite(a.set, b.set), operand(2).set)};
    }
    const DType given = program_.steps()[step.operands[0]].dtype;
    if (!a.number || !b.number || is_floating(given)) {
      return {};
    }
    if (step.primitive == Primitive::bit_not) {
      return {given == DType::boolean ? 1 - *a.number : ~*a.number};
    }
    if (step.primitive == Primitive::convert && step.dtype == DType::int64) {
      return a;
    }
    return {step.dtype == DType::int32 ? std::nullopt
                                       : integer_result(step.primitive, *a.number, *b.number)};
  }

  IndexSets& sets_;
  const Formula& formula_;
  const std::vector<ElementSets>& inputs_;
  ScalarProgram program_;
  std::vector<Read> reads_;
  std::vector<Cell> cells_;
  std::map<std::pair<std::size_t, Flags>, Tensor> merged_;
  Dims place_;
  Flags unknown_;
  bool is_exact_ = true;
};

// Adds what one operand of a matrix product gives, past the zeros that the `other` is known to
// have.
void add_factor(IndexSets& sets, const ElementSets& own, const ElementSets& other, bool is_left,
                const Tensor& output) {
  if (!own.sets.defined()) {
    return;
  }
  const std::int64_t depth = own.dims.end()[is_left ? -1 : -2];
  Flags summed(own.dims.size());
  summed.end()[is_left ? -1 : -2] = true;
  const Tensor source = other.known.defined() ? own.sets : united_along(sets, own, summed);
  std::vector<Id> list;
  Dims place;
  // The offset at k = 0. The right operand may lack the leading axes.
  const auto start_in = [&](const Tensor& x, const Dims& index, bool left) {
    place.assign(index.end() - x.rank(), index.end());
    place.end()[left ? -1 : -2] = 0;
    return offset_at(x, place);
  };
  for_each_index(output.dims(), [&](const Dims& index) {
    Id& element = output.mutable_data<Id>()[offset_at(output, index)];
    const Id* ids = source.data<Id>() + start_in(source, index, is_left);
    list = {element};
    if (!other.known.defined()) {
      list.push_back(*ids);
    } else {
      const std::int64_t first = start_in(other.known, index, !is_left);
      for (std::int64_t k = 0; k < depth; ++k) {
        if (known_number(other.known, first + k * other.known.stride(is_left ? -2 : -1)) != 0) {
          list.push_back(ids[k * source.stride(is_left ? -1 : -2)]);
        }
      }
    }
    element = sets.unite(list);
  });
}

}  // namespace

Tensor united_along(IndexSets& sets, const ElementSets& x, const Flags& merged) {
  const Tensor result = Tensor::zeros(DType::int64, with_ones(x.dims, merged));
  Terms terms;
  for_each_index(x.dims, [&](const Dims& index) {
    terms.add(offset_at(result, index), x.sets.data<Id>()[offset_at(x.sets, index)]);
  });
  terms.unite_into(sets, result.mutable_data<Id>());
  return result;
}

std::optional<Tensor> sets_by_formula(IndexSets& sets, const Formula& formula,
                                      const std::vector<ElementSets>& inputs, const Dims& output) {
  using enum Formula::Kind;
  const bool updates = formula.kind == update && inputs[0].sets.defined();
  Tensor result = updates ? inputs[0].sets.copy() : Tensor::zeros(DType::int64, output);
  std::vector<Sweep> sweeps = formula.sweeps;
  if (formula.kind == product) {
    add_factor(sets, inputs[0], inputs[1], /*is_left=*/true, result);
    add_factor(sets, inputs[1], inputs[0], /*is_left=*/false, result);
  } else if (formula.kind == view || formula.kind == regroup) {
    sweeps = {{formula.outputs[0].shape, [&](Elements& in, const Place& index) {
                 return Term{index, in.at(0, formula.place(in, index))};
               }}};
  } else if (formula.kind == map || formula.kind == look_up) {
    sweeps = {{formula.outputs[0].shape, [&](Elements& in, const Place& index) {
                 return Term{index, formula.element(in, index)};
               }}};
  } else if (sweeps.empty()) {
    return std::nullopt;
  }
  for (const Sweep& sweep : sweeps) {
    SweepRun(sets, formula, inputs).run(sweep, result);
  }
  return result;
}

}  // namespace pullback::detail
