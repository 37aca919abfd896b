#include "pullback/ode/mass.h"

#include <numeric>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/sparse/dependent_rows.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::detail::integration {
namespace {

constexpr auto needs_stiff_method =
    "ode.solve: `mass` is singular at state {}, which makes a DAE. That needs method=\"auto\" or "
    "\"rodas5p\".";

// Without the entries that are known to be zero.
sparse::Matrix as_matrix(const ode::Mass& mass, const Size& size) {
  const Array* array = std::get_if<Array>(&mass);
  const Shape shape =
      array != nullptr ? array->shape() : shape_of(std::get<sparse::Matrix>(mass).shape());
  if (!size.is_fixed() || (shape != Shape{size} && shape != Shape{size, size})) {
    throw ShapeError("ode.solve: `mass` must be a vector or a square matrix on the ", size,
                     " elements of y0, of a fixed size, but has shape ", shape, ".");
  }
  const sparse::Matrix given = array == nullptr     ? std::get<sparse::Matrix>(mass)
                               : array->rank() == 1 ? sparse::diags(*array)
                                                    : sparse::asmatrix(*array);
  require(all(isfinite(given.values())), ErrorKind::value, "ode.solve: `mass` must be finite.");
  return sparse::detail::without_known_zeros(given);
}

sparse::Matrix widened(const sparse::Matrix& a) {
  return {a.pattern(), astype(a.values(), DType::float64)};
}

// Zero, with an infinite slope in each entry of a row that is all zeros.
Array edge_of(const sparse::Matrix& a) {
  const Array sizes = matmul(sparse::Matrix(a.pattern(), abs(a.values())), ones({a.shape()[1]}));
  const Array is_constraint = take_checked(sizes == 0, a.pattern()->row_array(), 0);
  return sum(sqrt(where(is_constraint, a.values(), 0.0)));
}

}  // namespace

MassForm::MassForm(const ode::Mass& mass, const Size& size, ode::Method method) : size_(size) {
  if (std::holds_alternative<std::monostate>(mass)) {
    return;
  }
  const sparse::Matrix matrix = as_matrix(mass, size);
  const bool is_explicit = method < ode::Method::rodas5p;
  const bool is_diagonal = matrix.pattern()->rows() == matrix.pattern()->columns;
  if (!is_explicit && matrix.values().is_traced()) {
    edge_ = edge_of(widened(matrix));
  }
  if (is_diagonal && (is_explicit || matrix.values().has_value())) {
    take_diagonal(widened(matrix).diagonal(), is_explicit);
  } else if (is_explicit) {
    factor(widened(matrix));
  } else {
    augment(matrix);
  }
}

void MassForm::take_diagonal(const Array& diagonal, bool is_explicit) {
  const Array is_zero = diagonal == 0;
  divisors_ = where(is_zero, 1.0, diagonal);
  if (is_explicit) {
    require(~any(is_zero), ErrorKind::value, needs_stiff_method,
            {max(concat({Array(0), where(is_zero, arange(size_), 0)}))});
    return;
  }
  const std::vector<double> numbers = Array(diagonal.peek("ode.solve")).to_vector();
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (numbers[i] == 0) {
      algebraic.push_back(i);
    }
  }
}

void MassForm::factor(const sparse::Matrix& mass) {
  const auto [factored, fault, culprit] =
      sparse::detail::factor(mass, sparse::detail::Factoring::lu);
  require(fault == +sparse::detail::no_fault, ErrorKind::value, needs_stiff_method, {culprit});
  factors_ = factored;
}

void MassForm::augment(const sparse::Matrix& mass) {
  const sparse::detail::DependentRows rows = sparse::detail::dependent_rows(mass);
  matrix_ = widened(mass);
  combinations_ = rows.combinations;
  is_dependent_ = rows.is_dependent;
  algebraic.resize(size_.fixed());
  std::iota(algebraic.begin(), algebraic.end(), 0);
}

Size MassForm::size() const { return is_augmented() ? size_ + size_ : size_; }

Array MassForm::start(const Array& y) const {
  return matrix_ ? concat({y, where(is_dependent_, 0.0, matmul(*matrix_, y))}) : y;
}

Array MassForm::tolerances(const Array& of_y) const {
  if (!matrix_) {
    return of_y;
  }
  return concat({of_y, matmul(sparse::Matrix(matrix_->pattern(), abs(matrix_->values())), of_y)});
}

Array MassForm::users_part(const Array& u) const {
  return is_augmented() ? slice(u, -1, 0, size_) : u;
}

Array MassForm::marked(const Array& u) const { return edge_.defined() ? u + edge_ : u; }

Array MassForm::slope(const Array& u, const Array& f) const {
  if (matrix_ && combinations_) {
    const Array gap = matmul(*matrix_, users_part(u)) - slice(u, 0, size_, size_);
    return concat(
        {where(is_dependent_, matmul(*combinations_, f), gap), where(is_dependent_, 0.0, f)});
  }
  return factors_ ? solve_with(*factors_, f) : divisors_.defined() ? f / divisors_ : f;
}

Array MassForm::changed(const Array& u, const Array& y) const {
  if (!is_augmented()) {
    return y;
  }
  return concat({y, slice(u + start(y - users_part(u)), 0, size_, size_)});
}

}  // namespace pullback::detail::integration
