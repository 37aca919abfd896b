// Operations whose kernels work on `Dense` matrices, and whose rules work on complex arrays.
#pragma once

#include <string>
#include <utility>

#include "pullback/graph/parts.h"
#include "pullback/linalg/inner_products.h"
#include "pullback/linalg/kernels/schur.h"
#include "pullback/ops/elementwise/precision.h"

namespace pullback::linalg::detail {

using dense::Dense;
using dense::Denses;
using dense::Status;
using pullback::detail::in_double;

// Its operands are float64 or complex128 matrices with one batch shape, and sizes may follow them.
// After its results comes the `Status` of each member. A member that fails has NaN for results.
// No derivative passes through it, unless it is a `RuledOp`.
class DenseOp : public TrailingOp {
 public:
  // `dtype` is that of the user's numbers, whose rounding decides what is singular or repeated.
  explicit DenseOp(DType dtype = DType::float64, std::size_t size_inputs = 0)
      : TrailingOp(size_inputs), dtype_(real_dtype(dtype)) {}

  template <class Operation, class... Settings>
  static Arrays apply(const Arrays& inputs, Settings&&... settings) {
    return apply_made(std::make_shared<Operation>(std::forward<Settings>(settings)...), inputs);
  }

  [[nodiscard]] std::string attributes() const final;
  [[nodiscard]] OpTraits traits() const override;
  [[nodiscard]] ArrayTypes infer(const Arrays& inputs) const final;
  [[nodiscard]] Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const final;
  [[nodiscard]] Arrays jvp(const Primal& primal, const Arrays& tangents) const final;
  [[nodiscard]] Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                               const Flags& wanted) const final;

 protected:
  struct Result {
    Size rows;
    Size columns;
    bool is_complex = true;
  };
  using Results = std::vector<Result>;

  static Result like(const Array& x) { return {x.shape(-2), x.shape(-1), x.is_complex()}; }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] double rounding() const { return epsilon(dtype_); }
  [[nodiscard]] bool is_complex_input(std::size_t i) const { return inputs_.is_complex(i); }

  [[nodiscard]] virtual std::string settings() const { return {}; }
  [[nodiscard]] virtual Results results(const Arrays& inputs) const = 0;
  // `out` holds zeros, and a real result drops its imaginary part. It is not called if the first
  // result is empty: the others are then identities.
  virtual Status run(Denses& in, Denses& out) const = 0;

  // A tangent for each of the first results, and a cotangent for each `wanted` input. The second
  // may return nothing, and is then the transpose of the first.
  [[nodiscard]] virtual Arrays push(const Primal& primal, const Arrays& tangents) const;
  [[nodiscard]] virtual Arrays pull(const Primal& primal, const Array& cotangent,
                                    const Flags& wanted) const;

 private:
  static Arrays apply_made(const std::shared_ptr<DenseOp>& op, const Arrays& inputs);

  DType dtype_;
  Parts inputs_;
  Parts outputs_;
};

class RuledOp : public DenseOp {
 public:
  using DenseOp::DenseOp;

  [[nodiscard]] OpTraits traits() const final { return {.mergeable = true}; }
};

// In the precision of `dtype`, and as real or complex as it is.
Array narrowed(const Array& x, DType dtype);
// The matrices, with their leading axes broadcast together.
Arrays with_one_batch(std::string_view caller, Arrays matrices);

// What to tell the user of a member's fault.
struct Wording {
  const char* caller = "";
  // Of the operands, in order.
  std::vector<const char*> names = {"a"};
  // When an equation is singular.
  const char* singular_if = "";
};

// Raises LinAlgError, when the program runs, if a member has failed.
void require_success(const Array& status, const Wording& wording);

// A `dense::Schur` for each member, as constants to every derivative.
struct SchurForm {
  Array t;
  Array basis;
  Array dual;

  [[nodiscard]] Arrays operands() const { return {t, basis, dual}; }
  // From three entries of a list.
  static SchurForm among(const Arrays& arrays, std::size_t first);
  static dense::Schur taken(Denses& matrices, std::size_t first);
  static void put(dense::Schur form, Denses& matrices, std::size_t first);
};

}  // namespace pullback::linalg::detail
