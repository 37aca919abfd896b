#include "pullback/sparse/jacobian.h"

#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/sparse/colouring.h"
#include "pullback/transforms/record.h"

namespace pullback::sparse {
namespace {

using pullback::detail::Staged;
using pullback::detail::Tape;

Array end_to_end(const char* caller, const Arrays& arrays, std::string_view what) {
  Arrays parts;
  for (const Array& x : arrays) {
    if (!is_floating(x.dtype())) {
      throw TraceError(caller, ": ", what, " must be floats, but one is ", x.dtype(), ".");
    }
    if (!is_fixed(x.shape())) {
      throw TraceError(caller, ": a sparse matrix has a fixed pattern, but one of ", what,
                       " has the open shape ", x.shape(), ".");
    }
    parts.push_back(ravel(x));
  }
  return parts.empty() ? zeros({0}) : parts.size() == 1 ? parts[0] : concat(parts);
}

Arrays split_like(const Array& vector, const Arrays& like) {
  Arrays arrays;
  Size start = 0;
  for (const Array& x : like) {
    const Size count = element_count(x.shape());
    arrays.push_back(astype(reshape(slice(vector, 0, start, count), x.shape()), x.dtype()));
    start = start + count;
  }
  return arrays;
}

MatrixFunction jacobian_function(const char* caller, Function f, std::vector<int> argnums) {
  return [=, f = std::move(f), argnums = std::move(argnums)](const Arrays& args) {
    const auto partial = pullback::detail::with_others_fixed(caller, f, args, argnums);
    const Array x = end_to_end(caller, partial.primals, "the arguments").with_weak(false);
    const Staged staged = pullback::detail::stage(caller, {x.type()}, [&](const Arrays& own) {
      return Arrays{
          end_to_end(caller, partial.f(split_like(own[0], partial.primals)), "the results")};
    });
    const detail::Sparsity sparsity = detail::find_sparsity(staged.graph, 0);
    if (sparsity.pattern == nullptr) {
      throw ValueError(
          caller, ": the pattern has more than 2^27 entries. A value that depends on ",
          "every input and reaches every result fills it: a mean, a dense product, or ",
          "a look-up at indices that are traced.");
    }
    const auto again = [&](const Arrays& own) {
      return replay(staged.graph, pullback::detail::joined(own, staged.captures));
    };
    const Tape tape(caller, again, {x}, {true}, Tape::Role::user);
    return Matrix(sparsity.pattern, detail::Colouring(sparsity).values(tape, x));
  };
}

}  // namespace

MatrixFunction jacobian(Function f, std::vector<int> argnums) {
  return jacobian_function("sparse.jacobian", std::move(f), std::move(argnums));
}

MatrixFunction hessian(ScalarFunction f, std::vector<int> argnums) {
  Function gradient = grad(std::move(f), argnums);
  return jacobian_function("sparse.hessian", std::move(gradient), std::move(argnums));
}

}  // namespace pullback::sparse
