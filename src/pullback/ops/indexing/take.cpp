// Gathers, and the check of their indices.
#include "pullback/ops/indexing/take.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pullback/core/slices.h"
#include "pullback/core/stored_slices.h"
#include "pullback/graph/node.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/index_checks.h"
#include "pullback/ops/indexing/index_formulas.h"
#include "pullback/ops/indexing/reindexing.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/ops/indexing/touched_rows.h"
#include "pullback/ops/indexing/unwrapped.h"
#include "pullback/ops/shape/check.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// Inputs: int64 indices, and the size of their axis.
class CheckIndices final : public Named<"check_indices", FlatOp>, public detail::ChecksEachElement {
 public:
  // With a `noun` for it, a negative index raises. Without, it counts from the end.
  CheckIndices(std::string_view caller, std::string_view noun)
      : Named(1), caller_(caller), noun_(noun) {}

  std::string attributes() const override { return noun_.empty() ? "" : "not negative"; }
  OpTraits traits() const override { return {.mergeable = true, .fallible = true, .effect = true}; }
  Algebra algebra() const override { return {.names_no_member = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    const auto size = inputs[1].item<std::int64_t>();
    const Tensor given = inputs[0].contiguous();
    const auto* first = given.data<std::int64_t>();
    if (std::all_of(first, first + given.size(), [size](auto i) { return i >= 0 && i < size; })) {
      return {given};
    }
    const Tensor wrapped = Tensor::empty(DType::int64, given.dims());
    std::transform(first, first + given.size(), wrapped.mutable_data<std::int64_t>(), [&](auto i) {
      if (i < 0 && !noun_.empty()) {
        throw IndexError(caller_, ": the ", noun_, " ", i, " is negative.");
      }
      if (i < -size || i >= size) {
        throw IndexError(caller_, ": index ", i, " is out of range for an axis of size ", size,
                         ".");
      }
      return i < 0 ? i + size : i;
    });
    return {wrapped};
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    return apply_op(shared_from_this(), {where(active, inputs[0], 0), inputs[1]});
  }

  void lower(Formula& formula) const override {
    const bool wraps = noun_.empty();
    formula.map([wraps](Elements& in, const Place& index) {
      const Scalar given = in.at(0, index);
      return wraps ? select(given < 0, given + in.at(1, {}), given) : given;
    });
    formula.fails = [wraps](Elements& in, const Place& index) {
      const Scalar given = in.at(0, index);
      return (wraps ? given < -in.at(1, {}) : given < 0) | (given >= in.at(1, {}));
    };
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    const Scalar size = inputs[1].elements[0];
    ScalarArray wrapped{types[0], {}};
    for (const Scalar index : inputs[0].elements) {
      program.fail_if((noun_.empty() ? index < -size : index < 0) | (index >= size));
      wrapped.elements.push_back(select(index < 0, index + size, index));
    }
    return {wrapped};
  }

 private:
  std::string caller_;
  std::string noun_;
};

Array apply_check(std::string_view caller, std::string_view noun, const Array& indices,
                  const Size& size) {
  // An empty Python list has no dtype of its own.
  const bool empty = is_fixed(indices.shape()) && element_count(indices.shape()) == 0;
  if (!is_integer(indices.dtype()) && !empty) {
    throw IndexError(caller, ": indices must be integers, but these are ", indices.dtype(), ".");
  }
  return apply_new<CheckIndices>({astype(indices, DType::int64), size}, caller, noun);
}

// Whether `x` is known not to be stored as slices. A matrix product never is, for one.
bool is_dense(const Array& x, int depth = 4) {
  if (x.rank() == 0 || x.has_value()) {
    return x.rank() == 0 || x.peek().slices() == nullptr;
  }
  const Op* maker = x.node()->op.get();
  if (maker == nullptr || maker->traits().long_running ||
      detail::as_cotangent(x).indices.defined()) {
    return false;
  }
  const auto is_dense_too = [depth](const Array& input) { return is_dense(input, depth - 1); };
  return !maker->traits().reads_slices ||
         (depth > 0 && std::ranges::all_of(x.node()->inputs, is_dense_too));
}

// Inputs: x, and checked indices.
class Gather final : public Named<"gather", MovingOp> {
 public:
  explicit Gather(int axis_from_end) : axis_(axis_from_end) {}

  int axis(int rank) const { return rank + axis_; }

  std::string attributes() const override { return text("axis=", axis_); }
  OpTraits traits() const override { return {.mergeable = true, .reads_slices = true}; }
  Algebra algebra() const override {
    return {.linearity = Linearity::additive, .origin = Origin::gathered, .sign = ResultSign::kept};
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.end()[axis_] = inputs[1].shape(-1);
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    const Tensor& x = inputs[0];
    const Tensor indices = inputs[1].dense(name());
    const int along = axis(x.rank());
    if (x.slices() == nullptr && detail::is_in_row_order(indices, x.dim(along))) {
      return {x};
    }
    if (x.slices() == nullptr || indices.rank() > 1) {
      return {detail::take_slices(x.dense(name()), indices, along)};
    }
    if (x.slices()->axis == along) {
      return {detail::look_up_slices(x, indices)};
    }
    return {detail::with_values(x, detail::take_slices(x.slices()->values, indices, along),
                                x.slices()->axis)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Array& x = primal.inputs[0];
    const Array& indices = primal.inputs[1];
    if (indices.rank() == 1) {
      return {{cotangents[0], indices, axis(x.rank())}, {}};
    }
    return {detail::scatter_add(cotangents[0], indices, axis_, x.shape(axis_)), {}};
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    const Array& indices = inputs[1];
    if (!batched[1] && indices.rank() == 1) {
      return apply_op(shared_from_this(), inputs);
    }
    if (!batched[0] && indices.rank() == 2) {  // One table for all, so its cotangent stays slices.
      const int along = axis(inputs[0].rank());
      return {moveaxis(detail::take_checked(inputs[0], indices, along), along, 0)};
    }
    return MovingOp::batch(inputs, batched, members);
  }

  std::vector<int> slicewise(const Arrays& inputs, int along) const override {
    const int members = inputs[1].rank() - 1;
    if (along == axis(inputs[0].rank())) {
      return {whole_input, members};
    }
    return {along, along < members ? along : whole_input};
  }

  void lower(Formula& formula) const override {
    const Extents& table = formula.inputs[0].shape;
    const int along = axis(static_cast<int>(table.size()));
    if (PlaceFunction range = detail::picked_range(formula, 1, along, table[along])) {
      formula.view(std::move(range));
      return;
    }
    formula.look_up(
        [along, length = table[along], rank = formula.inputs[1].shape.size()](Elements& in,
                                                                              const Place& index) {
          return in.at(0, detail::Pick(in, 1, rank, index, along, length).place);
        },
        {table.begin() + along + 1, table.end()});
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    return unroll_moving(program, inputs, types, 1);
  }

  // Any slice will do for `no_slice`, so indices that are in the order of the rows can go unread.
  Arrays simplify(const Arrays& inputs) const override {
    const Array& x = inputs[0];
    if (!detail::is_in_row_order(inputs[1], x.shape(axis_))) {
      return from_parts(inputs);
    }
    if (is_dense(x)) {
      return {x};
    }
    return inputs[1].has_value() ? Arrays()
                                 : Arrays{detail::gather(x, arange(x.shape(axis_)), axis_)};
  }

 private:
  // Reads the parts of a join directly, so that the join is never made.
  Arrays from_parts(const Arrays& inputs) const {
    const detail::Node& maker = *inputs[0].node();
    const int along = axis(inputs[0].rank());
    const Size& count = inputs[1].shape(-1);
    const Size& length = inputs[0].shape(along);
    const bool few = !count.is_fixed() || !length.is_fixed() ||
                     count.fixed() * std::ssize(maker.inputs) < length.fixed();
    if (maker.op == nullptr || inputs[1].rank() > 1 || !few) {
      return {};
    }
    const Arrays sources = detail::source_indices(*maker.op, maker.inputs, along, inputs[1]);
    Array total;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (sources[i].defined()) {
        const Array part = detail::gather(maker.inputs[i], sources[i], along);
        total = detail::add_tangents(total, detail::zero_missing(part, sources[i], along));
      }
    }
    return total.defined() ? Arrays{total} : Arrays();
  }

  int axis_;
};

}  // namespace

namespace detail {

Array checked_indices(std::string_view caller, const Array& indices, const Size& size) {
  return apply_check(caller, {}, indices, size);
}

Array unwrapped_indices(std::string_view caller, std::string_view noun, const Array& indices,
                        const Size& size) {
  return apply_check(caller, noun, indices, size);
}

bool checks_indices(const Op& op) { return dynamic_cast<const CheckIndices*>(&op) != nullptr; }

Array gather(const Array& x, const Array& indices, int axis) {
  return apply_new<Gather>({x, indices}, axis < 0 ? axis : axis - x.rank());
}

Array take_checked(const Array& x, const Array& indices, int axis) {
  return regroup(gather(x, ravel(indices), axis), axis, 1, indices.shape());
}

std::optional<int> gathered_axis(const Op& op, const Arrays& inputs) {
  const auto* gather = dynamic_cast<const Gather*>(&op);
  if (gather == nullptr || inputs[1].rank() != 1) {
    return std::nullopt;
  }
  return gather->axis(inputs[0].rank());
}

Arrays gather_inputs(const Arrays& inputs, const std::vector<int>& needs, const Array& indices) {
  Arrays gathered = inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (needs[i] == extent_input) {
      gathered[i] = indices.shape(0);
    } else if (needs[i] != whole_input) {
      gathered[i] = gather(inputs[i], indices, needs[i]);
    }
  }
  return gathered;
}

}  // namespace detail

Array take(const Array& x, const Array& indices, int axis) {
  axis = detail::checked_axis("take", axis, x.rank());
  return detail::take_checked(x, detail::checked_indices("take", indices, x.shape(axis)), axis);
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  constexpr std::string_view caller = "take_along_axis";
  axis = detail::checked_axis(caller, axis, x.rank());
  if (indices.rank() != x.rank()) {
    throw ShapeError(caller, ": the shapes ", x.shape(), " and ", indices.shape(),
                     " must have as many axes.");
  }
  const Array rows = moveaxis(x, axis, -1);
  const Array picks = moveaxis(detail::checked_indices(caller, indices, x.shape(axis)), axis, -1);
  const auto others = [](const Array& a) { return Shape(a.shape().begin(), a.shape().end() - 1); };
  const Shape members = detail::broadcast_shapes(caller, {others(rows), others(picks)});
  const auto aligned = [&](const Array& a) {
    Shape shape = members;
    shape.push_back(a.shape(-1));
    return detail::broadcast_as(caller, a, shape);
  };
  return moveaxis(detail::gather(aligned(rows), aligned(picks), -1), -1, axis);
}

}  // namespace pullback
