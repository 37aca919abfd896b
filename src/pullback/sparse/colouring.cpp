#include "pullback/sparse/colouring.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/analysis/sparsity.h"
#include "pullback/core/host.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/transforms/simplify.h"
#include "pullback/transforms/vmap.h"

namespace pullback::sparse::detail {
namespace {

using namespace pullback::detail;  // NOLINT(google-build-using-namespace)
using Numbers = Pattern::Numbers;

// A reverse pass is counted as this many forward ones, and so is preparing for any.
constexpr std::int64_t cost_of_reverse = 2;
constexpr std::int64_t cost_of_turning = 8;

Array pushed(const Tape& tape, const Array& tangent) {
  return or_zeros(tape.push_forward({tangent})[0], tape.outputs()[0]);
}

// The Jacobian or its transpose as a graph, with the vector that it multiplies as a last input.
Graph linearised(const Graph& graph, std::size_t input, bool transposed) {
  Stage stage("sparse.jacobian");
  Arrays inputs = arguments_like(stage, graph);
  const Array x = inputs[input];
  const auto f = [&](const Arrays& own) {
    inputs[input] = own[0];
    return Arrays{replay(graph, inputs)[0]};
  };
  const Tape tape("sparse.jacobian", f, {x}, {true});
  const Array seed = stage.argument((transposed ? tape.outputs()[0] : x).type());
  return stage.finish({transposed ? pulled(tape, x, seed) : pushed(tape, seed)}).graph;
}

PatternPtr pattern_of(const Graph& linear) {
  const Graph bare = simplify(linear);
  std::optional<Incidence> found =
      find_incidence(extract(bare, bare.inputs, bare.outputs), most_jacobian_entries);
  const std::int64_t width = linear.types[linear.inputs.back()].shape[0].fixed;
  return found
             ? std::make_shared<Pattern>(width, std::move(found->starts), std::move(found->columns))
             : nullptr;
}

// The rows to find in reverse. No colouring has fewer colours than its longest line.
Flags long_rows(const Pattern& pattern) {
  const auto length = [&](std::int64_t row) { return std::ssize(pattern.row(row)); };
  Numbers rows(pattern.height);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(), length);
  Numbers crossings(pattern.width);
  std::int64_t most_crossings = 0;
  std::int64_t least_cost = rows.empty() ? 0 : length(rows[0]);
  std::size_t best = 0;
  for (std::size_t count = 1; count <= rows.size(); ++count) {
    for (const std::int64_t column : pattern.row(rows[count - 1])) {
      most_crossings = std::max(most_crossings, ++crossings[column]);
    }
    const std::int64_t cost = cost_of_turning + cost_of_reverse * most_crossings +
                              (count < rows.size() ? length(rows[count]) : 0);
    if (cost < least_cost) {
      least_cost = cost;
      best = count;
    }
  }
  Flags chosen(rows.size());
  std::for_each_n(rows.begin(), best, [&](std::int64_t row) { chosen[row] = true; });
  return chosen;
}

}  // namespace

Array pulled(const Tape& tape, const Array& x, const Array& cotangent) {
  Cotangents cotangents(tape.outputs().size());
  cotangents[0] = cotangent;
  const Cotangent result = tape.pull_back(cotangents)[0];
  return result.indices.defined() ? scatter_add(result.values, result.indices, 0, x.shape(0))
                                  : or_zeros(result.values, x);
}

Sparsity find_sparsity(const Graph& graph, std::size_t input) {
  Sparsity sparsity;
  try {
    sparsity.pattern = pattern_of(linearised(graph, input, false));
  } catch (const TraceError&) {
    const PatternPtr transposed = pattern_of(linearised(graph, input, true));
    return {transposed != nullptr ? transposed->transposed().pattern : nullptr, false, true};
  }
  if (sparsity.pattern != nullptr && count_set(long_rows(*sparsity.pattern)) > 0) {
    try {
      static_cast<void>(linearised(graph, input, true));
      sparsity.pulls = true;
    } catch (const TraceError&) {
      sparsity.pulls = false;
    }
  }
  return sparsity;
}

// Each column in turn takes the first colour that none of its rows has.
Colouring::Colours Colouring::colour(const Pattern& pattern, const Flags& chosen_rows,
                                     const Flags& chosen_columns) {
  const Pattern& columns = *pattern.transposed().pattern;
  Colours colours{Numbers(pattern.width, -1)};
  std::vector<std::vector<std::uint64_t>> used;  // For each 64 colours, those of each row.
  Numbers rows;
  for (std::int64_t column = 0; column < pattern.width; ++column) {
    host::poll_interrupt();
    rows.clear();
    std::ranges::copy_if(columns.row(column), std::back_inserter(rows), [&](std::int64_t row) {
      return chosen_rows[row] && chosen_columns[column];
    });
    for (std::size_t word = 0; !rows.empty() && colours.of[column] < 0; ++word) {
      std::vector<std::uint64_t>& bits =
          word < used.size() ? used[word] : used.emplace_back(pattern.height);
      std::uint64_t taken = 0;
      for (auto row = rows.begin(); row != rows.end() && ~taken != 0; ++row) {
        taken |= bits[*row];
      }
      if (const int bit = std::countr_one(taken); bit < 64) {
        std::ranges::for_each(rows,
                              [&](std::int64_t row) { bits[row] |= std::uint64_t{1} << bit; });
        colours.of[column] = static_cast<std::int64_t>(64 * word) + bit;
      }
    }
    colours.count = std::max(colours.count, colours.of[column] + 1);
  }
  return colours;
}

Colouring::Colouring(const Sparsity& sparsity) {
  const Pattern& pattern = *sparsity.pattern;
  const Flags all(pattern.width, true);
  const Flags reversed = sparsity.pushes && sparsity.pulls ? long_rows(pattern)
                                                           : Flags(pattern.height, sparsity.pulls);
  Flags others = reversed;
  others.flip();
  forward_ = colour(pattern, others, all);
  if (count_set(reversed) > 0) {
    reverse_ = colour(*pattern.transposed().pattern, all, reversed);
  }
  Numbers sources;
  sources.reserve(pattern.size());
  for (std::int64_t row = 0; row < pattern.height; ++row) {
    for (const std::int64_t column : pattern.row(row)) {
      sources.push_back(reversed[row] ? forward_.count * pattern.height +
                                            reverse_.of[row] * pattern.width + column
                                      : forward_.of[column] * pattern.height + row);
    }
  }
  sources_ = index_array(sources);
}

// A colour takes columns that share none of the rows that are left, the longest first. Their own
// rows are then known by symmetry, and leave.
Colouring Colouring::of_symmetric(const Sparsity& sparsity, const Flags& chosen) {
  const Pattern& pattern = *sparsity.pattern;
  Numbers left(pattern.width);
  std::iota(left.begin(), left.end(), 0);
  std::erase_if(left, [&](std::int64_t i) { return !chosen[i] || pattern.row(i).empty(); });
  std::ranges::stable_sort(left, std::greater(), [&](auto i) { return pattern.row(i).size(); });
  Colours colours{Numbers(pattern.width, -1)};
  Numbers last_met(pattern.height, -1);
  for (; !left.empty(); ++colours.count) {
    host::poll_interrupt();
    const auto is_taken = [&](std::int64_t row) {
      const bool has_left = colours.of[row] >= 0 && colours.of[row] < colours.count;
      return last_met[row] == colours.count && !has_left;
    };
    for (const std::int64_t column : left) {
      if (std::ranges::none_of(pattern.row(column), is_taken)) {
        colours.of[column] = colours.count;
        std::ranges::for_each(pattern.row(column), [&](auto i) { last_met[i] = colours.count; });
      }
    }
    std::erase_if(left, [&](std::int64_t column) { return colours.of[column] >= 0; });
  }
  const auto turn = [&](std::int64_t i) {
    return std::pair(colours.of[i] < 0 ? colours.count : colours.of[i], i);
  };
  Numbers sources;
  sources.reserve(pattern.size());
  for (std::int64_t row = 0; row < pattern.height; ++row) {
    for (const std::int64_t column : pattern.row(row)) {
      const auto [first, second] = std::minmax({turn(row), turn(column)});
      sources.push_back(first.first % std::max<std::int64_t>(colours.count, 1) * pattern.height +
                        second.second);
    }
  }
  Colouring colouring;
  (sparsity.pushes ? colouring.forward_ : colouring.reverse_) = std::move(colours);
  colouring.sources_ = index_array(sources);
  return colouring;
}

Array Colouring::values(const Tape& tape, const Array& x) const {
  const Array& y = tape.outputs()[0];
  const DType dtype = result_type({x, y});
  Arrays results;
  const auto add_passes = [&](const Colours& colours, DType seed, const auto& pass) {
    if (colours.count > 0) {
      const Array seeds = expand_dims(arange(colours.count), 1) == index_array(colours.of);
      const auto each = [&](const Arrays& own) { return Arrays{pass(own[0])}; };
      results.push_back(ravel(astype(vmap(each)({astype(seeds, seed)})[0], dtype)));
    }
  };
  add_passes(forward_, x.dtype(), [&](const Array& seed) { return pushed(tape, seed); });
  add_passes(reverse_, y.dtype(), [&](const Array& seed) { return pulled(tape, x, seed); });
  return results.empty()
             ? zeros({0}, dtype)
             : take_checked(results.size() == 1 ? results[0] : concat(results), sources_, 0);
}

}  // namespace pullback::sparse::detail
