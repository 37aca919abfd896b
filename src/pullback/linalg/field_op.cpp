#include "pullback/linalg/field_op.h"

#include "pullback/linalg/derivative_parts.h"

namespace pullback::linalg::detail {
namespace {

using small::Complex;

// Column-major matrices of complex numbers, shaped like every second of `parts`.
template <class V>
class ComplexRoom {
 public:
  ComplexRoom(const std::vector<Matrix<V>>& parts, const V& zero) {
    std::size_t total = 0;
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      total += parts[i].rows * parts[i].columns;
    }
    numbers_.assign(total, {zero, zero});
    matrices_.reserve(parts.size() / 2);
    Complex<V>* next = numbers_.data();
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      matrices_.push_back({next, parts[i].rows, parts[i].columns, 1, parts[i].rows});
      next += parts[i].rows * parts[i].columns;
    }
  }

  [[nodiscard]] const std::vector<Matrix<Complex<V>>>& matrices() const { return matrices_; }
  [[nodiscard]] Matrix<V> part(std::size_t i) const {
    return small::part_of(matrices_[i / 2], int(i % 2));
  }

 private:
  std::vector<Complex<V>> numbers_;
  std::vector<Matrix<Complex<V>>> matrices_;
};

template <class V, class Kernel>
void run_on_parts(const std::vector<Matrix<V>>& in, const std::vector<Matrix<V>>& out,
                  const V& zero, const Kernel& kernel) {
  const ComplexRoom<V> operands(in, zero);
  const ComplexRoom<V> results(out, zero);
  for (std::size_t i = 0; i < in.size(); ++i) {
    assign(operands.part(i).transposed(), in[i].transposed());
  }
  kernel(operands.matrices(), results.matrices());
  for (std::size_t i = 0; i < out.size(); ++i) {
    assign(out[i].transposed(), results.part(i).transposed());
  }
}

Parts all_complex(std::size_t count) { return Parts(ArrayTypes(count, {DType::complex128, {}})); }

using RealMembers = std::vector<Matrix<double>>;

Tensors run_members(const Tensors& inputs, std::size_t operands, const TensorTypes& types,
                    double flops, FunctionRef<void(const RealMembers&, const RealMembers&)> task) {
  Tensors outputs(types.size());
  std::ranges::transform(types, outputs.begin(), empty_column_major);
  if (std::ranges::all_of(outputs, [](const Tensor& x) { return x.size() == 0; })) {
    return outputs;
  }
  const std::vector<Batch<double>> in(inputs.begin(), inputs.begin() + std::ptrdiff_t(operands));
  const std::vector<Batch<double>> out(outputs.begin(), outputs.end());
  for_each_member(out[0].members(), 1000 + flops, [&](Index member) {
    const auto members_of = [member](const std::vector<Batch<double>>& batches) {
      RealMembers members;
      members.reserve(batches.size());
      for (const Batch<double>& batch : batches) {
        members.push_back(batch[member]);
      }
      return members;
    };
    task(members_of(in), members_of(out));
  });
  return outputs;
}

}  // namespace

Arrays FieldOp::apply(const std::shared_ptr<FieldOp>& op, Arrays inputs) {
  const auto sizes = inputs.begin() + std::ptrdiff_t(op->operand_count(inputs.size()));
  Arrays operands(inputs.begin(), sizes);
  const DType dtype = working_dtype(operands);
  op->parts_ = is_complex(dtype) ? 2 : 1;
  for (Array& x : operands) {
    x = astype(x, is_complex(dtype) ? DType::complex128 : DType::float64);
  }
  Arrays parts = op->split(operands);
  parts.insert(parts.end(), sizes, inputs.end());
  parts = apply_op(op, std::move(parts));
  Arrays outputs = op->joined(parts, parts.size());
  for (Array& x : outputs) {
    x = astype(x, dtype);
  }
  return outputs;
}

std::string FieldOp::attributes() const {
  const std::string own = settings();
  return is_on_complex() ? text("complex", own.empty() ? "" : ", ", own) : own;
}

ArrayTypes FieldOp::infer(const Arrays& inputs) const {
  Arrays firsts;
  for (std::size_t i = 0; i < inputs.size(); i += i < operand_count(inputs.size()) ? parts_ : 1) {
    firsts.push_back(inputs[i]);
  }
  ArrayTypes types;
  for (const Shape& shape : shapes(firsts)) {
    types.insert(types.end(), parts_, {DType::float64, shape});
  }
  return types;
}

Arrays FieldOp::jvp(const Primal& primal, const Arrays& tangents) const {
  const std::size_t operands = operand_count(tangents.size());
  return split(
      push({joined(primal.inputs, operands), joined(primal.outputs, primal.outputs.size())},
           joined(tangents, operands)));
}

Cotangents FieldOp::vjp(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const {
  const std::size_t operands = operand_count(wanted.size());
  Flags either;
  for (std::size_t i = 0; i < operands; i += parts_) {
    either.push_back(wanted[i] || wanted[i + parts_ - 1]);
  }
  const Arrays pulled =
      split(pull({joined(primal.inputs, operands), joined(primal.outputs, cotangents.size())},
                 joined(cotangents, cotangents.size()), either));
  if (pulled.empty()) {
    return transpose_jvp(*this, primal, cotangents, wanted);
  }
  Cotangents results(pulled.begin(), pulled.end());
  results.resize(wanted.size());
  return results;
}

Arrays FieldOp::push(const Primal& primal, const Arrays& /*tangents*/) const {
  return Arrays(primal.outputs.size());
}

Arrays FieldOp::pull(const Primal& /*primal*/, const Arrays& /*cotangents*/,
                     const Flags& /*wanted*/) const {
  return {};
}

Arrays FieldOp::joined(const Arrays& parts, std::size_t count) const {
  return join_derivatives(all_complex(is_on_complex() ? count / 2 : 0), parts);
}

Arrays FieldOp::split(const Arrays& arrays) const {
  return split_derivatives(all_complex(is_on_complex() ? arrays.size() : 0), arrays);
}

Tensors FieldOp::run_real(const Tensors& inputs, const TensorTypes& types, double flops,
                          Kernel<double> kernel) const {
  return run_members(inputs, operand_count(inputs.size()), types, flops,
                     [&](const RealMembers& in, const RealMembers& out) {
                       for (const Matrix<double>& x : out) {
                         std::fill_n(x.data, x.rows * x.columns, 0.0);
                       }
                       kernel(in, out);
                     });
}

Tensors FieldOp::run_complex(const Tensors& inputs, const TensorTypes& types, double flops,
                             Kernel<Complex<double>> kernel) const {
  return run_members(
      inputs, operand_count(inputs.size()), types, 4 * flops,
      [&](const RealMembers& in, const RealMembers& out) { run_on_parts(in, out, 0.0, kernel); });
}

ScalarArrays FieldOp::unroll_complex(ScalarProgram& program, const ScalarArrays& inputs,
                                     const TensorTypes& types,
                                     Kernel<Complex<Scalar>> kernel) const {
  return unroll_members(inputs, operand_count(inputs.size()), types,
                        [&](const ScalarMatrices& in, const ScalarMatrices& out) {
                          run_on_parts(in, out, program.literal(DType::float64, 0), kernel);
                        });
}

}  // namespace pullback::linalg::detail
