// Tracing the user's branches, and making their results agree.
#include "pullback/control/branch/cond.h"

#include <functional>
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
  Branch(std::string_view caller, const Function& f, const Arrays& operands) {
    Stage stage(caller, Keep::everything);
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
    types_ = results_.join(output_types(graph_, inputs_, caller));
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

// Traced branches, and the types in which they agree.
class Alternatives {
 public:
  Alternatives(std::string_view caller, const std::vector<Function>& functions,
               const Arrays& operands, std::vector<std::string> names, const Labels& labels)
      : caller_(caller), names_(std::move(names)), labels_(labels) {
    for (const Function& f : functions) {
      const ArrayTypes& own = branches_.emplace_back(caller, f, operands).types();
      if (own.size() != branches_[0].types().size()) {
        throw ValueError(caller, ": ", names_[0], " returns ", branches_[0].types().size(),
                         " arrays, but ", names_[branches_.size() - 1], " returns ", own.size(),
                         ".");
      }
    }
    for (std::size_t i = 0; i < branches_[0].types().size(); ++i) {
      types_.push_back(common_type(i));
    }
  }

  // The results of branch `k`, by their parts.
  [[nodiscard]] Arrays run(std::size_t k) const {
    Arrays outputs = branches_[k].run();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = conform(astype(outputs[i], types_[i].dtype), types_[i].shape,
                           [&] { return complaint(i, 0, k); });
    }
    return split_parts(std::move(outputs));
  }

  [[nodiscard]] Arrays join(const Arrays& parts) const { return Parts(types_).join(parts); }

 private:
  [[nodiscard]] ArrayType common_type(std::size_t i) const {
    const Shape& shape = branches_[0].types()[i].shape;
    Arrays samples;
    std::size_t firm = 0;  // The first branch whose result is not weak, if there is one so far.
    for (std::size_t k = 0; k < branches_.size(); ++k) {
      const Array own = samples.emplace_back(branches_[k].sample(i));
      if (!may_agree(shape, branches_[k].types()[i].shape)) {
        throw ShapeError(complaint(i, 0, k), ".");
      }
      firm = samples[firm].is_weak() ? k : firm;
      if (!own.is_weak() && real_dtype(own.dtype()) != real_dtype(samples[firm].dtype())) {
        throw TypeError(complaint(i, firm, k), ". Convert one with `astype`.");
      }
    }
    return {result_type(samples), shape};
  }

  [[nodiscard]] std::string complaint(std::size_t i, std::size_t first, std::size_t second) const {
    return text(caller_, ": the branches must agree, but for ", labels_.leaf(i), " ", names_[first],
                " returns ", branches_[first].types()[i], " and ", names_[second], " returns ",
                branches_[second].types()[i]);
  }

  std::string_view caller_;
  std::vector<std::string> names_;
  const Labels& labels_;
  std::vector<Branch> branches_;
  ArrayTypes types_;
};

// Chooses among the branches from `first` on by the lowest `depth` bits of the index. All the forks
// at one depth share their predicate.
Arrays bisect(const Alternatives& branches, std::size_t count, const Arrays& bits,
              std::size_t first, std::size_t depth) {
  if (depth == 0) {
    return branches.run(first);
  }
  const std::size_t middle = first + (std::size_t{1} << (depth - 1));
  const auto half = [&](bool is_upper) {
    return bisect(branches, count, bits, is_upper ? middle : first, depth - 1);
  };
  return middle < count ? apply_cond(bits[depth - 1], half) : half(false);
}

}  // namespace

Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false,
            const Arrays& operands, const Labels& labels) {
  const Array choice = to_predicate("cond: the predicate", predicate);
  const Alternatives sides("cond", {std::cref(if_true), std::cref(if_false)}, operands,
                           {labels.first, labels.second}, labels);
  return sides.join(apply_cond(choice, [&](bool side) { return sides.run(side ? 0 : 1); }));
}

Arrays switch_(const Array& index, const std::vector<Function>& branches, const Arrays& operands,
               const Labels& labels) {
  if (index.rank() != 0) {
    throw ShapeError("switch: `index` must be a scalar, but has shape ", index.shape(),
                     ". For an index for each element, use `vmap`.");
  }
  if (!is_integer(index.dtype())) {
    throw TypeError("switch: `index` must be an integer, but is ", index.dtype(), ".");
  }
  if (branches.empty()) {
    throw ValueError("switch: `branches` is empty.");
  }
  const Array number = astype(index, DType::int64);
  const std::size_t count = branches.size();
  require((number >= 0) & (number < count), ErrorKind::index,
          text("switch: index {} is out of range. It must be from 0 to ", count - 1, "."),
          {number});
  std::vector<std::string> names;
  names.reserve(count);
  for (std::size_t k = 0; k < count; ++k) {
    names.push_back(text("branch ", k));
  }
  const Alternatives traced("switch", branches, operands, std::move(names), labels);
  Arrays bits;
  for (std::size_t bit = 1; bit < count; bit *= 2) {
    bits.push_back((number & bit) != 0);
  }
  return traced.join(bisect(traced, count, bits, 0, bits.size()));
}

}  // namespace detail

Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false,
            const Arrays& operands) {
  return detail::cond(predicate, if_true, if_false, operands, {});
}

Arrays switch_(const Array& index, const std::vector<Function>& branches, const Arrays& operands) {
  return detail::switch_(index, branches, operands, {});
}

}  // namespace pullback
