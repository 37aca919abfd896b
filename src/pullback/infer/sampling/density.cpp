#include "pullback/infer/sampling/density.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/core/host_errors.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"

namespace pullback::infer::detail {
namespace {

// Whether one bad point can cause it. The others are the program's fault, or the host's.
bool is_local(ErrorKind kind) {
  return kind == ErrorKind::value || kind == ErrorKind::index || kind == ErrorKind::linalg ||
         kind == ErrorKind::solve || kind == ErrorKind::root || kind == ErrorKind::floating_point;
}

bool is_finite(const Vector& x) {
  // The sum of squares is the quick test, but may overflow.
  return std::isfinite(dot(x, x)) ||
         std::ranges::all_of(x, [](double element) { return std::isfinite(element); });
}

Array checked(const Array& value) {
  if (!value.defined() || value.is_complex() || value.dtype() == DType::boolean) {
    throw TypeError("sample: `log_density` must return a real number, but returns ",
                    value.defined() ? to_text(value.dtype()) : "None", ".");
  }
  if (value.rank() != 0) {
    throw ShapeError("sample: `log_density` must return a scalar, but returns shape ",
                     value.shape(), ". Sum its terms.");
  }
  return value;
}

}  // namespace

Density::Density(const ScalarFunction& log_density, Space space)
    : space_(std::move(space)), program_(traced(log_density)) {}

pullback::detail::Executable Density::traced(const ScalarFunction& log_density) {
  const Function with_gradient = value_and_grad([&](const Arrays& u) {
    const auto [parameters, log_jacobian] = space_.values(u[0]);
    const Array value = checked(log_density(parameters));
    epsilon_ = value.dtype() == DType::float32 ? std::numeric_limits<float>::epsilon()
                                               : std::numeric_limits<double>::epsilon();
    return astype(value, DType::float64) + log_jacobian;
  });
  return {with_gradient, {zeros({space_.size()})}, {}};
}

void Density::compute(Point& point) const {
  Tensor x = Tensor::empty(DType::float64, {space_.size()});
  std::ranges::copy(point.x, x.mutable_data<double>());
  const Arrays results = program_({Array(std::move(x))});
  point.log_density = results[0].value().item<double>();
  const Tensor gradient = results[1].value().dense("sample").contiguous();
  point.gradient.assign(gradient.data<double>(), gradient.data<double>() + gradient.size());
}

Point Density::start(std::int64_t chain) const {
  Point point{space_.start(chain)};
  compute(point);
  if (!std::isfinite(point.log_density)) {
    throw ValueError(
        "sample: the log density is ", point.log_density,
        " at the start, but must be "
        "finite. ",
        point.log_density < 0
            ? "Start where the density is positive, and see that the data lie in their support."
            : "Look for an invalid parameter or a NaN in the data: `debug_nans` finds the "
              "operation.");
  }
  std::vector<std::int64_t> steep;
  for (std::int64_t i = 0; i < space_.size(); ++i) {
    if (!std::isfinite(point.gradient[i])) {
      steep.push_back(space_.element_of(i));
    }
  }
  if (!steep.empty()) {
    throw ValueError("sample: at the start, the log density has no finite derivative in ",
                     space_.names(steep), ". Start elsewhere: `debug_nans` finds the operation.");
  }
  return point;
}

bool Density::evaluate(Point& point, std::string* failure) const {
  const auto fail = [failure](const auto&... parts) {
    if (failure != nullptr) {
      *failure = text(parts...);
    }
    return false;
  };
  if (!is_finite(point.x)) {
    return false;
  }
  try {
    compute(point);
  } catch (const Error& error) {
    return is_local(error.kind()) ? fail(error.what()) : throw;
  } catch (const std::exception& error) {
    const std::optional<std::string> message = pullback::detail::host::numerical_failure(error);
    return message ? fail(*message) : throw;
  }
  if (!std::isfinite(point.log_density)) {
    return fail("the log density is ", point.log_density, ".");
  }
  return is_finite(point.gradient) || fail("the gradient is not finite.");
}

}  // namespace pullback::infer::detail
