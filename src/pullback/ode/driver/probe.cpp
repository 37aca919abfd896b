#include "pullback/ode/driver/probe.h"

#include <algorithm>
#include <cmath>

#include "pullback/ode/problem/scattered.h"

namespace pullback::detail::integration {
namespace {

// A smaller parameter may be a quantity in small units, or one that happens to be near zero. It
// moves by this much, so that the second kind is not lost among the tolerances.
constexpr double small_parameter = 1e-3;
constexpr double most_boost = 1e9;

MemberArray parameter_probe(const MemberArray& values, std::uint64_t seed) {
  return dispatch_floating(values.dtype(), [&]<class T>(T) {
    return values.mapped<T>([&](const T* value, T* tangent) {
      for (Index i = 0; i < values.size(); ++i) {
        const double size = std::abs(value[i]);
        const double scale = size != 0 && std::isfinite(size)
                                 ? std::clamp(small_parameter, size, most_boost * size)
                                 : 1;
        tangent[i] = static_cast<T>(scale * scattered(seed + i));
      }
    });
  });
}

// A state has the size at which its two tolerances meet, if that is more than its own. A time has
// no size of its own, and moves by a part of the span.
MemberArray start_probe(const Call& call, int source, std::uint64_t seed) {
  const MemberArray& values = call.terms[source];
  Dims dims = call.members;
  dims.push_back(values.size());
  const Tensor tangents = Tensor::empty(DType::float64, dims);
  double* tangent = tangents.mutable_data<double>();
  for (Index member = 0; member < call.count && call.outputs() > 0; ++member) {
    const double span = call.terms[output_times].of(member)[call.outputs() - 1] -
                        *call.terms[start_time].of(member);
    const double rtol = call.given[controls].of(member)[relative_tolerance];
    for (Index i = 0; i < values.size(); ++i) {
      const double scale = source != start_state
                               ? 0.01 * span
                               : std::max(std::abs(values.of(member)[i]),
                                          call.given[absolute_tolerance].of(member)[i] / rtol);
      *tangent++ = (scale != 0 && std::isfinite(scale) ? scale : 1) * scattered(seed + i);
    }
  }
  return {tangents, static_cast<int>(call.members.size())};
}

}  // namespace

Derivative add_probe(Call& call, int order, const Flags& sources) {
  Derivative derivative = underived(call.model);
  derivative.order = order;
  std::uint64_t seed = 0;
  for (int level = 0; level < order; ++level) {
    for (int source = 0; source < call.model.sources(); ++source) {
      // An output time changes no step.
      if (sources[source] && source != output_times) {
        derivative.terms.push_back({source, 1U << level});
        call.terms.push_back(source < call.model.first_parameter
                                 ? start_probe(call, source, seed)
                                 : parameter_probe(call.terms[source], seed));
        seed += call.terms.back().size();
      }
    }
  }
  return derivative;
}

}  // namespace pullback::detail::integration
