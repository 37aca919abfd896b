#include "pullback/compiler/reader.h"

#include <algorithm>

#include "pullback/graph/scalar_array.h"
#include "pullback/ir/literals.h"

namespace pullback::detail::compiler {

template <class F>
auto Reader::with_operands(const Sources& operands, const F& f) {
  const Sources* outer = std::exchange(operands_, &operands);
  auto result = f();
  operands_ = outer;
  return result;
}

Scalar Reader::read(const Source& source, const Place& place) {
  if (source.buffer == nullptr) {
    return with_operands(source.operands, [&] {
      return source.place ? at(0, source.place(*this, place)) : source.element(*this, place);
    });
  }
  const Tensor& constant = source.buffer->constant;
  const std::optional<Scalar> known =
      constant.defined() ? literal_element(constant, place) : std::nullopt;
  return known ? *known : load(*source.buffer, place);
}

Scalar Reader::size(const Extent& extent) {
  return extent.is_fixed() && std::abs(extent.fixed) <= largest_literal ? integer(extent.fixed)
                                                                        : number(extent);
}

Scalar Reader::bound(const Extent& extent, Scalar index) {
  return extent.is_fixed() && program_.literal_value(index) ? integer(extent.fixed) : size(extent);
}

Scalar Reader::at_if(Scalar condition, std::size_t input, const Place& place) {
  if (const std::optional<double> known = program_.literal_value(condition)) {
    return *known != 0 ? at(input, place) : program_.literal((*operands_)[input]->type.dtype, 0);
  }
  const Scalar outer = guard_;
  guard_ = outer.program != nullptr ? outer & condition : condition;
  const Scalar value = at(input, place);
  guard_ = outer;
  return value;
}

std::optional<Scalar> Reader::literal_element(const Tensor& constant, const Place& place) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < constant.rank(); ++axis) {
    const std::optional<double> index = program_.literal_value(place[axis]);
    if (constant.stride(axis) != 0 &&
        (!index || constant.dim(axis) > largest_literal || *index < 0 ||
         *index >= static_cast<double>(constant.dim(axis)))) {
      return std::nullopt;
    }
    offset += static_cast<std::int64_t>(index.value_or(0)) * constant.stride(axis);
  }
  return dispatch(constant.dtype(), [&]<class T>(T) {
    const auto value = static_cast<double>(constant.data<T>()[offset]);
    return stays_literal(value) ? std::optional(program_.literal(constant.dtype(), value))
                                : std::nullopt;
  });
}

Location Reader::locate(const Source& source, Place place) {
  const Source* base = &source;
  for (; base->buffer == nullptr; base = base->operands[0]) {
    place = with_operands(base->operands, [&] { return base->place(*this, place); });
  }
  return {base->buffer, std::move(place)};
}

Term Reader::term_of(const Statement& statement, const Place& axes) {
  Place index;
  auto next = axes.begin();
  for (const Extents& split : statement.splits) {
    Scalar joined = integer(0);
    for (const Extent& extent : split) {
      joined = joined * extent.fixed + *next++;
    }
    index.push_back(joined);
  }
  return with_operands(statement.operands, [&] { return statement.sweep.term(*this, index); });
}

std::vector<Place> Reader::all_places(const Extents& shape) {
  std::vector<Place> places(1);
  for (const Extent& extent : shape) {
    std::vector<Place> longer;
    for (const Place& place : places) {
      for (std::int64_t i = 0; i < extent.fixed; ++i) {
        longer.emplace_back(place).push_back(integer(i));
      }
    }
    places = std::move(longer);
  }
  return places;
}

ScalarArrays Reader::unrolled(const Statement& statement) {
  const auto fixed_type = [](const Source* source) { return known_type(source->type).value(); };
  ScalarArrays inputs;
  for (const Source* operand : statement.operands) {
    ScalarArray& input = inputs.emplace_back(ScalarArray{fixed_type(operand), {}});
    for (const Place& place : all_places(operand->type.shape)) {
      input.elements.push_back(read(*operand, place));
    }
    input.constant = operand->buffer != nullptr ? operand->buffer->constant : Tensor();
  }
  TensorTypes types(statement.targets.size());
  std::ranges::transform(statement.targets, types.begin(), fixed_type);
  return statement.op->unroll(program_, inputs, types);
}

void Reader::add_to(Affine& sum, std::int32_t id, std::int64_t factor, bool keeps_indices) const {
  const ScalarProgram::Step& step = program_.steps()[id];
  const auto [a, b, c] = step.operands;
  const bool opens = !keeps_indices || !indices_.contains(id);
  if (step.primitive == Primitive::literal) {
    sum.constant += factor * static_cast<std::int64_t>(step.bits);
  } else if (opens && step.primitive == Primitive::add) {
    add_to(sum, a, factor, keeps_indices);
    add_to(sum, b, factor, keeps_indices);
  } else if (opens && step.primitive == Primitive::multiply &&
             program_.steps()[b].primitive == Primitive::literal) {
    add_to(sum, a, factor * static_cast<std::int64_t>(program_.steps()[b].bits), keeps_indices);
  } else if (const auto same = std::ranges::find(sum.terms, id, &Affine::Part::id);
             same != sum.terms.end()) {
    same->factor += factor;
  } else {
    sum.terms.push_back({id, factor});
  }
}

Affine Reader::affine_of(Scalar x, bool keeps_indices) const {
  Affine sum;
  add_to(sum, x.id, 1, keeps_indices);
  return sum;
}

Scalar Reader::scalar_of(const Affine& sum) {
  Scalar total = integer(0);
  for (const auto& [id, factor] : sum.terms) {
    total = total + Scalar{&program_, id} * factor;
  }
  return total + sum.constant;
}

// No division is needed if the terms that the divisor does not divide stay within one period.
Scalar Reader::divide(Scalar& x, std::int64_t divisor) {
  const Affine sum = affine_of(x, true);
  Affine quotient;
  Affine rest;
  std::int64_t lowest = 0;
  std::int64_t span = 0;
  for (const auto& [id, factor] : sum.terms) {
    if (factor % divisor == 0) {
      quotient.terms.push_back({id, factor / divisor});
      continue;
    }
    rest.terms.push_back({id, factor});
    const auto index = indices_.find(id);
    if (index == indices_.end() || !index->second.is_fixed()) {
      span = divisor;
      continue;
    }
    const std::int64_t extent = index->second.fixed;
    lowest += std::min<std::int64_t>(factor, 0) * (extent - 1);
    span += std::abs(factor) * (extent - 1);
    if (const std::int64_t inner = divisor / factor;
        factor > 0 && divisor % factor == 0 && extent > inner && extent % inner == 0) {
      wish_split({&program_, id}, inner);
    }
  }
  const std::int64_t first = ((sum.constant + lowest) % divisor + divisor) % divisor;
  if (first + span >= divisor) {
    const Scalar whole = std::exchange(x, x / divisor);
    return whole - x * divisor;
  }
  rest.constant = first - lowest;
  quotient.constant = (sum.constant - rest.constant) / divisor;
  x = scalar_of(quotient);
  return scalar_of(rest);
}

Place Reader::reshaped(const Place& place, const Extents& from, const Extents& to) {
  Scalar flat = integer(0);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    flat = flat * from[axis].fixed + place[axis];
  }
  Place result(to.size(), integer(0));
  const auto first = std::ranges::find_if(to, [](const Extent& e) { return e.fixed > 1; });
  for (auto axis = std::ssize(to) - 1; axis >= first - to.begin(); --axis) {
    result[axis] = axis == first - to.begin() ? flat : divide(flat, to[axis].fixed);
  }
  return result;
}

}  // namespace pullback::detail::compiler
