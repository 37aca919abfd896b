// Tracing the user's two branches, and making their results agree.
#include "pullback/control/branch/cond.h"

#include <utility>

#include "pullback/control/body.h"
#include "pullback/control/branch/cond_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace detail {
namespace {

class Branch {
 public:
  // The operands are arguments of the graph, so that nothing is computed from them yet. An integer
  // scalar is passed as it is, since it may be a size.
  Branch(const Function& f, const Arrays& operands) {
    Stage stage("cond", Keep::everything);
    Arrays arguments = operands;
    for (Array& x : arguments) {
      if (x.rank() > 0 || !is_integer(x.dtype()) || !x.is_traced()) {
        inputs_.push_back(x);
        x = argument_by_parts(stage, x.type()).with_weak(x.is_weak());
      }
    }
    const Arrays outputs = f(arguments);
    for (const Array& output : outputs) {
      samples_.push_back(zeros({}, output.dtype()).with_weak(output.is_weak()));
    }
    results_ = Parts(outputs);
    Staged staged = stage.finish(results_.split(outputs));
    graph_ = std::move(staged.graph);
    inputs_ = joined(split_parts(inputs_), staged.captures);
    types_ = results_.join(output_types(graph_, inputs_, "cond"));
  }

  [[nodiscard]] const ArrayTypes& types() const { return types_; }
  // A scalar with the dtype and the weakness of a result.
  [[nodiscard]] const Array& sample(std::size_t i) const { return samples_[i]; }
  [[nodiscard]] Arrays run() const { return results_.join(replay(graph_, inputs_)); }

 private:
  Graph graph_;
  Arrays inputs_;
  Parts results_;
  Arrays samples_;
  ArrayTypes types_;
};

bool may_agree(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Size& m, const Size& n) {
    return m == n || !m.is_fixed() || !n.is_fixed();
  });
}

}  // namespace

Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false,
            const Arrays& operands, const Labels& labels) {
  const Array choice = to_predicate("cond: the predicate", predicate);
  const Branch first(if_true, operands);
  const Branch second(if_false, operands);
  if (first.types().size() != second.types().size()) {
    throw ValueError("cond: ", labels.first, " returns ", first.types().size(), " arrays, but ",
                     labels.second, " returns ", second.types().size(), ".");
  }
  const auto complaint = [&](std::size_t i) {
    return text("cond: the branches must agree, but for ", labels.leaf(i), " ", labels.first,
                " returns ", first.types()[i], " and ", labels.second, " returns ",
                second.types()[i]);
  };
  ArrayTypes types = first.types();
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Arrays samples{first.sample(i), second.sample(i)};
    if (!may_agree(types[i].shape, second.types()[i].shape)) {
      throw ShapeError(complaint(i), ".");
    }
    if (samples[0].dtype() != samples[1].dtype() && !samples[0].is_weak() &&
        !samples[1].is_weak()) {
      throw TypeError(complaint(i), ". Convert one with `astype`.");
    }
    types[i].dtype = result_type(samples);
  }
  return Parts(types).join(apply_cond(choice, [&](bool side) {
    Arrays outputs = (side ? first : second).run();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] =
          conform(astype(outputs[i], types[i].dtype), types[i].shape, [&] { return complaint(i); });
    }
    return split_parts(std::move(outputs));
  }));
}

}  // namespace detail

Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false,
            const Arrays& operands) {
  return detail::cond(predicate, if_true, if_false, operands, {});
}

}  // namespace pullback
