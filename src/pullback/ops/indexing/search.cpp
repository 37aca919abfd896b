#include "pullback/ops/indexing/search.h"

#include <algorithm>

#include "pullback/core/thread_pool.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// `<`, with NaN last.
template <class T>
auto precedes(T a, T b) {
  return (a < b) | ((b != b) & (a == a));  // NOLINT(misc-redundant-expression)
}

// Inputs: tables of shape (members..., n), and values whose shape begins with the members.
class SearchSorted final : public Named<"searchsorted", FlatOp> {
 public:
  explicit SearchSorted(Side side) : side_(side) {}

  std::string attributes() const override { return side_ == Side::left ? "left" : "right"; }
  OpTraits traits() const override { return {.mergeable = true}; }
  Algebra algebra() const override {
    return {.pieces = Pieces::place_in_table, .holds_at_tie = side_ == Side::right};
  }
  ArrayTypes infer(const Arrays& inputs) const override {
    return {{DType::int64, inputs[1].shape()}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    if (inputs[0].size() == 0 || inputs[1].size() == 0) {
      return {Tensor::zeros(DType::int64, types[0].dims)};
    }
    const Tensor tables = inputs[0].contiguous();
    const Tensor values = inputs[1].contiguous();
    const Tensor places = Tensor::empty(types[0]);
    const std::int64_t length = tables.dim(-1);
    const std::int64_t each = values.size() / (tables.size() / length);
    dispatch(values.dtype(), [&]<class T>(T) {
      constexpr std::int64_t chunk = 4096;  // Values to a task.
      detail::parallel_for((values.size() + chunk - 1) / chunk, [&](std::int64_t task) {
        for (std::int64_t i = task * chunk; i < std::min(values.size(), (task + 1) * chunk); ++i) {
          places.mutable_data<std::int64_t>()[i] =
              place_of(values.data<T>()[i], tables.data<T>() + i / each * length, length);
        }
      });
    });
    return {places};
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    if (batched[0]) {
      return FlatOp::batch(inputs, batched, members);
    }
    // Shared tables are not repeated: the members are further values for each.
    const int tables = inputs[0].rank() - 1;
    const Array places =
        apply_op(shared_from_this(), {inputs[0], moveaxis(inputs[1], 0, tables)})[0];
    return {moveaxis(places, tables, 0)};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return {axis < inputs[0].rank() - 1 ? axis : whole_input, axis};
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    // `unroll` tests its budget only between operations, so a huge one declines beforehand.
    constexpr std::int64_t max_comparisons = 1 << 16;
    const std::vector<Scalar>& values = inputs[1].elements;
    const std::int64_t length = inputs[0].type.dims.back();
    if (length * std::ssize(values) > max_comparisons) {
      return {};
    }
    ScalarArray output{types[0], {}};
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      Scalar count = program.integer_literal(DType::int64, 0);
      for (std::int64_t k = 0; k < length; ++k) {
        const std::int64_t member =
            i * (std::ssize(inputs[0].elements) / length) / std::ssize(values);
        const Scalar entry = inputs[0].elements[member * length + k];
        const Scalar counts =
            side_ == Side::left ? precedes(entry, values[i]) : !precedes(values[i], entry);
        count = count + convert(counts, DType::int64);
      }
      output.elements.push_back(count);
    }
    return {output};
  }

 private:
  // Bisection without branches, which random values would mispredict half of the time.
  template <class T>
  [[nodiscard]] std::int64_t place_of(T value, const T* table, std::int64_t length) const {
    const auto bisect = [&](auto counts) {
      const T* first = table;
      for (std::int64_t left = length; left > 1; left -= left / 2) {
        first += counts(first[left / 2 - 1]) * (left / 2);
      }
      return first - table + counts(*first);
    };
    if (value != value) {  // NOLINT(misc-redundant-expression)
      return side_ == Side::right ? length
                                  : bisect([&](T entry) { return precedes(entry, value); });
    }
    return side_ == Side::left ? bisect([value](T entry) { return entry < value; })
                               : bisect([value](T entry) { return entry <= value; });
  }

  Side side_;
};

// Built from comparisons, so that an ODE solve sees where the answer switches.
Array first_place_of(std::string_view caller, decltype(max) extremum, const Array& x,
                     std::optional<int> axis, bool keepdims) {
  const Array line = axis ? x : ravel(x);
  const int along = detail::checked_axis(caller, axis.value_or(0), line.rank());
  const Size& length = line.shape(along);
  if (!length.is_fixed() || length == 0) {
    detail::require(greater(length, 0), ErrorKind::value,
                    text(caller, ": an empty axis of shape ", x.shape(), " has no such element."));
  }
  const Array wins = (line == extremum(line, Axes{along}, true)) | isnan(line);
  const Array places = detail::regroup(arange(length), 1, 0, Shape(line.rank() - 1 - along, 1));
  const Array first = min(where(wins, places, length), Axes{along}, keepdims);
  return keepdims && !axis ? reshape(first, Shape(x.rank(), 1)) : first;
}

}  // namespace

Array argmax(const Array& x, std::optional<int> axis, bool keepdims) {
  return first_place_of("argmax", max, x, axis, keepdims);
}

Array argmin(const Array& x, std::optional<int> axis, bool keepdims) {
  return first_place_of("argmin", min, x, axis, keepdims);
}

Array searchsorted(const Array& sorted, const Array& values, Side side) {
  if (sorted.rank() != 1) {
    throw ShapeError("searchsorted: the sorted array must be a vector, but has shape ",
                     sorted.shape(), ".");
  }
  const DType dtype = result_type({sorted, values});
  const DType working = dtype == DType::boolean ? DType::int32 : dtype;
  return apply_new<SearchSorted>({astype(sorted, working), astype(values, working)}, side);
}

}  // namespace pullback
