#include "pullback/sparse/hessian.h"

#include <algorithm>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/sparse/cut.h"

namespace pullback::sparse::detail {
namespace {

using namespace pullback::detail;  // NOLINT(google-build-using-namespace)
using Numbers = Pattern::Numbers;

// A cut takes about this many passes at the least, so below that none is looked for.
constexpr std::int64_t few_passes = 8;
// A product reads three numbers through indices, and adds to a fourth.
constexpr double cost_of_product = 8;
// An unknown that reaches this share of z, as a fixed effect does, is cheaper by a pass of its own.
constexpr double widest_share = 0.125;

Tape tape_in_first(const Graph& graph, const Arrays& inputs) {
  const auto f = [&](const Arrays& x) { return replay(graph, joined(x, part(inputs, 1))); };
  return {"sparse.hessian", f, {inputs[0]}, {true}, Tape::Role::user};
}

// The elements that one pass computes.
double work_of(const Graph& graph) {
  double work = 0;
  for (const Instruction& step : graph.instructions) {
    work += static_cast<double>(element_count(known_type(graph.types[step.outputs[0]])->dims));
  }
  return work;
}

// From the inputs of `inner` and then w, to <w, z>.
Graph weighted(const Graph& inner) {
  Stage stage("sparse.hessian", Keep::fallible);
  const Arrays inputs = arguments_like(stage, inner);
  const Array z = replay(inner, inputs)[0];
  return stage.finish({sum(chain(stage.argument(z.type()), z))}).graph;
}

Array at(const Array& values, const Array& entries) { return take_checked(values, entries, 0); }

}  // namespace

Array gradient_at(const Graph& graph, const Arrays& inputs) {
  const Silence silence;
  const Tape tape = tape_in_first(graph, inputs);
  return pulled(tape, inputs[0], ones_like(tape.outputs()[0]));
}

Graph gradient_graph(const Graph& graph) {
  return restage(graph, [&](const Arrays& inputs) { return Arrays{gradient_at(graph, inputs)}; });
}

HessianPasses::HessianPasses(Graph given, const PatternSource& fallback) : graph(std::move(given)) {
  const Graph gradient = gradient_graph(graph);
  const bool is_blind = fallback && has_fixed_sizes(graph) && !has_fixed_sizes(gradient);
  sparsity = is_blind ? Sparsity{fallback()} : find_sparsity(gradient, 0);
  if (sparsity.pattern != nullptr) {
    for (std::int64_t row = 0; row < sparsity.pattern->height; ++row) {
      is_curved.push_back(!sparsity.pattern->row(row).empty());
    }
    sparsity.pattern = PatternPtr(sparsity.pattern->symmetrised().pattern);
  }
}

Array HessianPasses::values(const Arrays& inputs) const {
  const auto slopes = [&](const Arrays& x) {
    return Arrays{gradient_at(graph, joined(x, part(inputs, 1)))};
  };
  const Tape tape("sparse.hessian", slopes, {inputs[0]}, {true}, Tape::Role::user);
  return colouring->values(tape, inputs[0]);
}

class Hessian::Assembly {
 public:
  // Null unless it costs less than the `whole`, which has been coloured.
  static std::shared_ptr<const Assembly> of(const Graph& graph, const HessianPasses& whole) {
    std::optional<Cut> cut = cut_after_gathers(graph);
    if (!cut || !has_fixed_sizes(gradient_graph(cut->outer)) ||
        (!cut->is_affine && !has_fixed_sizes(gradient_graph(weighted(cut->inner))))) {
      return nullptr;
    }
    const auto assembly = std::make_shared<Assembly>(*std::move(cut), whole);
    const auto passes = static_cast<double>(whole.colouring->passes());
    return assembly->plan(passes, work_of(graph)) ? assembly : nullptr;
  }

  Assembly(Cut cut, HessianPasses whole)
      : inner_(std::move(cut.inner)), outer_(std::move(cut.outer)), wide_(std::move(whole)) {
    if (!cut.is_affine) {
      bent_.emplace(weighted(inner_));
    }
  }

  [[nodiscard]] Array values(const Arrays& inputs) const {
    const Tape tape = tape_in_first(inner_, inputs);
    const Arrays middle = joined(tape.outputs(), part(inputs, 1));
    const Array slopes = jacobian_->values(tape, inputs[0]);
    Array terms =
        chain(chain(at(slopes, left_), at(slopes, right_)), at(outer_.values(middle), middle_));
    if (bent_) {
      const Array bends = bent_->values(joined(inputs, Arrays{gradient_at(outer_.graph, middle)}));
      terms = concat({terms, at(bends, bends_)});
    }
    Array found = scatter_add(terms, targets_, 0, wide_.sparsity.pattern->size());
    if (wide_.colouring->passes() > 0) {
      found = concat({found, wide_.values(inputs)});
    }
    return at(found, sources_);
  }

 private:
  // Returns whether it costs less than that many passes of that much work.
  bool plan(double passes, double work) {
    Sparsity slopes = find_sparsity(inner_, 0);
    const PatternPtr& curvature = outer_.sparsity.pattern;
    if (slopes.pattern == nullptr || curvature == nullptr ||
        (bent_ && bent_->sparsity.pattern == nullptr)) {
      return false;
    }
    slopes.pattern = without_wide_columns(*slopes.pattern);
    const Pattern& jacobian = *slopes.pattern;
    Flags is_read(jacobian.height);
    double products = 0;
    for (std::int64_t row = 0; row < jacobian.height; ++row) {
      is_read[row] = !jacobian.row(row).empty();
      for (const std::int64_t other : curvature->row(row)) {
        products += static_cast<double>(jacobian.row(row).size() * jacobian.row(other).size()) / 2;
      }
    }
    const double spare = passes - cost_of_product * products / work;
    if (jacobian.size() == 0 || spare <= 0) {
      return false;
    }
    jacobian_.emplace(slopes);
    outer_.colour(is_read);
    wide_.colour(is_wide_);
    if (bent_) {
      bent_->colour(Flags(jacobian.width, true));
    }
    const std::int64_t own = jacobian_->passes() + outer_.colouring->passes() +
                             wide_.colouring->passes() + (bent_ ? bent_->colouring->passes() : 0);
    if (static_cast<double>(own) >= spare) {
      return false;
    }
    list_terms(jacobian);
    return true;
  }

  // Also without the rows in which g is linear, such as that of a sum over all the data.
  PatternPtr without_wide_columns(const Pattern& jacobian) {
    Numbers lengths(jacobian.width);
    std::ranges::for_each(jacobian.columns, [&](std::int64_t column) { ++lengths[column]; });
    for (const std::int64_t length : lengths) {
      is_wide_.push_back(static_cast<double>(length) >
                         widest_share * static_cast<double>(jacobian.height));
    }
    Numbers starts{0};
    Numbers columns;
    for (std::int64_t row = 0; row < jacobian.height; ++row) {
      if (outer_.is_curved[row]) {
        std::ranges::copy_if(jacobian.row(row), std::back_inserter(columns),
                             [&](std::int64_t column) { return !is_wide_[column]; });
      }
      starts.push_back(std::ssize(columns));
    }
    return std::make_shared<Pattern>(jacobian.width, std::move(starts), std::move(columns));
  }

  // Those of the lower triangle. One outside the Hessian's own pattern is known to be zero.
  void list_terms(const Pattern& jacobian) {
    const Pattern& pattern = *wide_.sparsity.pattern;
    const Pattern& curvature = *outer_.sparsity.pattern;
    Numbers targets;
    const auto add_target = [&](std::int64_t i, std::int64_t j) {
      const std::int64_t entry = i >= j ? pattern.find(i, j) : -1;
      if (entry >= 0) {
        targets.push_back(entry);
      }
      return entry >= 0;
    };
    Numbers left;
    Numbers middle;
    Numbers right;
    for (std::int64_t row = 0; row < jacobian.height; ++row) {
      host::poll_interrupt();
      for (std::int64_t m = curvature.starts[row]; m < curvature.starts[row + 1]; ++m) {
        const std::int64_t other = curvature.columns[m];
        for (std::int64_t l = jacobian.starts[row]; l < jacobian.starts[row + 1]; ++l) {
          for (std::int64_t r = jacobian.starts[other]; r < jacobian.starts[other + 1]; ++r) {
            if (add_target(jacobian.columns[l], jacobian.columns[r])) {
              left.push_back(l);
              middle.push_back(m);
              right.push_back(r);
            }
          }
        }
      }
    }
    Numbers bends;
    const Numbers rows = bent_ ? bent_->sparsity.pattern->rows() : Numbers();
    for (std::int64_t entry = 0; entry < std::ssize(rows); ++entry) {
      if (add_target(rows[entry], bent_->sparsity.pattern->columns[entry])) {
        bends.push_back(entry);
      }
    }
    Numbers sources = pattern.rows();
    for (std::int64_t entry = 0; entry < pattern.size(); ++entry) {
      const std::int64_t i = sources[entry];
      const std::int64_t j = pattern.columns[entry];
      sources[entry] = is_wide_[i] || is_wide_[j] ? pattern.size() + entry
                       : i >= j                   ? entry
                                                  : pattern.find(j, i);
    }
    left_ = index_array(left);
    middle_ = index_array(middle);
    right_ = index_array(right);
    bends_ = index_array(bends);
    targets_ = index_array(targets);
    sources_ = index_array(sources);
  }

  Graph inner_;
  std::optional<Colouring> jacobian_;  // J, without the columns that are wide.
  HessianPasses outer_;                // D.
  std::optional<HessianPasses> bent_;  // That of <w, z>.
  HessianPasses wide_;                 // The rows and columns of H that are wide.
  Flags is_wide_;
  // For each product, its entries of J, D and J. Then the entries of `bent_` that count.
  Array left_;
  Array middle_;
  Array right_;
  Array bends_;
  Array targets_;  // The entry of H to which each of those adds.
  Array sources_;  // For each entry of H, its place among the sums and then in `wide_`.
};

Hessian::Hessian(const Graph& graph, const PatternSource& fallback) : passes_(graph, fallback) {
  if (pattern() != nullptr) {
    passes_.colour(Flags(pattern()->width, true));
    assembly_ = passes_.colouring->passes() > few_passes ? Assembly::of(graph, passes_) : nullptr;
  }
}

Array Hessian::values(const Arrays& inputs) const {
  const Silence silence;
  return assembly_ != nullptr ? assembly_->values(inputs) : passes_.values(inputs);
}

}  // namespace pullback::sparse::detail
