// The charts of a simplex, a sequence and two kinds of matrix. They work in logarithms, so a weight
// or a last pivot of 1e-300 keeps its digits.
#include <numbers>

#include "pullback/infer/sampling/charts.h"
#include "pullback/linalg/cholesky.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/shape/create.h"

namespace pullback::infer::detail {
namespace {

using Indices = std::vector<std::int64_t>;

// One member of a batch. Its functions take any leading axes.
struct Member {
  std::vector<Coordinate> coordinates;
  std::function<Charted(const Array&)> apply;
  std::function<Array(const Array&)> invert;
};

Array sums_before(const Array& x) { return cumulative_sum(x, -1, /*include_initial=*/true); }

// The sum of what follows each element of the last axis.
Array sums_after(const Array& x) {
  const std::int64_t n = x.shape(-1).fixed();
  return slice(sums_before(slice(x, -1, n - 1, n, -1)), -1, n - 1, n, -1);
}

Array with_last_zero(const Array& x) { return unslice(x, -1, 0, x.shape(-1).fixed() + 1); }

// Weight k takes the share sigmoid(u_k) of what is left. The Jacobian is the product of the
// weights.
Member simplex(std::int64_t n) {
  Member member;
  for (std::int64_t k = 0; k + 1 < n; ++k) {
    member.coordinates.push_back({k, true});
  }
  member.apply = [](const Array& u) -> Charted {
    const Array logs = sums_before(log_sigmoid(-u)) + with_last_zero(log_sigmoid(u));
    return {exp(logs), sum(logs)};
  };
  member.invert = [n](const Array& w) { return slice(log(w) - log(sums_after(w)), -1, 0, n - 1); };
  return member;
}

// The first element, and the logarithms of the gaps.
Member ordered(std::int64_t n) {
  Member member;
  for (std::int64_t k = 0; k < n; ++k) {
    member.coordinates.push_back({k, k > 0});
  }
  member.apply = [n](const Array& u) -> Charted {
    const Array logs = slice(u, -1, 1, n - 1);
    return {cumsum(concat({slice(u, -1, 0, 1), exp(logs)}, -1), -1), sum(logs)};
  };
  member.invert = [n](const Array& x) {
    return concat({slice(x, -1, 0, 1), log(slice(x, -1, 1, n - 1) - slice(x, -1, 0, n - 1))}, -1);
  };
  return member;
}

// The strictly lower triangle of n by n matrices, and vectors of it.
class Triangle {
 public:
  explicit Triangle(std::int64_t n) : n_(n) {
    Indices sources(n * n, n * (n - 1) / 2);
    for (std::int64_t row = 0; row < n; ++row) {
      for (std::int64_t column = 0; column < row; ++column) {
        sources[row * n + column] = std::ssize(elements_);
        elements_.push_back(row * n + column);
      }
    }
    sources_ = index_array(sources);
  }

  [[nodiscard]] std::vector<Coordinate> coordinates() const {
    std::vector<Coordinate> coordinates;
    coordinates.reserve(elements_.size());
    for (const std::int64_t element : elements_) {
      coordinates.push_back({element, true});
    }
    return coordinates;
  }

  // Element j of a row takes the share tanh(u)^2 of what is left of its squared length of 1.
  struct Factor {
    Charted charted;
    Array log_diagonal;
  };
  [[nodiscard]] Factor factor(const Array& u) const {
    const Array log_sech = std::numbers::ln2 + u - softplus(2 * u);
    const Array log_left = slice(sums_before(spread(log_sech)), -1, 0, n_);
    return {
        {(spread(tanh(u)) + eye(n_)) * exp(log_left), 2 * sum(log_sech) + sum(tril(log_left, -1))},
        diagonal(log_left)};
  }

  // From a factor whose rows have any length.
  [[nodiscard]] Array invert(const Array& factor) const {
    Shape flat(factor.shape().begin(), factor.shape().end() - 1);
    flat.back() = n_ * n_;
    const Array u = asinh(factor / sqrt(sums_after(square(tril(factor)))));
    return take(reshape(u, flat), index_array(elements_), -1);
  }

 private:
  [[nodiscard]] Array spread(const Array& x) const {
    return reshape(take(with_last_zero(x), sources_, -1), batch_of(x, {n_, n_}));
  }

  std::int64_t n_;
  Indices elements_;
  Array sources_;
};

Member correlation_cholesky(std::int64_t n) {
  const Triangle triangle(n);
  return {triangle.coordinates(), [triangle](const Array& u) { return triangle.factor(u).charted; },
          [triangle](const Array& factor) { return triangle.invert(factor); }};
}

// D L L^T D, from the logarithms of the deviations D and then the coordinates of L. Beside that of
// L, the Jacobian is the product of D_i^(n + 1) L_ii^(n - 1 - i), with i from 0.
Member covariance(std::int64_t n) {
  const Triangle triangle(n);
  Member member;
  for (std::int64_t k = 0; k < n; ++k) {
    member.coordinates.push_back({k * (n + 1), true});
  }
  std::ranges::copy(triangle.coordinates(), std::back_inserter(member.coordinates));
  member.apply = [triangle, n](const Array& u) -> Charted {
    const Array log_deviations = slice(u, -1, 0, n);
    const auto [unit, log_diagonal] = triangle.factor(slice(u, -1, n, n * (n - 1) / 2));
    const Array factor = expand_dims(exp(log_deviations), -1) * unit.value;
    const Array product = matmul(factor, matrix_transpose(factor));
    return {tril(product) + matrix_transpose(tril(product, -1)),
            unit.log_jacobian + sum((n + 1) * log_deviations + (n - 1 - arange(n)) * log_diagonal)};
  };
  member.invert = [triangle, n](const Array& matrix) {
    const Array deviations = sqrt(diagonal(matrix));
    const Array scaled = matrix / expand_dims(deviations, -1) / expand_dims(deviations, -2);
    // A singular matrix gives NaN, as the edge of any support does.
    const Array factor = linalg::cholesky_ex(where(isfinite(scaled), scaled, eye(n))).factor;
    return concat({log(deviations), triangle.invert(factor)}, -1);
  };
  return member;
}

}  // namespace

Chart form_chart(const Dims& dims, Form form) {
  const int axes = form == Form::simplex || form == Form::ordered ? 1 : 2;
  if (std::ssize(dims) < axes || dims.back() == 0 || dims.back() != dims.end()[-axes]) {
    throw ShapeError("sample: a parameter of shape ", dims, " cannot have its form, which needs ",
                     axes == 1 ? "a last axis that is not empty." : "two last axes of one length.");
  }
  const auto make = form == Form::simplex      ? simplex
                    : form == Form::ordered    ? ordered
                    : form == Form::covariance ? covariance
                                               : correlation_cholesky;
  const Member member = make(dims.back());
  const std::int64_t members = element_count(Dims(dims.begin(), dims.end() - axes));
  const std::int64_t size = element_count(Dims(dims.end() - axes, dims.end()));
  Chart chart;
  for (std::int64_t k = 0; k < members; ++k) {
    for (const auto& [element, is_logarithmic] : member.coordinates) {
      chart.coordinates.push_back({k * size + element, is_logarithmic});
    }
  }
  chart.apply = [apply = member.apply, each = std::ssize(member.coordinates), members,
                 dims](const Array& u) {
    Charted charted = apply(reshape(u, batch_of(u, {members, each})));
    charted.value = reshape(charted.value, batch_of(u, dims));
    return charted;
  };
  chart.invert = [invert = member.invert](const Array& x) { return ravel(invert(x)); };
  return chart;
}

}  // namespace pullback::infer::detail
