#include "pullback/numerics/quad.h"

#include <cmath>
#include <limits>
#include <utility>

#include "pullback/control/custom/custom_rule.h"
#include "pullback/graph/lists.h"
#include "pullback/numerics/quad/adaptive.h"
#include "pullback/numerics/quad/origins.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {
namespace detail::quadrature {
namespace {

// The tensor of one member, whose place among the first `axes` is given in row-major order.
Tensor of_member(const Tensor& x, int axes, std::int64_t member) {
  std::int64_t offset = 0;
  for (int axis = axes - 1; axis >= 0; --axis) {
    offset += member % x.dim(axis) * x.stride(axis);
    member /= x.dim(axis);
  }
  return axes == 0 ? x : x.view(part(x.dims(), axes), part(x.strides(), axes), offset);
}

// Inputs: whether to integrate at all, and the integrand's parameters, of which the edges are
// constants to every derivative. Outputs: the integrals of
// its components, and the errors of those that are no derivatives.
class Quad final : public Named<"quad", TrailingOp> {
 public:
  Quad(std::shared_ptr<const Integrand> integrand, const Tolerances& tolerances)
      : integrand_(std::move(integrand)), tolerances_(tolerances) {}

  OpTraits traits() const override {
    return also_running({.fallible = true, .long_running = true}, integrand_->traits());
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayTypes types;
    for (const int like : integrand_->shapes()) {
      types.push_back({DType::float64, inputs[1 + like].shape()});
    }
    types.resize(types.size() + integrand_->values(), {DType::float64, inputs[0].shape()});
    return types;
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor active = inputs[0].contiguous();
    Tensors outputs;
    for (const TensorType& type : types) {
      outputs.push_back(Tensor::zeros(type.dtype, type.dims));
    }
    for (std::int64_t member = 0; member < active.size(); ++member) {
      if (!active.data<bool>()[member]) {
        continue;
      }
      Tensors parameters;
      for (const Tensor& x : part(inputs, 1)) {
        parameters.push_back(of_member(x, active.rank(), member));
      }
      const std::string caller = active.rank() == 0 ? "quad" : text("quad: member ", member);
      const std::vector<double> found = integrate(*integrand_, parameters, tolerances_, caller);
      auto next = found.begin();
      for (std::size_t k = 0; k < outputs.size() && !found.empty(); ++k) {
        const std::int64_t count = outputs[k].size() / active.size();
        std::copy_n(next, count, outputs[k].mutable_data<double>() + member * count);
        next += count;
      }
    }
    return outputs;
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Arrays seeds = part(tangents, 1 + first_capture);
    const Flags moving = which_defined(seeds);
    Arrays slopes = derive(integrand_->pushed(moving), primal, chosen(seeds, moving));
    slopes.resize(primal.outputs.size());
    return slopes;
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Arrays seeds = part(cotangents, 0, integrand_->shapes().size());
    const Flags given = which_defined(seeds);
    Cotangents results(wanted.size());
    if (count_set(given) > 0) {
      const Arrays slopes =
          spread(derive(integrand_->pulled(given, part(wanted, 1 + first_capture)), primal,
                        chosen(seeds, given)),
                 wanted);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        results[i] = wanted[i] ? astype(slopes[i], primal.inputs[i].dtype()) : Array();
      }
    }
    return results;
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    return apply_op(shared_from_this(), joined(Arrays{inputs[0] & active}, part(inputs, 1)));
  }

 private:
  // The integrals of the components that `derived` has gained.
  Arrays derive(const std::shared_ptr<const Integrand>& derived, const Primal& primal,
                const Arrays& seeds) const {
    const std::size_t own = integrand_->shapes().size();
    return part(
        apply_op(std::make_shared<Quad>(derived, tolerances_), joined(primal.inputs, seeds)), own,
        derived->shapes().size() - own);
  }

  std::shared_ptr<const Integrand> integrand_;
  Tolerances tolerances_;
};

Array as_real(std::string_view name, const Array& x) {
  if (x.is_complex()) {
    throw TypeError("quad: `", name, "` must be real, but is ", x.dtype(), ".");
  }
  return astype(x, DType::float64);
}

Array as_scalar(std::string_view what, const Array& x) {
  if (element_count(x.shape()) != 1) {
    throw ShapeError("quad: ", what, " must be one number, but has shape ", x.shape(),
                     ". For several integrals, use `vmap`.");
  }
  return reshape(x, {});
}

Tolerances checked_tolerances(const integrate::QuadOptions& options) {
  constexpr double finest = 50 * std::numeric_limits<double>::epsilon();
  if (std::isnan(options.epsabs) || std::isnan(options.epsrel) ||
      (options.epsabs <= 0 && options.epsrel < finest)) {
    throw ValueError("quad: `epsabs` must be positive, or `epsrel` at least ", finest,
                     ", but they are ", options.epsabs, " and ", options.epsrel, ".");
  }
  if (options.limit < 1) {
    throw ValueError("quad: `limit` must be at least 1, but is ", options.limit, ".");
  }
  return {std::max(options.epsabs, 0.0), std::max(options.epsrel, 0.0),
          static_cast<double>(options.limit)};
}

}  // namespace
}  // namespace detail::quadrature

integrate::QuadResult integrate::quad(const std::function<Array(const Array&)>& f, const Array& a,
                                      const Array& b, const QuadOptions& options) {
  namespace quadrature = detail::quadrature;
  const quadrature::Tolerances tolerances = quadrature::checked_tolerances(options);
  const Array points = options.points.defined() ? options.points : zeros({0});
  // The last point is never used, but leaves no index out of range.
  const Arrays edges{quadrature::as_scalar("a limit", quadrature::as_real("a", a)),
                     quadrature::as_scalar("a limit", quadrature::as_real("b", b)),
                     concat({ravel(quadrature::as_real("points", points)),
                             std::numeric_limits<double>::quiet_NaN()})};
  const auto parts_of_f = [&](const Arrays& x) {
    const Array y = quadrature::as_scalar("the integrand's value", f(x[0]));
    if (options.complex_func) {
      const Array z = astype(y, DType::complex128);
      return Arrays{z.part(0), z.part(1)};
    }
    if (y.is_complex()) {
      throw TypeError("quad: the integrand is complex. Pass complex_func=True.");
    }
    return Arrays{astype(y, DType::float64)};
  };
  const detail::Staged staged = quadrature::with_common_origins(
      detail::stage("quad", {{DType::float64, {}}}, parts_of_f), edges);
  const auto operation =
      std::make_shared<quadrature::Quad>(quadrature::Integrand::of(staged.graph), tolerances);
  Arrays found = apply_op(operation, detail::joined(Arrays{Array(Tensor::scalar(true))},
                                                    detail::constants_of(edges), staged.captures));
  for (Array& x : found) {
    x = astype(x, result_type({a, b, 1.0}));
  }
  if (options.complex_func) {
    found = {Array::of_parts(found[0], found[1]), Array::of_parts(found[2], found[3])};
  }
  return {found[0], stop_gradient(found[1])};
}

}  // namespace pullback
