#include "pullback/linalg/failure.h"

#include <utility>

#include "pullback/graph/continuity.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/linalg/kernels/symmetry.h"

namespace pullback::linalg::detail {
namespace {

std::string subject_of(const Dims& dims, Index member) {
  Dims place(dims.begin(), dims.end() - 1);
  if (place.empty()) {
    return "the matrix";
  }
  for (auto axis = place.rbegin(); axis != place.rend(); ++axis) {
    *axis = std::exchange(member, member / *axis) % *axis;
  }
  return text("member ", place.size() == 1 ? text(place[0]) : text(place), " of the batch");
}

Tensor member_as_doubles(const Tensor& matrices, Index member) {
  const Tensor copy = Tensor::empty(DType::float64, {matrices.dim(-2), matrices.dim(-1)});
  const Matrix<double> target = Batch<double>(copy)[0];
  dispatch_floating(matrices.dtype(), [&]<class T>(T) {
    const Matrix<T> source = Batch<T>(matrices)[member];
    small::for_each_element(target, [&](Index i, Index j) { target(i, j) = source(i, j); });
  });
  return copy;
}

// Inputs: the marks, which it passes on, and perhaps evidence.
class RaiseIfAny final : public Named<"linalg_check", FlatOp>, public pullback::detail::Continuous {
 public:
  explicit RaiseIfAny(Complaint complaint) : complaint_(std::move(complaint)) {}

  OpTraits traits() const override { return {.fallible = true, .effect = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    const Tensor marks = inputs[0].contiguous();
    const bool* first = marks.data<bool>();
    const Index found = std::find(first, first + marks.size(), true) - first;
    if (found == marks.size()) {
      return {marks};
    }
    const Index member = found / marks.dim(-1);
    const Tensor evidence = inputs.size() > 1 ? member_as_doubles(inputs[1], member)
                                              : Tensor::empty(DType::float64, {0, 0});
    throw LinAlgError(complaint_(
        {subject_of(marks.dims(), member), found % marks.dim(-1), Batch<double>(evidence)[0]}));
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    Arrays masked = inputs;
    masked[0] = inputs[0] & active;
    return apply_op(shared_from_this(), std::move(masked));
  }

  void lower(Formula& formula) const override {
    formula.view(same_place);
    formula.fails = [](Elements& in, const Place& index) { return in.at(0, index); };
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    for (const Scalar mark : inputs[0].elements) {
      program.fail_if(mark);
    }
    return {inputs[0]};
  }

 private:
  Complaint complaint_;
};

}  // namespace

void raise_if_any(const Array& marks, Complaint complaint, const Array& evidence) {
  apply_new<RaiseIfAny>(evidence.defined() ? Arrays{marks, evidence} : Arrays{marks},
                        std::move(complaint));
}

std::string describe_non_finite(const Failure& failure) {
  std::string found;
  small::for_each_element(failure.evidence, [&](Index i, Index j) {
    if (found.empty() && !std::isfinite(failure.evidence(i, j))) {
      found = text(failure.subject, " must be finite, but has ", failure.evidence(i, j), " at [", i,
                   ", ", j, "].");
    }
  });
  return found;
}

std::string describe_asymmetry(const Failure& failure, DType dtype,
                               FunctionRef<double(Index, Index)> scale) {
  const Matrix<double>& a = failure.evidence;
  // A little below the kernels' bounds, which they round differently.
  const auto lenient = [&](Index i, Index j) { return 0.999 * scale(i, j); };
  const bool is_half = small::is_half_given(a, dtype, lenient);
  const double tolerance = is_half ? 0 : asymmetry_tolerance(dtype);
  std::string found;
  small::for_each_element(a, [&](Index i, Index j) {
    if (found.empty() && std::abs(a(i, j) - a(j, i)) > tolerance * lenient(i, j)) {
      found = text(failure.subject, " must be symmetric, but has ", a(i, j), " at [", i, ", ", j,
                   "] and ", a(j, i), " at [", j, ", ", i, "]. ",
                   is_half ? "Fill in both triangles, as in a + a.mT - a * eye(n)."
                           : "Fill in both triangles, or pass (a + a.mT) / 2.");
    }
  });
  return found;
}

}  // namespace pullback::linalg::detail
