// Reshaping. Only the axes that change take part, so the others still work slice by slice.
#include <algorithm>
#include <numeric>
#include <utility>

#include "pullback/core/stored_slices.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/makers.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// Inputs: x, then the sizes that replace the `count` axes before its `trailing` last ones.
class Regroup final : public Named<"reshape", MovingOp> {
 public:
  Regroup(int count, int trailing, std::size_t sizes)
      : Named(sizes), count_(count), trailing_(trailing) {}

  std::string attributes() const override {
    return text("count=", count_, ", trailing=", trailing_);
  }

  OpTraits traits() const override { return {.mergeable = true, .reads_slices = true}; }
  Algebra algebra() const override {
    return {
        .linearity = Linearity::additive, .origin = Origin::regrouped, .sign = ResultSign::kept};
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    const Shape& old = inputs[0].shape();
    Shape shape(old.begin(), old.end() - trailing_ - count_);
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      shape.emplace_back(inputs[i]);
    }
    shape.insert(shape.end(), old.end() - trailing_, old.end());
    return {{inputs[0].dtype(), std::move(shape)}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor& x = inputs[0];
    if (x.slices() != nullptr) {
      return {detail::reshape_slices(x, x.rank() - trailing_ - count_, count_, types[0].dims)};
    }
    return {x.reshaped(types[0].dims)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Shape& old = primal.inputs[0].shape();
    const int first = leading(primal.inputs);
    Cotangents results(wanted.size());
    results[0] = detail::regroup(cotangents[0], first, static_cast<int>(wanted.size()) - 1,
                                 Shape(old.begin() + first, old.end() - trailing_));
    return results;
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    const int first = leading(inputs);
    const int made = static_cast<int>(inputs.size()) - 1;
    if (axis >= first && axis < first + made) {
      return {};
    }
    return operands_along(inputs, axis < first ? axis : axis - made + count_);
  }

  void lower(Formula& formula) const override {
    const Extents& old = formula.inputs[0].shape;
    const Extents& made = formula.outputs[0].shape;
    const auto first = std::ssize(old) - trailing_ - count_;
    const Extents from(made.begin() + first, made.end() - trailing_);
    const Extents to(old.begin() + first, old.end() - trailing_);
    if (!std::ranges::all_of(detail::joined(from, to), &Extent::is_fixed)) {
      return;
    }
    const auto place = [=, this](Elements& in, const Place& index) {
      const auto last = index.end() - trailing_;
      return detail::joined(Place(index.begin(), index.begin() + first),
                            in.reshaped({index.begin() + first, last}, from, to),
                            Place(last, index.end()));
    };
    const bool merges = std::ranges::count(to, Extent{1}) + 1 < std::ssize(to);
    merges ? formula.regroup(place) : formula.view(place);
  }

  // A reshape back is none.
  Arrays simplify(const Arrays& inputs) const override {
    const Arrays& earlier = inputs[0].node()->inputs;
    const bool undoes = detail::is_reshaped(inputs[0]) && earlier[0].type() == infer(inputs)[0];
    return undoes ? Arrays{earlier[0]} : Arrays();
  }

 private:
  int leading(const Arrays& inputs) const { return inputs[0].rank() - trailing_ - count_; }

  int count_;
  int trailing_;
};

Shape without_ones(Shape shape) {
  std::erase(shape, Size(1));
  return shape;
}

// Replaces a -1 among `sizes` with what gives them as many elements as `old`.
void fill_in_size(Shape& sizes, const Shape& old) {
  const auto open = std::find(sizes.begin(), sizes.end(), Size(-1));
  if (open == sizes.end()) {
    return;
  }
  *open = 1;
  Shape unmatched = old;
  Shape others;
  for (const Size& size : sizes) {
    if (const auto same = std::find(unmatched.begin(), unmatched.end(), size);
        same != unmatched.end()) {
      unmatched.erase(same);
    } else {
      others.push_back(size);
    }
  }
  // The fixed factors cancel first, so that the rows of (n, 3, 3) in (-1, 9) are known to be n.
  const auto take_fixed = [](Shape& shape) {
    const auto fixed = std::stable_partition(shape.begin(), shape.end(),
                                             [](const Size& size) { return !size.is_fixed(); });
    const Size product = element_count(Shape(fixed, shape.end()));
    shape.erase(fixed, shape.end());
    return product.fixed();
  };
  const std::int64_t above = take_fixed(unmatched);
  const std::int64_t below = take_fixed(others);
  const std::int64_t common = std::max<std::int64_t>(std::gcd(above, below), 1);
  *open = element_count(unmatched) * (above / common) / (element_count(others) * (below / common));
}

}  // namespace

bool detail::is_reshaped(const Array& x) { return producer<Regroup>(x) != nullptr; }

Array detail::regroup(const Array& x, int first, int count, const Shape& sizes) {
  const Shape old(x.shape().begin() + first, x.shape().begin() + first + count);
  if (without_ones(old) != without_ones(sizes)) {
    Arrays inputs{x};
    inputs.insert(inputs.end(), sizes.begin(), sizes.end());
    return apply_new<Regroup>(std::move(inputs), count, x.rank() - first - count, sizes.size());
  }
  // Only axes of size 1 come and go, which slices survive along every axis.
  Axes sources(first);
  std::iota(sources.begin(), sources.end(), 0);
  int next = first;
  for (const Size& size : sizes) {
    while (size != 1 && x.shape(next) == 1) {
      ++next;
    }
    const bool kept = next < first + count && x.shape(next) == size;
    sources.push_back(kept ? next++ : new_axis);
  }
  for (int axis = first + count; axis < x.rank(); ++axis) {
    sources.push_back(axis);
  }
  return rearrange(x, sources, Shape(std::count(sources.begin(), sources.end(), new_axis), 1));
}

Array reshape(const Array& x, const Shape& shape) {
  const auto complaint = [&] {
    return text("reshape: an array of shape ", x.shape(), " cannot take the shape ", shape);
  };
  Shape sizes = shape;
  fill_in_size(sizes, x.shape());
  for (const Size& size : sizes) {
    if (size.is_fixed() && size.fixed() < 0) {
      throw ShapeError(complaint(), ": one size may be -1, and no other may be negative.");
    }
  }
  const Shape& old = x.shape();
  auto [old_first, new_first] = std::mismatch(old.begin(), old.end(), sizes.cbegin(), sizes.cend());
  auto old_last = old.end();
  auto new_last = sizes.cend();
  while (old_last != old_first && new_last != new_first && old_last[-1] == new_last[-1]) {
    --old_last;
    --new_last;
  }
  if (without_ones(old) != without_ones(sizes)) {
    const Size had = element_count(old);
    const Size has = element_count(sizes);
    if (had.is_fixed() && has.is_fixed() && had != has) {
      throw ShapeError(complaint(), ".");
    }
    if (had != has) {
      detail::require(equal(had, has), ErrorKind::shape,
                      text(complaint(), ": they have {} and {} elements."), {had, has});
    }
  }
  // Beside a shared axis of length 0, the other axes need not hold as many elements as before.
  if (std::ranges::find(old, Size(0)) != old.end()) {
    return detail::regroup(x, 0, x.rank(), sizes);
  }
  return detail::regroup(x, static_cast<int>(old_first - old.begin()),
                         static_cast<int>(old_last - old_first), Shape(new_first, new_last));
}

Array ravel(const Array& x) { return detail::regroup(x, 0, x.rank(), {element_count(x.shape())}); }

}  // namespace pullback
