// A new operation, added from outside the library with its public header alone: the Lambert
// function W, which solves W exp(W) = x for x > 0. It then works in every mode, to any order.
#include <cmath>
#include <cstdio>
#include <exception>

#include "pullback/pullback.h"

namespace pb = pullback;

namespace {

// `TrailingOp` supplies batching for an operation that treats leading axes as a batch.
class LambertW final : public pb::Named<"lambert_w", pb::TrailingOp> {
 public:
  pb::OpTraits traits() const override { return {.mergeable = true}; }

  pb::ArrayTypes infer(const pb::Arrays& inputs) const override { return {inputs[0].type()}; }

  // The kernel. Inputs may have any strides.
  pb::Tensors evaluate(const pb::Tensors& inputs, const pb::TensorTypes& types) const override {
    const pb::Tensor x = inputs[0].contiguous();
    const pb::Tensor w = pb::Tensor::empty(types[0]);
    for (std::int64_t i = 0; i < x.size(); ++i) {
      w.mutable_data<double>()[i] = solve(x.data<double>()[i]);
    }
    return {w};
  }

  // dW = W / (x (1 + W)) dx. A rule is written in operations, so it has derivatives of its own.
  pb::Arrays jvp(const pb::Primal& primal, const pb::Arrays& tangents) const override {
    const pb::Array& x = primal.inputs[0];
    const pb::Array& w = primal.outputs[0];
    return {pb::chain(tangents[0], w / (x * (1 + w)))};
  }

  pb::Cotangents vjp(const pb::Primal& primal, const pb::Arrays& cotangents,
                     const pb::Flags& wanted) const override {
    return pb::transpose_jvp(*this, primal, cotangents, wanted);
  }

 private:
  // Newton's method on w + log(w) = log(x).
  static double solve(double x) {
    double w = std::log1p(x);
    for (int step = 0; step < 8; ++step) {
      w *= (1 + std::log(x / w)) / (1 + w);
    }
    return w;
  }
};

// An operation never promotes or broadcasts: the function that applies it does.
pb::Array lambert_w(const pb::Array& x) {
  return pb::apply_new<LambertW>({pb::astype(x, pb::DType::float64)});
}

bool report(const char* what, const pb::Array& computed, double expected) {
  std::printf("%-28s %.15f\n", what, computed.item());
  return std::abs(computed.item() - expected) < 1e-14;
}

bool run() {
  const auto f = [](const pb::Arrays& args) { return lambert_w(args[0]); };
  pb::check_grads([&](const pb::Arrays& args) { return pb::Arrays{f(args)}; },
                  {pb::asarray({0.1, 2, 50})}, {.order = 3});

  const double e = std::exp(1.0);
  const pb::Function slopes = pb::jit(pb::vmap(pb::grad(f)), {pb::ShapeSpec{"n"}});
  return report("W(e)", lambert_w(e), 1) &&
         report("W''(e)", pb::hessian(f)({e})[0], -3 / (8 * e * e)) &&
         report("W'(e) + W'(2 e^2), compiled", pb::sum(slopes({pb::asarray({e, 2 * e * e})})[0]),
                1 / (2 * e) + 1 / (3 * e * e));
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::printf("error: %s\n", error.what());
    return 1;
  }
}
