// Families of operations that work matrix by matrix.
#pragma once

#include <array>
#include <utility>

#include "pullback/core/simd/lanes.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/sparsity_rules.h"
#include "pullback/linalg/arguments.h"

namespace pullback::linalg::detail {

// Its operands and outputs are matrices with one batch shape.
class MatrixOp : public TrailingOp {
 public:
  using TrailingOp::TrailingOp;

  [[nodiscard]] OpTraits traits() const override { return {.mergeable = true}; }

  [[nodiscard]] std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis < inputs[0].rank() - 2 ? operands_along(inputs, axis) : std::vector<int>{};
  }

  [[nodiscard]] Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                               const Flags& wanted) const override {
    return transpose_jvp(*this, primal, cotangents, wanted);
  }
};

template <class V, std::size_t Count>
using Matrices = std::array<Matrix<V>, Count>;

// {f(0), f(1), ...}, called in that order.
template <std::size_t Count, class F>
auto array_of(const F& f) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::array{f(I)...};
  }(std::make_index_sequence<Count>{});
}

// A tensor whose matrices are column-major, as LAPACK writes them.
Tensor empty_column_major(const TensorType& type);

// About the cost of factoring or multiplying one member of the largest of `tensors`.
double member_flops(const Tensors& tensors);

// Whether the matrices of the inputs and the outputs all fit on lanes.
bool fit_on_lanes(const TensorTypes& inputs, const TensorTypes& outputs);

// For `unroll`: calls `kernel` on each member of the outputs, and of copies of the first `count`
// inputs. Declines unless they all fit on lanes.
using ScalarMatrices = std::vector<Matrix<Scalar>>;
ScalarArrays unroll_members(const ScalarArrays& inputs, std::size_t count, const TensorTypes& types,
                            FunctionRef<void(const ScalarMatrices&, const ScalarMatrices&)> kernel);

// Copies between matrices of one shape.
template <class V>
void assign(Matrix<V> target, Matrix<V> source) {
  small::for_each_element(
      target, [&](Index row, Index column) { target(row, column) = source(row, column); });
}

template <class T>
void set_identity(Matrix<T> x) {
  small::for_each_element(x, [&](Index row, Index column) { x(row, column) = row == column; });
}

// Evaluates and unrolls an operation from two statements of it, which read its first `Inputs`
// inputs, and are never given an empty first output:
//   run_small(in, out) is generic in the element type (see `kernels/small.h`). Its inputs are
//     copies, and it may make `out` refer to them.
//   run_large(in, out) takes floats or doubles in layouts that suit BLAS.
template <class Derived, std::size_t Inputs, std::size_t Outputs = 1>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): `Named` stands between the two.
class KernelOp : public MatrixOp {
 public:
  using MatrixOp::MatrixOp;

  static constexpr bool writes_column_major = false;
  // Whether `run_small` always makes `out` refer to its inputs, and so needs no room for it.
  static constexpr bool works_in_place = false;

  [[nodiscard]] Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const final {
    TensorTypes read;
    for (std::size_t i = 0; i < Inputs; ++i) {
      read.push_back({inputs[i].dtype(), inputs[i].dims()});
    }
    const bool on_lanes = fit_on_lanes(read, types);
    Tensors outputs;
    for (const TensorType& type : types) {
      const bool column_major = Derived::writes_column_major && !on_lanes;
      outputs.push_back(column_major ? empty_column_major(type) : Tensor::empty(type));
    }
    if (outputs[0].size() > 0) {
      dispatch_floating(types[0].dtype, [&]<class T>(T) { run<T>(inputs, outputs, on_lanes); });
    }
    return outputs;
  }

  [[nodiscard]] ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                                    const TensorTypes& types) const final {
    const auto of_member = [this](const ScalarMatrices& in, const ScalarMatrices& rooms) {
      auto out = array_of<Outputs>([&](std::size_t i) { return rooms[i]; });
      self().run_small(array_of<Inputs>([&](std::size_t i) { return in[i]; }), out);
      for (std::size_t i = 0; i < Outputs; ++i) {
        assign(rooms[i], out[i]);
      }
    };
    return unroll_members(inputs, Inputs, types, of_member);
  }

 private:
  [[nodiscard]] const Derived& self() const { return static_cast<const Derived&>(*this); }

  template <class T>
  void run(const Tensors& inputs, const Tensors& outputs, bool on_lanes) const {
    const auto in = array_of<Inputs>(
        [&](std::size_t i) { return Batch<T>(on_lanes ? inputs[i] : in_blas_layout(inputs[i])); });
    const auto out = array_of<Outputs>([&](std::size_t i) { return Batch<T>(outputs[i]); });
    const double flops = member_flops({inputs[0], outputs[0]});
    if (!on_lanes) {
      for_each_member(out[0].members(), flops, [&](Index member) {
        self().run_large(array_of<Inputs>([&](std::size_t i) { return in[i][member]; }),
                         array_of<Outputs>([&](std::size_t i) { return out[i][member]; }));
      });
      return;
    }
    for_each_pack<T>(out[0].members(), flops, [&](auto& lanes) {
      auto results = array_of<Outputs>([&](std::size_t i) {
        return lanes.scratch(Derived::works_in_place ? 0 : out[i].rows(), out[i].columns());
      });
      self().run_small(array_of<Inputs>([&](std::size_t i) { return lanes.load(in[i]); }), results);
      for (std::size_t i = 0; i < Outputs; ++i) {
        lanes.store(results[i], out[i]);
      }
    });
  }
};

// An operation that is linear in its input `right`, column by column, and has that input's type.
// Members of a `vmap` that share its other inputs become further columns.
template <class Derived, std::size_t Inputs>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): `Named` stands between the two.
class SolveOp : public KernelOp<Derived, Inputs>, public pullback::detail::KeepsAxesApart {
 public:
  static constexpr std::size_t right = Inputs - 1;
  static constexpr bool works_in_place = true;

  [[nodiscard]] ArrayTypes infer(const Arrays& inputs) const final {
    return {inputs[right].type()};
  }

  [[nodiscard]] Arrays batch(const Arrays& inputs, const Flags& batched,
                             const Size& members) const final {
    if (!batched[right] || std::count(batched.begin(), batched.end(), true) > 1) {
      return TrailingOp::batch(inputs, batched, members);
    }
    return {solve_folded(inputs[right], 1, [&](const Array& b) { return again(inputs, b); })};
  }

  [[nodiscard]] bool keeps_apart(const std::vector<Dims>& inputs, std::size_t input,
                                 int axis) const final {
    const auto rows = std::ssize(inputs[input]) - 2;
    return axis < rows || (input == right && axis > rows);
  }

 protected:
  [[nodiscard]] Array again(Arrays inputs, const Array& b) const {
    inputs[right] = b;
    return apply_op(this->shared_from_this(), std::move(inputs))[0];
  }
};

}  // namespace pullback::linalg::detail
