// Each operation works out its positions at once, and is then gathers, products and scatters on the
// values. So it fuses, batches and is differentiated as those are.
#include "pullback/sparse/matrix.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::sparse {
namespace {

using Numbers = Pattern::Numbers;
using pullback::detail::joined;
using pullback::detail::scatter_add;
using pullback::detail::take_checked;

// Of rows, of columns, and of the products that make up a result.
constexpr std::int64_t most_of_any = (std::int64_t{1} << 31) - 1;

void require_size(std::string_view caller, const Dims& shape) {
  const auto fits = [](std::int64_t length) { return length >= 0 && length <= most_of_any; };
  if (shape.size() != 2 || !std::ranges::all_of(shape, fits)) {
    throw ShapeError(caller, ": a shape must be two sizes from 0 to 2^31 - 1, but is ", shape, ".");
  }
}

void require_few_products(std::string_view caller, double count) {
  if (count > most_of_any) {
    throw MemoryError(caller, ": the result would take ", count, " products, and at most 2^31 - 1 ",
                      "are allowed.");
  }
}

Dims fixed_shape(std::string_view caller, const Array& x, int rank) {
  if (x.rank() != rank) {
    throw ShapeError(caller, ": expected a ", rank == 1 ? "vector" : "matrix", ", but got shape ",
                     x.shape(), ".");
  }
  if (!is_fixed(x.shape())) {
    throw TraceError(caller, ": a sparse matrix has a fixed pattern, but the shape ", x.shape(),
                     " has an open size. Leave that axis out of `shapes`.");
  }
  return fixed_dims(x.shape());
}

Numbers positions_in(const Array& given, std::string_view name, std::int64_t length) {
  if (given.is_traced()) {
    throw TraceError("sparse.matrix: `", name, "` is traced, but a pattern is fixed. Capture the ",
                     "positions, or make the matrix outside and pass that.");
  }
  if (fixed_shape("sparse.matrix", given, 1)[0] > 0 && !is_integer(given.dtype())) {
    throw TypeError("sparse.matrix: `", name, "` must be integers, but is ", given.dtype(), ".");
  }
  const Tensor numbers = astype(given, DType::int64).value().dense("sparse.matrix").contiguous();
  const std::span all(numbers.data<std::int64_t>(), numbers.size());
  const auto wrong = std::ranges::find_if(all, [&](auto i) { return i < 0 || i >= length; });
  if (wrong != all.end()) {
    throw IndexError("sparse.matrix: ", name, "[", wrong - all.begin(), "] is ", *wrong,
                     ", but the matrix has ", length, " ", name, ", counted from 0.");
  }
  return {all.begin(), all.end()};
}

Array gathered(const Array& values, const Numbers& entries) {
  return take_checked(values, index_array(entries), 0);
}

Array as_scalar(Array x) {
  if (x.rank() != 0) {
    throw ShapeError("A sparse matrix is scaled by a scalar, but got shape ", x.shape(),
                     ". For a product use @, and to scale rows or columns, @ with sparse.diags.");
  }
  return x;
}

// Reads `x` along `axis` at `from`, and adds the products into `length` places at `to`.
Array product_along(const Array& values, const Array& x, int axis, const Array& from,
                    const Array& to, std::int64_t length) {
  const Array factors = axis == x.rank() - 1 ? values : expand_dims(values, 1);
  const Array read = take_checked(astype(x, result_type({values, x})), from, axis);
  return scatter_add(factors * read, to, axis, length);
}

Array conformed(const Array& x, int axis, std::int64_t length, const auto& left,
                const auto& right) {
  const auto complaint = [&] {
    return text("matmul: the shapes ", left.shape(), " and ", right.shape(), " do not fit");
  };
  if (x.rank() == 0) {
    throw ShapeError(complaint(), ". To scale a matrix, use *.");
  }
  return conform(x, axis, length, complaint);
}

}  // namespace

Matrix detail::merged_matrix(const Pattern::Merged& merged, const Array& values) {
  const auto& [pattern, entries] = merged;
  const bool is_in_place =
      std::ssize(entries) == pattern->size() && std::ranges::is_sorted(entries);
  const Array numbers = is_inexact(values.dtype()) ? values : astype(values, DType::float64);
  return {pattern,
          is_in_place ? numbers : scatter_add(numbers, index_array(entries), 0, pattern->size())};
}

Matrix::Matrix(PatternPtr pattern, const Array& values) : pattern_(std::move(pattern)) {
  const auto complaint = [&] {
    return text("A sparse matrix of ", nnz(), " entries has values of shape ", values.shape(),
                values.rank() > 1 ? ". Use a batch of matrices inside `vmap`" : "");
  };
  values_ = conform(is_inexact(values.dtype()) ? values : astype(values, DType::float64), {nnz()},
                    complaint);
}

Matrix Matrix::transposed() const { return detail::merged_matrix(pattern_->transposed(), values_); }

Array Matrix::diagonal() const {
  const std::int64_t length = std::min(pattern_->height, pattern_->width);
  Numbers places;
  Numbers entries;
  for (std::int64_t i = 0; i < length; ++i) {
    if (const std::int64_t entry = pattern_->find(i, i); entry >= 0) {
      places.push_back(i);
      entries.push_back(entry);
    }
  }
  return scatter_add(gathered(values_, entries), index_array(places), 0, length);
}

Array Matrix::todense() const {
  const Array places = pattern_->row_array() * pattern_->width + pattern_->column_array();
  return reshape(scatter_add(values_, places, 0, element_count(shape())), shape_of(shape()));
}

Matrix matrix(const Array& values, const Array& rows, const Array& columns, const Dims& shape) {
  require_size("sparse.matrix", shape);
  const Numbers down = positions_in(rows, "rows", shape[0]);
  const Numbers across = positions_in(columns, "columns", shape[1]);
  const auto complaint = [&] {
    return text(
        "sparse.matrix: there must be a row and a column for each value, but the shapes of ",
        "the three are ", values.shape(), ", ", rows.shape(), " and ", columns.shape());
  };
  if (down.size() != across.size()) {
    throw ShapeError(complaint(), ".");
  }
  const Array all = values.rank() == 0 ? broadcast_to(values, rows.shape()) : values;
  return detail::merged_matrix(Pattern::of(shape[0], shape[1], down, across),
                               conform(all, rows.shape(), complaint));
}

Matrix asmatrix(const Array& dense) {
  const Dims shape = fixed_shape("sparse.asmatrix", dense, 2);
  const Tensor is_kept = (dense.is_traced() ? ones(dense.shape(), DType::boolean) : dense != 0)
                             .value()
                             .dense("sparse.asmatrix");
  Numbers starts{0};
  Numbers columns;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for (std::int64_t j = 0; j < shape[1]; ++j) {
      if (is_kept.data<bool>()[i * is_kept.stride(0) + j * is_kept.stride(1)]) {
        columns.push_back(j);
      }
    }
    starts.push_back(std::ssize(columns));
  }
  const auto pattern = std::make_shared<Pattern>(shape[1], std::move(starts), std::move(columns));
  if (dense.is_traced()) {
    return {pattern, ravel(dense)};
  }
  const Array places = pattern->row_array() * shape[1] + pattern->column_array();
  return {pattern, take_checked(ravel(dense), places, 0)};
}

Matrix eye(std::int64_t n) {
  require_size("sparse.eye", {n, n});
  return diags(ones({n}));
}

Matrix diags(const Array& values) {
  const std::int64_t size = fixed_shape("sparse.diags", values, 1)[0];
  require_size("sparse.diags", {size, size});
  Numbers starts(size + 1);
  std::iota(starts.begin(), starts.end(), 0);
  return {std::make_shared<Pattern>(size, starts, pullback::detail::part(starts, 0, size)), values};
}

Matrix kron(const Matrix& a, const Matrix& b) {
  const Pattern& outer = *a.pattern();
  const Pattern& inner = *b.pattern();
  const Dims shape{outer.height * inner.height, outer.width * inner.width};
  require_size("sparse.kron", shape);
  require_few_products("sparse.kron", static_cast<double>(a.nnz()) * static_cast<double>(b.nnz()));
  const Numbers outer_rows = outer.rows();
  const Numbers inner_rows = inner.rows();
  Numbers rows;
  Numbers columns;
  for (std::int64_t i = 0; i < a.nnz(); ++i) {
    for (std::int64_t k = 0; k < b.nnz(); ++k) {
      rows.push_back(outer_rows[i] * inner.height + inner_rows[k]);
      columns.push_back(outer.columns[i] * inner.width + inner.columns[k]);
    }
  }
  return detail::merged_matrix(Pattern::of(shape[0], shape[1], rows, columns),
                               ravel(expand_dims(a.values(), 1) * b.values()));
}

Array matmul(const Matrix& a, const Array& b) {
  const Pattern& pattern = *a.pattern();
  const int axis = std::max(b.rank() - 2, 0);
  return product_along(a.values(), conformed(b, axis, pattern.width, a, b), axis,
                       pattern.column_array(), pattern.row_array(), pattern.height);
}

Array matmul(const Array& a, const Matrix& b) {
  const Pattern& pattern = *b.pattern();
  const int axis = a.rank() - 1;
  return product_along(b.values(), conformed(a, axis, pattern.height, a, b), axis,
                       pattern.row_array(), pattern.column_array(), pattern.width);
}

Matrix matmul(const Matrix& a, const Matrix& b) {
  const Pattern& left = *a.pattern();
  const Pattern& right = *b.pattern();
  if (left.width != right.height) {
    throw ShapeError("matmul: the shapes ", a.shape(), " and ", b.shape(), " do not fit.");
  }
  double products = 0;
  for (const std::int64_t k : left.columns) {
    products += static_cast<double>(right.row(k).size());
  }
  require_few_products("matmul", products);
  Numbers rows;
  Numbers columns;
  Numbers from_left;
  Numbers from_right;
  for (std::int64_t row = 0; row < left.height; ++row) {
    pullback::detail::host::poll_interrupt();
    for (std::int64_t i = left.starts[row]; i < left.starts[row + 1]; ++i) {
      const std::int64_t k = left.columns[i];
      for (std::int64_t j = right.starts[k]; j < right.starts[k + 1]; ++j) {
        rows.push_back(row);
        columns.push_back(right.columns[j]);
        from_left.push_back(i);
        from_right.push_back(j);
      }
    }
  }
  return detail::merged_matrix(Pattern::of(left.height, right.width, rows, columns),
                               gathered(a.values(), from_left) * gathered(b.values(), from_right));
}

Matrix operator+(const Matrix& a, const Matrix& b) {
  const Pattern& left = *a.pattern();
  const Pattern& right = *b.pattern();
  if (a.shape() != b.shape()) {
    throw ShapeError("Sparse matrices of the shapes ", a.shape(), " and ", b.shape(),
                     " cannot be added or subtracted.");
  }
  if (left == right) {
    return {a.pattern(), a.values() + b.values()};
  }
  return detail::merged_matrix(
      Pattern::of(left.height, left.width, joined(left.rows(), right.rows()),
                  joined(left.columns, right.columns)),
      concat({a.values(), b.values()}));
}

Matrix operator-(const Matrix& a, const Matrix& b) { return a + -b; }
Matrix operator-(const Matrix& a) { return {a.pattern(), -a.values()}; }
Matrix operator*(const Array& scalar, const Matrix& a) { return a * scalar; }

Matrix operator*(const Matrix& a, const Array& scalar) {
  return {a.pattern(), a.values() * as_scalar(scalar)};
}

Matrix operator/(const Matrix& a, const Array& scalar) {
  return {a.pattern(), a.values() / as_scalar(scalar)};
}

}  // namespace pullback::sparse
