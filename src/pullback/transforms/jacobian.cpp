#include "pullback/transforms/jacobian.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/record.h"
#include "pullback/transforms/vmap.h"

namespace pullback {
namespace detail {
namespace {

// The unit vectors of the space of several arrays, taken end to end.
class Basis {
 public:
  explicit Basis(Arrays arrays) : arrays_(std::move(arrays)) {
    for (const Array& x : arrays_) {
      starts_.push_back(total_);
      counts_.push_back(element_count(x.shape()));
      total_ = starts_.size() == 1 ? counts_.back() : total_ + counts_.back();
    }
  }

  // `linear` on every unit vector, along a new first axis.
  [[nodiscard]] Arrays map(const Function& linear) const {
    Arrays units;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const Array places = arange(counts_[i]) + starts_[i];
      const Array rows = astype(expand_dims(arange(total_), 1) == places, arrays_[i].dtype());
      units.push_back(regroup(rows, 1, 1, arrays_[i].shape()));
    }
    return vmap(linear)(units);
  }

  // The part of a result of `map` that belongs to array `i`, with that array's axes first or last.
  [[nodiscard]] Array block(const Array& mapped, std::size_t i, bool last) const {
    const Array rows = arrays_.size() == 1 ? mapped : slice(mapped, 0, starts_[i], counts_[i]);
    const int axis = last ? rows.rank() - 1 : 0;
    return regroup(moveaxis(rows, 0, axis), axis, 1, arrays_[i].shape());
  }

 private:
  Arrays arrays_;
  Shape starts_;
  Shape counts_;
  Size total_ = 0;
};

Arrays forward_blocks(const Tape& tape, const Arrays& primals, const Arrays& outputs) {
  const Basis basis(primals);
  const Arrays columns = basis.map([&](const Arrays& tangents) {
    Arrays slopes = tape.push_forward(tangents);
    slopes.resize(outputs.size());
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      slopes[k] = materialize(slopes[k], outputs[k]);
    }
    return slopes;
  });
  Arrays blocks;
  for (const Array& column : columns) {
    for (std::size_t i = 0; i < primals.size(); ++i) {
      blocks.push_back(basis.block(column, i, /*last=*/true));
    }
  }
  return blocks;
}

Arrays reverse_blocks(const Tape& tape, const Arrays& primals, const Arrays& outputs) {
  const auto back = [&](const Arrays& cotangents) {
    const Cotangents pulled = tape.pull_back(Cotangents(cotangents.begin(), cotangents.end()));
    Arrays slopes;
    for (std::size_t i = 0; i < primals.size(); ++i) {
      slopes.push_back(materialize(pulled[i], primals[i]));
    }
    return slopes;
  };
  if (outputs.size() == 1 && outputs[0].rank() == 0) {
    return back({ones_like(outputs[0])});
  }
  const Basis basis(outputs);
  const Arrays rows = basis.map(back);
  Arrays blocks;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    for (const Array& row : rows) {
      blocks.push_back(basis.block(row, k, /*last=*/false));
    }
  }
  return blocks;
}

Function jacobian_function(Mode mode, Function f, std::vector<int> argnums) {
  return [mode, f = std::move(f), argnums = std::move(argnums)](const Arrays& args) {
    const char* const caller = mode == Mode::forward ? "jacfwd" : "jacrev";
    const Partial partial = with_others_fixed(caller, f, args, argnums);
    const Recording recording =
        (mode == Mode::forward ? record : record_for_reverse)(caller, partial.f, partial.primals);
    return jacobian(mode, recording, recording.outputs().size());
  };
}

}  // namespace

Arrays jacobian(Mode mode, const Tape& tape, const Arrays& primals, std::size_t count) {
  if (primals.empty() || count == 0) {
    return {};
  }
  const Arrays outputs = part(tape.outputs(), 0, count);
  return mode == Mode::forward ? forward_blocks(tape, primals, outputs)
                               : reverse_blocks(tape, primals, outputs);
}

Arrays jacobian(Mode mode, const Recording& recording, std::size_t count) {
  const auto& [arguments, results, primals, tape] = recording;
  Arrays outputs = recording.outputs();
  outputs.resize(count);
  for (std::size_t k = 0; k < count; ++k) {
    if (!is_inexact(outputs[k].dtype())) {
      throw TraceError("A Jacobian is of floats, but result ", k, " of the function is ",
                       outputs[k].dtype(), ". Return it as an extra, with `has_aux`.");
    }
  }
  if (arguments.any() && any_complex(outputs)) {
    throw TypeError(
        "The Jacobian of a complex result in a complex argument is two matrices, not one. "
        "Differentiate in the real and imaginary parts, or use `jvp`. If f is holomorphic, its "
        "Jacobian at z is that of `lambda x: f(z + x)` at real zeros.");
  }
  const Arrays blocks = jacobian(mode, tape, primals, results.place(count));
  Arrays joined;
  for (std::size_t k = 0, next = 0; k < count; ++k) {
    Arrays row = part(blocks, next++ * primals.size(), primals.size());
    if (results.is_complex(k)) {
      std::ranges::transform(row, part(blocks, next++ * primals.size(), primals.size()),
                             row.begin(), Array::of_parts);
    }
    std::ranges::copy(arguments.join(std::move(row)), std::back_inserter(joined));
  }
  return joined;
}

}  // namespace detail

Function jacfwd(Function f, std::vector<int> argnums) {
  return detail::jacobian_function(detail::Mode::forward, std::move(f), std::move(argnums));
}

Function jacrev(Function f, std::vector<int> argnums) {
  return detail::jacobian_function(detail::Mode::reverse, std::move(f), std::move(argnums));
}

Function hessian(ScalarFunction f, std::vector<int> argnums) {
  Function gradient = grad(std::move(f), argnums);
  return jacfwd(std::move(gradient), std::move(argnums));
}

Arrays hvp(const ScalarFunction& f, const Arrays& primals, const Arrays& tangents) {
  std::vector<int> all(primals.size());
  std::iota(all.begin(), all.end(), 0);
  return jvp(grad(f, std::move(all)), primals, tangents).tangents;
}

}  // namespace pullback
