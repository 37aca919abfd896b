#include "pullback/infer/sampling/space.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"

namespace pullback::infer::detail {
namespace {

constexpr std::size_t most_names = 3;
// Where a logarithmic coordinate starts in place of an infinity. Any place would serve.
constexpr double near_edge = 3;

TensorType type_of(const Parameter& parameter) {
  if (parameter.starts.empty()) {
    throw ValueError("sample: ", parameter.name, " has no start.");
  }
  const Array& first = parameter.starts[0];
  for (const Array& start : parameter.starts) {
    if (start.is_complex()) {
      throw TypeError("sample: ", parameter.name,
                      " is complex. Give each of its parts a real "
                      "parameter, and join them in the log density.");
    }
    if (start.shape() != first.shape()) {
      throw ShapeError("sample: ", parameter.name, " has shape ", first.shape(),
                       " in one start and ", start.shape(), " in another.");
    }
  }
  return {is_floating(first.dtype()) ? first.dtype() : DType::float64, fixed_dims(first.shape())};
}

// Whether `x` is one of the values of the chart, or on their edge.
bool is_within(const Parameter& parameter, const Chart& chart, const Array& x, double rounding) {
  Array holds = isfinite(x);
  if (parameter.form == Form::box) {
    const auto& [lower, upper] = parameter.box;
    holds = holds & (x >= (lower.defined() ? lower : x)) & (x <= (upper.defined() ? upper : x));
  } else if (const Array u = chart.invert(x);
             x.value().size() > 0 && all(isfinite(u)).item<bool>()) {
    holds = holds & (abs(chart.apply(u).value - x) <= rounding * max(abs(x)));
  }
  return all(holds).item<bool>();
}

}  // namespace

Space::Space(const std::vector<Parameter>& parameters) {
  std::int64_t elements = 0;
  for (Parameter parameter : parameters) {
    if (parameter.name.empty()) {
      parameter.name = text("parameters[", parts_.size(), "]");
    }
    TensorType type = type_of(parameter);
    Chart chart = parameter.form == Form::box ? box_chart(type.dims, parameter.box)
                                              : form_chart(type.dims, parameter.form);
    for (const auto& [element, is_logarithmic] : chart.coordinates) {
      coordinates_.push_back({elements + element, is_logarithmic});
    }
    elements += element_count(type.dims);
    is_narrow_ = is_narrow_ || type.dtype == DType::float32;
    parts_.push_back({std::move(parameter), std::move(type), std::move(chart)});
  }
  if (coordinates_.empty()) {
    throw ValueError("sample: `start` has nothing that is free to move.");
  }
}

double Space::epsilon() const {
  return is_narrow_ ? std::numeric_limits<float>::epsilon()
                    : std::numeric_limits<double>::epsilon();
}

double Space::log_reach() const { return std::log(is_narrow_ ? 1e17 : 1e150); }

Space::Values Space::values(const Array& u) const {
  Values values{{}, 0.0};
  std::int64_t first = 0;
  for (const Part& part : parts_) {
    const std::int64_t count = std::ssize(part.chart.coordinates);
    const Charted charted = part.chart.apply(slice(u, -1, first, count));
    first += count;
    values.parameters.push_back(astype(charted.value, part.type.dtype));
    values.log_jacobian = values.log_jacobian + charted.log_jacobian;
  }
  return values;
}

Vector Space::start(std::int64_t chain) const {
  Vector start;
  for (const auto& [parameter, type, chart] : parts_) {
    const Array x = astype(parameter.starts[chain % std::ssize(parameter.starts)], DType::float64);
    if (!is_within(parameter, chart, x, 4 * std::sqrt(epsilon()))) {
      throw ValueError("sample: ", parameter.name, " must start finite and within its bounds.");
    }
    const Array u = nan_to_num(chart.invert(x), 0.0, near_edge, -near_edge);
    std::ranges::copy(u.to_vector(), std::back_inserter(start));
  }
  return start;
}

Vector Space::sizes(const Vector& u) const {
  const auto elements = [this](const Arrays& at) {
    Arrays parts = values(at[0]).parameters;
    std::ranges::transform(parts, parts.begin(),
                           [](auto& x) { return ravel(astype(x, DType::float64)); });
    return Arrays{concat(parts)};
  };
  const auto [outputs, back] = vjp(elements, {asarray(u)});
  const Vector of_elements = where(outputs[0] == 0, 1.0, abs(outputs[0])).to_vector();
  const Vector slopes = abs(back({ones_like(outputs[0])})[0]).to_vector();
  Vector changes(u.size());
  for (std::int64_t i = 0; i < size(); ++i) {
    const double change = of_elements[element_of(i)] / slopes[i];
    changes[i] = is_logarithmic(i) && !(change < 1) ? 1 : change;
  }
  return changes;
}

std::string Space::name(std::int64_t element) const {
  auto part = parts_.begin();
  for (; element >= element_count(part->type.dims); ++part) {
    element -= element_count(part->type.dims);
  }
  std::string index;
  for (const std::int64_t stride : row_major_strides(part->type.dims)) {
    index += text(index.empty() ? "[" : ", ", element / stride);
    element %= stride;
  }
  return text(part->parameter.name, index, index.empty() ? "" : "]");
}

std::string Space::names(const std::vector<std::int64_t>& elements) const {
  std::string listed;
  for (std::size_t k = 0; k < std::min(elements.size(), most_names); ++k) {
    listed += text(k > 0 ? ", " : "", name(elements[k]));
  }
  return elements.size() > most_names ? text(listed, " and ", elements.size() - most_names, " more")
                                      : listed;
}

}  // namespace pullback::infer::detail
