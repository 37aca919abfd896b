#include "pullback/linalg/failure.h"

#include <utility>

#include "pullback/graph/scalar_array.h"
#include "pullback/transforms/reads.h"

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
class RaiseIfAny final : public Named<"linalg_check", FlatOp> {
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

Array guard(const Array& x, const Array& anchor, const Hazard& first, const Hazard& second);

// Passes on its first input. Inputs: x, an anchor, and the marks of both hazards, all of one shape.
// The first hazard is met when the anchor is differentiated. The derivative then passes through
// another guard with the same anchor, whose first hazard is this one's second.
class Guard final : public Named<"derivative_guard", ReadSensitiveOp> {
 public:
  Guard(Complaint first, Complaint second) : first_(std::move(first)), second_(std::move(second)) {}

  OpTraits traits() const override { return {.fallible = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return {inputs[0]};
  }

  Arrays simplify(const Arrays& inputs) const override { return {inputs[0]}; }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {pass(primal, tangents[0], tangents[1].defined())};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    return {pass(primal, wanted[0] ? cotangents[0] : Array(), wanted[1]), {}, {}, {}};
  }

  Arrays inputs_if_only(const Array& read, const Arrays& inputs) const override {
    return {inputs[0], inputs[1], inputs[2] & read, inputs[3] & read};
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    return apply_op(shared_from_this(), inputs_if_only(active, inputs));
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    return {inputs[0]};
  }

 private:
  Array pass(const Primal& primal, const Array& derivative, bool anchor_moves) const {
    const Arrays& inputs = primal.inputs;
    Hazard first{inputs[2], first_};
    Hazard second{inputs[3], second_};
    if (anchor_moves) {
      if (first_) {
        raise_if_any(any(first.marks, Axes{-2}), first_);
      }
      first = std::exchange(second, {});
    }
    return derivative.defined() ? guard(derivative, inputs[1], first, second) : Array();
  }

  Complaint first_;
  Complaint second_;
};

Array guard(const Array& x, const Array& anchor, const Hazard& first, const Hazard& second) {
  if (!anchor.is_traced() || (!first.complaint && !second.complaint)) {
    return x;
  }
  const auto marks_of = [&](const Hazard& hazard) {
    return broadcast_to(hazard.complaint ? hazard.marks : false, x.shape());
  };
  return apply_new<Guard>({x, anchor, marks_of(first), marks_of(second)}, first.complaint,
                          second.complaint);
}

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
  // A little below the kernels' bound, which they round differently.
  const double tolerance = 0.999 * asymmetry_tolerance(dtype);
  const Matrix<double>& a = failure.evidence;
  std::string found;
  small::for_each_element(a, [&](Index i, Index j) {
    if (found.empty() && std::abs(a(i, j) - a(j, i)) > tolerance * scale(i, j)) {
      found = text(failure.subject, " must be symmetric, but has ", a(i, j), " at [", i, ", ", j,
                   "] and ", a(j, i), " at [", j, ", ", i, "]. Fill in both triangles, or pass ",
                   "(a + a.mT) / 2.");
    }
  });
  return found;
}

Array guard_derivatives(const Array& x, const Hazard& first, const Hazard& second) {
  return guard(x, x, first, second);
}

}  // namespace pullback::linalg::detail
