#include "pullback/linalg/dense_op.h"

#include <optional>

#include "pullback/core/blas.h"
#include "pullback/linalg/derivative_parts.h"
#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/lapack.h"

namespace pullback::linalg::detail {
namespace {

using dense::Fault;
using Batches = std::vector<Batch<double>>;

// The real (0) or imaginary (1) parts of `x`.
Matrix<double> parts_of(const Dense& x, int part) {
  return {reinterpret_cast<double*>(x.data()) + part, x.rows(), x.columns(), 2, 2 * x.rows()};
}

void copy_parts(Matrix<double> source, Matrix<double> target) {
  small::for_each_element(target, [&](Index i, Index j) { target(i, j) = source(i, j); });
}

// Calls `f(matrix, part, batch)` for each of the real `batches`.
template <class F>
void for_each_part(const Parts& layout, const Batches& batches, const F& f) {
  for (std::size_t i = 0, place = 0; place < batches.size(); ++i) {
    for (int part = 0; part < (layout.is_complex(i) ? 2 : 1); ++part) {
      f(i, part, batches[place++]);
    }
  }
}

Denses zeros_for(const Parts& layout, const Batches& batches) {
  Denses matrices;
  for_each_part(layout, batches, [&](std::size_t /*i*/, int part, const Batch<double>& batch) {
    if (part == 0) {
      matrices.emplace_back(batch.rows(), batch.columns());
    }
  });
  return matrices;
}

std::string describe(const Failure& failure, const Wording& wording) {
  const auto entry = [&](Index k) { return Index(failure.evidence(0, k)); };
  const bool is_alone = failure.subject == "the matrix";
  const std::string within = is_alone ? "" : " in " + failure.subject;
  switch (Fault(entry(0))) {
    case Fault::not_finite:
      return text("`", wording.names.at(entry(1)), "` must be finite, but is not at [", entry(2),
                  ", ", entry(3), "]", within, ".");
    case Fault::not_hermitian:
      if (entry(2) == entry(3)) {
        return text("`", wording.names.at(entry(1)), "` must be Hermitian, but its element [",
                    entry(2), ", ", entry(3), "]", within, " is not real. A matrix with gain or ",
                    "loss needs a general function, such as `eig` or `expm`. If rounding is to ",
                    "blame, pass the mean of the matrix and its conjugate transpose.");
      }
      return text("`", wording.names.at(entry(1)), "` must be symmetric, or Hermitian if complex, ",
                  "but its element [", entry(2), ", ", entry(3), "]", within, " is not the ",
                  "conjugate of [", entry(3), ", ", entry(2), "]. Fill in both triangles, or pass ",
                  "the mean of the matrix and its conjugate transpose.");
    case Fault::singular_equation:
      return text("the equation", within,
                  " is singular to working precision: ", wording.singular_if,
                  ". Add damping, or remove that mode from the model.");
    case Fault::singular_matrix:
      return text(failure.subject, " is singular to working precision, so it has no logarithm. ",
                  "Add a multiple of the identity.");
    case Fault::negative_eigenvalue:
      return text(failure.subject, " has a negative eigenvalue, so its principal value is not ",
                  "real. Pass a complex matrix, as in a + 0j.");
    case Fault::no_root:
      return text(failure.subject, " has a defective eigenvalue at zero or on the negative axis, ",
                  "to working precision, so its principal value does not exist or is lost to ",
                  "rounding. Add a multiple of the identity.");
    case Fault::singular_weight:
      return text("the cost of the control", within, " is singular to working precision. Give ",
                  "every control a cost in `r`.");
    case Fault::not_stabilisable:
      return text("the equation", within, " has no stabilising solution, to working precision. ",
                  "`b` must reach every mode of `a` that is not stable, and `q` must give a cost ",
                  "to every mode on the edge of stability.");
    case Fault::inaccurate:
      return text("the equation", within, " is too ill conditioned for its solution to be found ",
                  "to working precision. Remove the modes that `b` can hardly reach.");
    default:
      return text("LAPACK did not converge on ", failure.subject, ".");
  }
}

}  // namespace

Arrays DenseOp::apply_made(const std::shared_ptr<DenseOp>& op, const Arrays& inputs) {
  op->inputs_ = Parts(inputs);
  ArrayTypes kinds;
  for (const Result& result : op->results(inputs)) {
    kinds.push_back({result.is_complex ? DType::complex128 : DType::float64, {}});
  }
  op->outputs_ = Parts(kinds);
  return op->outputs_.join(apply_op(op, op->inputs_.split(inputs)));
}

std::string DenseOp::attributes() const {
  // No operation has more inputs than this.
  constexpr std::size_t most_inputs = 12;
  std::string complex_inputs;
  for (std::size_t i = 0; i < most_inputs; ++i) {
    complex_inputs += inputs_.is_complex(i) ? text(" ", i) : "";
  }
  const std::string own = settings();
  return text(dtype_, own.empty() ? "" : ", ", own, inputs_.any() ? ", complex" : "",
              complex_inputs);
}

OpTraits DenseOp::traits() const { return {.mergeable = true, .blocks_derivatives = true}; }

ArrayTypes DenseOp::infer(const Arrays& inputs) const {
  ArrayTypes types;
  for (const Result& result : results(inputs_.join(inputs))) {
    types.insert(types.end(), result.is_complex ? 2 : 1,
                 {DType::float64, with_matrix_shape(inputs[0], result.rows, result.columns)});
  }
  types.push_back({DType::float64, with_matrix_shape(inputs[0], 1, 4)});
  return types;
}

Tensors DenseOp::evaluate(const Tensors& inputs, const TensorTypes& types) const {
  Tensors outputs;
  for (const TensorType& type : types) {
    outputs.push_back(Tensor::empty(type));
  }
  const Batches sources(inputs.begin(), inputs.begin() + Index(operand_count(inputs.size())));
  const Batches targets(outputs.begin(), outputs.end());
  const Index m = sources[0].rows();
  const Index n = sources[0].columns();
  // These iterate, and take some tens of times the flops of a product.
  const double flops = 5e4 + 60 * double(m) * double(n) * double(8 + std::min(m, n));
  for_each_factorisation(sources[0].members(), m, n, flops, [&](Index member) {
    std::optional<blas::OneThread> one_thread;
    if (!may_use_library_threads(m, n)) {
      one_thread.emplace();
    }
    Denses in = zeros_for(inputs_, sources);
    for_each_part(inputs_, sources, [&](std::size_t i, int part, const Batch<double>& batch) {
      copy_parts(batch[member], parts_of(in[i], part));
    });
    Denses out = zeros_for(outputs_, targets);
    const bool is_empty = out[0].elements().empty();
    const Status status = is_empty ? Status{} : run(in, out);
    if (is_empty || status.failed()) {
      out = zeros_for(outputs_, targets);
      for (const Dense& x : out) {
        small::for_each_element(dense::View(x), [&](Index i, Index j) {
          x(i, j) = is_empty ? dense::Complex(i == j) : dense::Complex(small::nan, small::nan);
        });
      }
    }
    dense::set_real(
        {double(status.fault), double(status.input), double(status.row), double(status.column)},
        out.back());
    for_each_part(outputs_, targets, [&](std::size_t i, int part, const Batch<double>& batch) {
      copy_parts(parts_of(out[i], part), batch[member]);
    });
  });
  return outputs;
}

Arrays DenseOp::jvp(const Primal& primal, const Arrays& tangents) const {
  const Arrays inputs = inputs_.join(primal.inputs);
  const Arrays outputs = outputs_.join(primal.outputs);
  Arrays pushed = push({inputs, outputs}, join_derivatives(inputs_, tangents));
  pushed.resize(outputs.size());
  return split_derivatives(outputs_, std::move(pushed));
}

Cotangents DenseOp::vjp(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const {
  const Arrays inputs = inputs_.join(primal.inputs);
  const Arrays outputs = outputs_.join(primal.outputs);
  Flags either(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    either[i] = wanted[inputs_.place(i)] || wanted[inputs_.place(i + 1) - 1];
  }
  const Array first = join_derivatives(outputs_, cotangents)[0];
  Arrays pulled = first.defined() ? pull({inputs, outputs}, first, either) : Arrays();
  if (pulled.empty()) {
    return transpose_jvp(*this, primal, cotangents, wanted);
  }
  pulled.resize(inputs.size());
  const Arrays parts = split_derivatives(inputs_, std::move(pulled));
  return {parts.begin(), parts.end()};
}

Arrays DenseOp::push(const Primal& /*primal*/, const Arrays& /*tangents*/) const { return {}; }

Arrays DenseOp::pull(const Primal& /*primal*/, const Array& /*cotangent*/,
                     const Flags& /*wanted*/) const {
  return {};
}

Array narrowed(const Array& x, DType dtype) {
  return astype(x, x.is_complex() ? complex_dtype(dtype) : real_dtype(dtype));
}

Arrays with_one_batch(std::string_view caller, Arrays matrices) {
  std::vector<Shape> batches(matrices.size());
  std::ranges::transform(matrices, batches.begin(), batch_shape);
  const Shape members = broadcast_shapes(caller, batches);
  for (Array& x : matrices) {
    Shape shape = members;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    x = broadcast_as(caller, x, shape);
  }
  return matrices;
}

void require_success(const Array& status, const Wording& wording) {
  const auto complaint = [wording](const Failure& failure) {
    return text(wording.caller, ": ", describe(failure, wording));
  };
  const Array frozen = stop_gradient(status);
  raise_if_any(from_row(frozen) != 0, complaint, frozen);
}

SchurForm SchurForm::among(const Arrays& arrays, std::size_t first) {
  return {stop_gradient(arrays[first]), stop_gradient(arrays[first + 1]),
          stop_gradient(arrays[first + 2])};
}

dense::Schur SchurForm::taken(Denses& matrices, std::size_t first) {
  return {std::move(matrices[first]), std::move(matrices[first + 1]),
          std::move(matrices[first + 2])};
}

void SchurForm::put(dense::Schur form, Denses& matrices, std::size_t first) {
  matrices[first] = std::move(form.t);
  matrices[first + 1] = std::move(form.basis);
  matrices[first + 2] = std::move(form.dual);
}

}  // namespace pullback::linalg::detail
