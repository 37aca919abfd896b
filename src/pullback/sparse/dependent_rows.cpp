// If E has an element for each rank that A lacks and A + E is nonsingular, then E (A + E)^-1 A = 0.
#include "pullback/sparse/dependent_rows.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

#include "pullback/linalg/lu.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/sparse/kernels/completion.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::sparse::detail {
namespace {

using Numbers = Pattern::Numbers;
using pullback::detail::Batch;
using pullback::detail::scatter_add;
using pullback::detail::take_checked;

// From float64 matrices A to E.
class Completion final : public Named<"rank_completion", FlatOp> {
 public:
  explicit Completion(double accuracy) : accuracy_(accuracy) {}

  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor result = Tensor::zeros(types[0].dtype, types[0].dims);
    const Batch<double> given(inputs[0]);
    const Batch<double> completions(result);
    for (std::int64_t member = 0; member < given.members(); ++member) {
      complete(given[member], completions[member], accuracy_);
    }
    return {result};
  }

 private:
  double accuracy_;
};

// The unknowns that entries join, by the size of their block: block after block, each in order.
std::map<std::int64_t, Numbers> blocks_of(const Pattern& pattern) {
  const Pattern& both = *pattern.symmetrised().pattern;
  std::map<std::int64_t, Numbers> blocks;
  std::vector<bool> is_seen(pattern.height);
  for (std::int64_t first = 0; first < pattern.height; ++first) {
    if (is_seen[first]) {
      continue;
    }
    Numbers block{first};
    is_seen[first] = true;
    for (std::size_t next = 0; next < block.size(); ++next) {
      for (const std::int64_t other : both.row(block[next])) {
        if (!is_seen[other]) {
          is_seen[other] = true;
          block.push_back(other);
        }
      }
    }
    std::ranges::sort(block);
    Numbers& all = blocks[std::ssize(block)];
    all.insert(all.end(), block.begin(), block.end());
  }
  return blocks;
}

struct Entries {
  Numbers rows;
  Numbers columns;
  Arrays values{zeros({0})};
};

void add_combinations(const Matrix& a, std::int64_t size, const Numbers& unknowns, Entries& found) {
  const Pattern& pattern = *a.pattern();
  Numbers sources;  // A position without an entry reads the zero that follows the values.
  for (std::int64_t place = 0; place < std::ssize(unknowns); ++place) {
    for (std::int64_t k = 0; k < size; ++k) {
      const std::int64_t entry =
          pattern.find(found.rows.emplace_back(unknowns[place]),
                       found.columns.emplace_back(unknowns[place / size * size + k]));
      sources.push_back(entry < 0 ? pattern.size() : entry);
    }
  }
  const Array values = concat({astype(a.values(), DType::float64), zeros({1})});
  const Shape shape{std::ssize(unknowns) / size, size, size};
  const Array blocks = reshape(take_checked(values, index_array(sources), 0), shape);
  const double epsilon = a.values().dtype() == DType::float32
                             ? std::numeric_limits<float>::epsilon()
                             : std::numeric_limits<double>::epsilon();
  const Array completion = apply_new<Completion>({stop_gradient(blocks)}, 8 * epsilon);
  const Array weights = linalg::detail::lu_solve(linalg::detail::factor_scaled(blocks + completion),
                                                 matrix_transpose(completion), /*transposed=*/true);
  found.values.push_back(ravel(matrix_transpose(weights)));
}

}  // namespace

DependentRows dependent_rows(const Matrix& a) {
  const Pattern& pattern = *a.pattern();
  const Size size = pattern.height;
  const auto is_empty = [&](const Matrix& x) {
    const Array is_set = astype(stop_gradient(x.values()) != 0, DType::float64);
    return scatter_add(is_set, x.pattern()->row_array(), 0, size) == 0;
  };
  Entries found;
  for (const auto& [block_size, unknowns] : blocks_of(pattern)) {
    if (block_size > 1 && block_size <= largest_examined_block) {
      add_combinations(a, block_size, unknowns, found);
      continue;
    }
    found.rows.insert(found.rows.end(), unknowns.begin(), unknowns.end());
    found.columns.insert(found.columns.end(), unknowns.begin(), unknowns.end());
    found.values.push_back(
        astype(take_checked(is_empty(a), index_array(unknowns), 0), DType::float64));
  }
  const Matrix combinations = without_known_zeros(merged_matrix(
      Pattern::of(pattern.height, pattern.width, found.rows, found.columns), concat(found.values)));
  return {~is_empty(combinations), combinations};
}

Matrix without_known_zeros(const Matrix& a) {
  if (a.values().is_traced()) {
    return a;
  }
  const Pattern& pattern = *a.pattern();
  const std::vector<double> values = a.values().to_vector();
  Numbers starts{0};
  Numbers columns;
  Numbers kept;
  for (std::int64_t row = 0; row < pattern.height; ++row) {
    for (std::int64_t entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
      if (values[entry] != 0) {
        columns.push_back(pattern.columns[entry]);
        kept.push_back(entry);
      }
    }
    starts.push_back(std::ssize(columns));
  }
  return {std::make_shared<Pattern>(pattern.width, std::move(starts), std::move(columns)),
          take_checked(a.values(), index_array(kept), 0)};
}

}  // namespace pullback::sparse::detail
