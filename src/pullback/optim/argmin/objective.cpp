#include "pullback/optim/argmin/objective.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "pullback/analysis/degrees.h"
#include "pullback/analysis/dependence.h"
#include "pullback/control/custom/custom_rule.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/optim/argmin/pieces.h"
#include "pullback/root/rounding.h"
#include "pullback/sparse/cut.h"
#include "pullback/sparse/kernels/linear_solver.h"

namespace pullback::detail::descent {
namespace {

// Up to here plain loops factor a block faster than fronts do.
constexpr std::int64_t most_dense_unknowns = 24;

// The values of which the result is an affine function, as far back as that goes.
ValueIds summands_of(const Graph& graph) {
  const Flags varies = downstream(graph, {graph.inputs[0]});
  Flags is_summed = value_set(graph, graph.outputs);
  Flags is_read_otherwise(varies.size());
  for (const Instruction& step : graph.instructions | std::views::reverse) {
    Degrees degrees;
    for (const ValueId id : step.inputs) {
      const Degree own = is_floating(graph.types[id].dtype) ? Degree::affine : Degree::higher;
      degrees.push_back(varies[id] ? own : Degree::constant);
    }
    const ValueId result = step.outputs[0];
    const bool sums = step.outputs.size() == 1 && is_summed[result] && !is_read_otherwise[result] &&
                      degree_after(graph, step, degrees) == Degree::affine;
    is_summed[result] = is_summed[result] && !sums;
    for (const ValueId id : step.inputs) {
      (sums ? is_summed : is_read_otherwise)[id] = true;
    }
  }
  ValueIds summands;
  for (ValueId id = 0; id < std::ssize(varies); ++id) {
    if (is_summed[id] && varies[id]) {
      summands.push_back(id);
    }
  }
  return summands;
}

// The two vectors of which the value is the inner product, or nothing.
ValueIds factors_of(const Graph& graph, ValueId id, int maker) {
  const std::optional<TensorType> type = known_type(graph.types[id]);
  const bool is_inner = maker >= 0 && graph.instructions[maker].op->algebra().contracts() && type &&
                        element_count(type->dims) == 1;
  return is_inner ? part(graph.instructions[maker].inputs, 0, 2) : ValueIds();
}

Graph terms_of(const Graph& graph) {
  const Graph live = extract(graph, graph.inputs, graph.outputs);
  const ValueIds summands = summands_of(live);
  const Graph tail = extract(live, joined(summands, part(live.inputs, 1)), live.outputs);
  const bool is_open = !sparse::detail::has_fixed_sizes(graph);
  const std::vector<int> makers = makers_of(live);
  Graph exposed = graph;
  exposed.outputs = joined(graph.outputs, summands);
  std::vector<std::size_t> factors;  // Where those of each summand are among the outputs, or 0.
  for (const ValueId id : summands) {
    const ValueIds pair = is_open ? ValueIds() : factors_of(live, id, makers[id]);
    factors.push_back(pair.empty() ? 0 : exposed.outputs.size());
    exposed.outputs.insert(exposed.outputs.end(), pair.begin(), pair.end());
  }
  return restage(graph, [&](const Arrays& inputs) {
    const Arrays results = replay(exposed, inputs);
    const Arrays values = part(results, 1, summands.size());
    // An open size that the graph computes has no name in its tail.
    if (values.empty() || is_open) {
      return Arrays{results[0], ravel(astype(results[0], DType::float64))};
    }
    const auto add_up = [&](const Arrays& own) {
      return replay(tail, joined(own, part(inputs, 1)));
    };
    const Tape tape("argmin", add_up, constants_of(values), Flags(values.size(), true));
    const Cotangents weights = tape.pull_back({ones_like(results[0])});
    Arrays terms;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Cotangent& own = weights[i];
      const Array weight = own.indices.defined() ? scatter_add(own.values, own.indices, own.axis,
                                                               values[i].shape(own.axis))
                                                 : materialize(own, values[i]);
      const Array elements = factors[i] == 0
                                 ? ravel(values[i])
                                 : ravel(results[factors[i]]) * ravel(results[factors[i] + 1]);
      terms.push_back(astype(chain(ravel(weight), elements), DType::float64));
    }
    return Arrays{results[0], concat(terms)};
  });
}

// The unknowns that each term reads. Null if they are too many.
sparse::PatternPtr reads_of(const Graph& terms) {
  return sparse::detail::find_sparsity(extract(terms, terms.inputs, {terms.outputs[1]}), 0).pattern;
}

// The pattern of A^T A. Null if it takes too many products.
sparse::PatternPtr pairs_in_rows(const sparse::PatternPtr& a) {
  Numbers rows;
  Numbers columns;
  for (std::int64_t term = 0; a != nullptr && term < a->height; ++term) {
    const std::span own = a->row(term);
    if (term > 0 && std::ranges::equal(own, a->row(term - 1))) {
      continue;
    }
    if (std::ssize(rows) + std::ssize(own) * std::ssize(own) >
        sparse::detail::most_jacobian_entries) {
      return nullptr;
    }
    for (const std::int64_t row : own) {
      rows.insert(rows.end(), own.size(), row);
      columns.insert(columns.end(), own.begin(), own.end());
    }
  }
  return a != nullptr ? sparse::Pattern::of(a->width, a->width, rows, columns).pattern : nullptr;
}

// Sets of unknowns, each named by its first.
class Partition {
 public:
  explicit Partition(std::int64_t size) : count(size), parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::int64_t first_of(std::int64_t i) {
    while (parents_[i] != i) {
      i = parents_[i] = parents_[parents_[i]];
    }
    return i;
  }

  void join_each_row(const sparse::Pattern& pattern) {
    for (std::int64_t row = 0; row < pattern.height; ++row) {
      for (const std::int64_t column : pattern.row(row)) {
        const auto [first, second] = std::minmax({first_of(pattern.row(row)[0]), first_of(column)});
        parents_[second] = first;
        count -= first != second ? 1 : 0;
      }
    }
  }

  std::int64_t count;

 private:
  Numbers parents_;
};

// `places` gives each unknown's in its own block.
void describe(Block& block, const sparse::PatternPtr& whole, const Numbers& places) {
  Numbers starts{0};
  Numbers columns;
  for (const std::int64_t row : block.unknowns) {
    for (std::int64_t entry = whole->starts[row]; entry < whole->starts[row + 1]; ++entry) {
      block.entries.push_back(entry);
      columns.push_back(places[whole->columns[entry]]);
    }
    starts.push_back(std::ssize(columns));
  }
  const std::int64_t size = std::ssize(block.unknowns);
  block.pattern = whole;
  if (size < whole->height) {
    block.pattern = std::make_shared<sparse::Pattern>(size, std::move(starts), std::move(columns));
  }
  if (size > most_dense_unknowns) {
    block.plan = sparse::detail::cholesky_plan(*block.pattern);
  }
}

}  // namespace

Objective::Objective(std::string_view caller, Graph given)
    : graph(std::move(given)),
      terms(terms_of(graph)),
      hessian(graph, [this] { return pairs_in_rows(reads_of(terms)); }) {
  const ValueType& x = graph.types[graph.inputs[0]];
  if (hessian.pattern() == nullptr) {
    throw ValueError(caller, ": the Hessian in these ", x.shape[0].fixed,
                     " unknowns has more than ",
                     "2^27 entries. A value that depends on all of them and is not merely added ",
                     "to the result fills it, as a mean or a running sum does. Make such values ",
                     "the unknowns.");
  }
  const Graph expanded = expand_graphs(graph);
  const newton::RoundingModel rounding(expanded);
  // With a solve no pieces are looked for: it is dear, and its tolerance blurs where they meet.
  accuracy = {.epsilon = std::max(newton::epsilon_of(x.dtype),
                                  newton::epsilon_of(graph.types[graph.outputs[0]].dtype)),
              .truncation = rounding.truncation_error(),
              .is_opaque = rounding.is_opaque(),
              .is_single = x.dtype == DType::float32,
              .has_pieces = rounding.truncation_error() == 0 && has_pieces(expanded)};
  find_blocks();
}

void Objective::find_blocks() {
  const std::int64_t size = hessian.pattern()->height;
  Partition partition(size);
  partition.join_each_row(*hessian.pattern());
  const sparse::PatternPtr reads = partition.count > 1 ? reads_of(terms) : nullptr;
  if (reads != nullptr) {
    partition.join_each_row(*reads);
  }
  Numbers owners(size);
  Numbers places(size);
  for (std::int64_t i = 0; i < size; ++i) {
    const std::int64_t first = reads != nullptr ? partition.first_of(i) : 0;
    owners[i] = first == i ? std::ssize(blocks) : owners[first];
    Block& block = first == i ? blocks.emplace_back() : blocks[owners[i]];
    places[i] = std::ssize(block.unknowns);
    block.unknowns.push_back(i);
  }
  for (Block& block : blocks) {
    describe(block, hessian.pattern(), places);
  }
  if (blocks.size() > 1) {
    Numbers of_terms;  // Those that have no slope go to one more.
    for (std::int64_t row = 0; row < reads->height; ++row) {
      of_terms.push_back(reads->row(row).empty() ? std::ssize(blocks) : owners[reads->row(row)[0]]);
    }
    owners_ = index_array(of_terms);
  }
}

Arrays Objective::assess(const Arrays& inputs) const {
  const Arrays results = replay(terms, inputs);
  const auto by_block = [&](const Array& each) {
    return owners_.defined() ? scatter_add(each, owners_, 0, blocks.size() + 1) : sum(each);
  };
  return {astype(results[0], DType::float64), by_block(results[1]), by_block(abs(results[1])),
          astype(sparse::detail::gradient_at(graph, inputs), DType::float64),
          astype(hessian.values(inputs), DType::float64)};
}

// A second derivative picks the sides by the way its own inputs move, and leaves its choice in the
// program. One in the parameters alone could pick the other piece of f.
Array Objective::sided_gradient(const Arrays& inputs) const {
  if (!accuracy.has_pieces) {
    return sparse::detail::gradient_at(graph, inputs);
  }
  const Graph sided = restage(graph, [&](const Arrays& own) {
    const auto slopes = [&](const Arrays& x) {
      return Arrays{sparse::detail::gradient_at(graph, joined(x, part(own, 1)))};
    };
    return Tape("argmin", slopes, {own[0]}, {true}, Tape::Role::user).outputs();
  });
  return replay(sided, inputs)[0];
}

Array Objective::gradient_errors(const Arrays& inputs) const {
  const Graph expanded = expand_graphs(sparse::detail::gradient_graph(graph));
  return astype(newton::RoundingModel(expanded).of_residuals(inputs), DType::float64);
}

}  // namespace pullback::detail::descent
