#include "pullback/linalg/eigh_tridiagonal.h"

#include "pullback/core/blas.h"
#include "pullback/graph/lists.h"
#include "pullback/linalg/dense_op.h"
#include "pullback/linalg/eigen_series.h"
#include "pullback/linalg/kernels/eigenpairs.h"
#include "pullback/linalg/series.h"
#include "pullback/linalg/spectrum.h"

namespace pullback::linalg {
namespace detail {
namespace {

constexpr const char* caller = "eigh_tridiagonal";

// The values from `first` on, as many as `values` holds, and their vectors unless there is no room.
bool find_pairs(std::vector<double> d, std::vector<double> e, Index first,
                std::vector<double>& values, std::vector<double>& vectors) {
  const Index n = std::ssize(d);
  const Index count = std::ssize(values);
  const char job = vectors.empty() ? 'N' : 'V';
  const Index length = 20 * n + (count == n && job == 'V' ? n * n : 0);
  blas::require_fits(length);
  std::vector<double> work(length);
  std::vector<Index> integers(10 * n);
  e.resize(n);
  Index status = 0;
  if (count == n) {
    blas::call<"stevd", double>(job, n, d.data(), e.data(), vectors.data(), n, work.data(), length,
                                integers.data(), 10 * n, &status);
    values = std::move(d);
    return status == 0;
  }
  std::vector<Index> supports(2 * n);
  Index found = 0;
  values.resize(n);
  blas::call<"stevr", double>(job, 'I', n, d.data(), e.data(), 0.0, 0.0, first + 1, first + count,
                              0.0, &found, values.data(), vectors.data(), n, supports.data(),
                              work.data(), length, integers.data(), 10 * n, &status);
  values.resize(count);
  return status == 0 && found == count;
}

// From the rows d and e, the index of the first value, and their count, to rows of the values and
// of the orders at which their vectors lose their derivatives, and those vectors if they are
// wanted.
class TridiagonalEigh final : public Named<"eigh_tridiagonal", DenseOp> {
 public:
  TridiagonalEigh(DType dtype, bool with_vectors) : Named(dtype, 1), with_vectors_(with_vectors) {}

 private:
  std::string settings() const override { return with_vectors_ ? "vectors" : "values"; }

  Results results(const Arrays& inputs) const override {
    const Size count(inputs[3]);
    return {{1, count, false},
            {1, count, false},
            {inputs[0].shape(-1), with_vectors_ ? count : 0, false}};
  }

  Status run(Denses& in, Denses& out) const override {
    const Index n = in[0].columns();
    const Index count = out[0].columns();
    const auto first = Index(in[2](0, 0).real());
    if (const Status status = dense::check_finite(in); status.failed()) {
      return status;
    }
    if (first + count > n) {
      return {dense::Fault::no_convergence};  // The check of the range raises.
    }
    // A neighbour on either side shows whether the outermost values are repeated.
    const Index start = std::max<Index>(first - 1, 0);
    std::vector<double> values(std::min(first + count + 1, n) - start);
    std::vector<double> vectors(with_vectors_ ? n * values.size() : 0);
    if (!find_pairs(dense::real_parts(in[0]), dense::real_parts(in[1]), start, values, vectors)) {
      return {dense::Fault::no_convergence};
    }
    const double size = dense::largest_part(in[0]) + 2 * dense::largest_part(in[1]);
    for (Index j = 0, k = first - start; j < count; ++j, ++k) {
      const double below = k > 0 ? values[k] - values[k - 1] : small::infinity;
      const double above = k + 1 < std::ssize(values) ? values[k + 1] - values[k] : small::infinity;
      const double gap = std::min(below, above);
      out[0](0, j) = values[k];
      out[1](0, j) = gap == 0 ? 1 : dense::lost_order_at(gap / size, rounding());
      if (with_vectors_) {
        std::copy_n(&vectors[k * n], n, &out[2](0, j));
      }
    }
    return {};
  }

  bool with_vectors_;
};

// From d, e and a row of bounds to the number of values up to each bound: by Sylvester's law of
// inertia, that of the pivots of A - bound that are not positive.
class CountValues final : public Named<"tridiagonal_count", DenseOp> {
 private:
  Results results(const Arrays& inputs) const override { return {like(inputs[2])}; }

  Status run(Denses& in, Denses& out) const override {
    if (const Status status = dense::check_finite({in[0], in[1]}); status.failed()) {
      return status;
    }
    for (Index j = 0; j < out[0].columns(); ++j) {
      double pivot = 1;
      for (Index i = 0; i < in[0].columns(); ++i) {
        const double e = i > 0 ? in[1](0, i - 1).real() : 0;
        pivot = in[0](0, i).real() - in[2](0, j).real() - (e == 0 ? 0 : e * (e / pivot));
        pivot = pivot == 0 ? -0.0 : pivot;
        out[0](0, j) += pivot <= 0 ? 1 : 0;
      }
    }
    return {};
  }
};

// From d, e, the values, the vectors and r to one x with (A - w) x = r in each column. It leaves
// out the row and column of the vector's largest component, so it is symmetric. Only r may vary.
class SolveTridiagonalShifted final : public Named<"tridiagonal_solve_shifted", RuledOp> {
 public:
  static Array of(const Arrays& factors, const Array& r) {
    return apply<SolveTridiagonalShifted>(joined(part(factors, 0, 4), Arrays{r}))[0];
  }

 private:
  Results results(const Arrays& inputs) const override { return {like(inputs[4])}; }

  Status run(Denses& in, Denses& out) const override {
    const Index n = out[0].rows();
    for (Index j = 0; j < out[0].columns(); ++j) {
      if (dense::largest_part(in[4].column(j)) == 0) {
        continue;
      }
      const dense::Complex* vector = &in[3](0, j);
      const auto size = [](dense::Complex z) { return std::abs(z.real()); };
      const Index pinned = std::ranges::max_element(vector, vector + n, {}, size) - vector;
      std::vector<double> diagonal(n);
      std::vector<double> below(n);
      std::vector<double> x(n);
      for (Index i = 0; i < n; ++i) {
        diagonal[i] = i == pinned ? 1 : (in[0](0, i) - in[2](0, j)).real();
        below[i] = i == pinned || i + 1 == pinned || i + 1 == n ? 0 : in[1](0, i).real();
        x[i] = i == pinned ? 0 : in[4](i, j).real();
      }
      std::vector<double> above = below;
      Index status = 0;
      blas::call<"gtsv", double>(n, Index{1}, below.data(), diagonal.data(), above.data(), x.data(),
                                 n, &status);
      // It is singular only at a repeated value, whose guard raises.
      std::copy_n(x.begin(), status == 0 ? n : 0, &out[0](0, j));
    }
    return {};
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    return {tangents[4].defined() ? of(primal.inputs, tangents[4]) : Array()};
  }

  Arrays pull(const Primal& primal, const Array& cotangent,
              const Flags& /*wanted*/) const override {
    return {{}, {}, {}, {}, of(primal.inputs, cotangent)};
  }
};

// The change is in the row of d and then e. The operands are d, e, the values and the vectors.
Array term_of(bool of_vectors, int order, const Array& change, const Arrays& operands) {
  const Size& n = operands[0].shape(-1);
  const Size& fewer = operands[1].shape(-1);
  const Array d = transpose(slice(change, -1, 0, n));
  const Array e = transpose(slice(change, -1, n, fewer));
  const auto moved = [&](const Array& z) {
    return chain(d, z) + unslice(chain(e, slice(z, -2, 1, fewer)), -2, 0, n) +
           unslice(chain(e, first_rows(z, fewer)), -2, 1, n);
  };
  const auto solve = [&](const Array& r) { return SolveTridiagonalShifted::of(operands, r); };
  const EigenSeries series{operands[3], operands[3], moved, solve};
  return of_vectors ? series.vector_term(order)
                    : shared_among_ties(series.value_term(order), operands[2]);
}

// The index of the first value that is wanted, for each member, and their count.
std::pair<Array, Size> selection(const Array& d, const Array& e,
                                 const TridiagonalOptions& options) {
  const Shape each = with_matrix_shape(d, 1, 1);
  if (const auto* range = std::get_if<IndexRange>(&options.select)) {
    require(
        Array(range->first >= 0 && range->first <= range->last) &
            (Array(d.shape(-1)) > range->last),
        ErrorKind::value,
        "eigh_tridiagonal: `select_range` must be two indices in order, from 0 to n - 1, but is "
        "({}, {}) with n = {}.",
        {range->first, range->last, d.shape(-1)});
    return {full(each, double(std::max<Index>(range->first, 0))),
            std::max<Index>(range->last - range->first + 1, 0)};
  }
  const auto* range = std::get_if<ValueRange>(&options.select);
  if (range == nullptr) {
    return {zeros(each), d.shape(-1)};
  }
  if (range->lower.rank() != 0 || range->upper.rank() != 0) {
    throw ShapeError(caller, ": `select_range` must be two scalars.");
  }
  require(range->lower <= range->upper, ErrorKind::value,
          "eigh_tridiagonal: `select_range` must be two numbers in order, but is ({}, {}).",
          {range->lower, range->upper});
  const Array bounds = astype(stack({range->lower, range->upper}), DType::float64);
  const Arrays found = DenseOp::apply<CountValues>(
      {d, e, broadcast_to(stop_gradient(bounds), with_matrix_shape(d, 1, 2))});
  require_success(found.back(), {caller, {"d", "e"}});
  const Array& counts = found[0];
  const Array first = slice(counts, -1, 0, 1);
  return {first, shared_count(astype(maximum(slice(counts, -1, 1, 1) - first, 0), DType::int64),
                              "eigh_tridiagonal: the members of a batch must have equally many "
                              "values in `select_range`. Select them by index.")};
}

}  // namespace
}  // namespace detail

EighResult eigh_tridiagonal(const Array& d, const Array& e, const TridiagonalOptions& options) {
  using namespace detail;
  require_real(caller, d);
  require_real(caller, e);
  const auto complaint = [&] {
    return text(caller,
                ": `d` must be a vector with one more element than `e`, but the shapes are ",
                d.shape(), " and ", e.shape());
  };
  if (d.rank() == 0 || e.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  const DType dtype = working_dtype({d, e});
  const Arrays rows = with_one_batch(
      caller,
      {as_row(in_double(conform(d, -1, e.shape(-1) + 1, complaint))), as_row(in_double(e))});
  const Arrays frozen{stop_gradient(rows[0]), stop_gradient(rows[1])};
  const std::pair<Array, Size> wanted = selection(frozen[0], frozen[1], options);
  const auto find = [&](bool with_vectors) {
    return DenseOp::apply<TridiagonalEigh>({frozen[0], frozen[1], wanted.first, wanted.second},
                                           dtype, with_vectors);
  };
  const Arrays found = find(!options.eigvals_only);
  require_success(found.back(), {caller, {"d", "e"}});
  if (!rows[0].is_traced() && !rows[1].is_traced()) {
    return {from_row(astype(found[0], dtype)),
            options.eigvals_only ? Array() : astype(found[2], dtype)};
  }
  // Vectors that only a derivative reads are not found in a compiled program that has none.
  const Array vectors = options.eigvals_only ? find(true)[2] : found[2];
  const auto live = [&](bool of_vectors) {
    const auto term = [of_vectors](int order, const Array& change, const Arrays& operands) {
      return Arrays{term_of(of_vectors, order, change, operands)};
    };
    return with_series({of_vectors ? vectors : found[0]}, concat(rows, -1),
                       joined(frozen, Arrays{found[0], vectors}), term)[0];
  };
  const auto repeated = [](const Failure& failure) {
    return text(caller, ": eigenvalue ", failure.position, " of those selected from ",
                failure.subject, " is repeated, or so near another that rounding swamps a ",
                "derivative of this order. Read only the others, or use `funmh`.");
  };
  return {from_row(guard_orders(astype(live(false), dtype), found[1] + 1, {{}, repeated})),
          options.eigvals_only
              ? Array()
              : guard_orders(astype(with_length_kept(live(true)), dtype), found[1], {repeated})};
}

}  // namespace pullback::linalg
