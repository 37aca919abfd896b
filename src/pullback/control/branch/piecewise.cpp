#include "pullback/control/branch/piecewise.h"

#include <algorithm>
#include <utility>

#include "pullback/control/branch/cond_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

using detail::Graph;
using detail::ValueId;

Arrays parts_of(const Array& x) {
  return x.is_complex() ? Arrays{x.part(0), x.part(1)} : Arrays{x};
}

Array from_parts(const Arrays& parts) {
  return parts.size() == 2 ? Array::of_parts(parts[0], parts[1]) : parts[0];
}

// A value for each of the `elements`, in their dtype.
Array values_of(const PieceFunction& piece, const Array& elements) {
  return detail::broadcast_as("piecewise", astype(piece(elements), elements.dtype()),
                              elements.shape());
}

// Its inputs are the number of the elements, their parts and then the captures.
detail::Staged staged_piece(const PieceFunction& piece, const Array& x) {
  detail::Stage stage("piecewise", detail::Keep::fallible);
  const Size count(stage.argument({DType::int64, {}}));
  Arrays parts = parts_of(x);
  for (Array& part : parts) {
    part = stage.argument({part.dtype(), {count}});
  }
  return stage.finish(parts_of(values_of(piece, from_parts(parts))));
}

// Whether each value of a piece depends on its own element alone, and nothing in it can raise.
bool is_elementwise(const Graph& piece) {
  const detail::Extent count{0, piece.inputs[0]};
  // For each value, the axis along which it has the elements.
  const auto axis_of = [&](ValueId id) {
    const std::vector<detail::Extent>& shape = piece.types[id].shape;
    const auto found = std::ranges::find(shape, count);
    if (found == shape.end()) {
      return id == count.value ? extent_input : whole_input;
    }
    return static_cast<int>(found - shape.begin());
  };
  bool holds = !detail::is_fallible(piece);
  detail::Stage stage("piecewise", detail::Keep::fallible);  // `slicewise` looks at arrays.
  detail::replay(piece, detail::arguments_like(stage, piece),
                 [&](const detail::Instruction& instruction, Arrays inputs) {
                   std::vector<int> axes(inputs.size());
                   std::ranges::transform(instruction.inputs, axes.begin(), axis_of);
                   if (axes != std::vector(axes.size(), whole_input)) {
                     holds =
                         holds && instruction.outputs.size() == 1 &&
                         axis_of(instruction.outputs[0]) >= 0 &&
                         instruction.op->slicewise(inputs, axis_of(instruction.outputs[0])) == axes;
                   }
                   return apply_op(instruction.op, std::move(inputs));
                 });
  return holds;
}

// `result`, with the piece's values where the vector `holds` is true. As in NumPy, a piece that has
// no elements does not run.
Array filled_in(const Array& result, const Array& holds, const Array& x,
                const PieceFunction& piece) {
  const auto by_selection = [&](const PieceFunction& values) {
    return from_parts(detail::apply_cond(any(holds), [&](bool has_elements) {
      if (!has_elements || x.shape(0) == 1) {
        return parts_of(has_elements ? values(x) : result);
      }
      const Array places = flatnonzero(holds);
      return parts_of(at(result, {places}).set(values(take(x, places))));
    }));
  };
  if (holds.has_value() || x.shape(0) == 1) {
    return by_selection([&](const Array& elements) { return values_of(piece, elements); });
  }
  const detail::Staged staged = staged_piece(piece, x);
  const auto values = [&](const Array& elements) {
    const Arrays own = detail::joined(Arrays{elements.shape(0)}, parts_of(elements));
    return from_parts(detail::replay(staged.graph, detail::joined(own, staged.captures)));
  };
  // Such a piece cannot tell that it is given the other elements too. That fuses, and batches.
  return is_elementwise(staged.graph) ? where(holds, values(x), result) : by_selection(values);
}

}  // namespace

Array piecewise(const Array& x, const Arrays& conditions,
                const std::vector<PieceFunction>& pieces) {
  if (pieces.size() != conditions.size() && pieces.size() != conditions.size() + 1) {
    throw ValueError("piecewise: ", conditions.size(), " conditions need as many functions or one ",
                     "more, but `funclist` has ", pieces.size(), ".");
  }
  const Array flat = ravel(x);
  Array result = zeros_like(flat);
  Array is_left = ones(flat.shape(), DType::boolean);
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    Array holds = is_left;
    if (k < conditions.size()) {
      const Array condition = astype(conditions[k], DType::boolean);
      holds = detail::regroup(detail::broadcast_as("piecewise", condition, x.shape()), 0, x.rank(),
                              flat.shape());
      is_left = is_left & ~holds;
    }
    result = filled_in(result, holds, flat, pieces[k]);
  }
  return detail::regroup(result, 0, 1, x.shape());
}

}  // namespace pullback
