#include "pullback/nn/layers.h"

#include <algorithm>
#include <cmath>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/random/random.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::nn {
namespace {

Array affine(const Array& x, const Array& weight, const Array& bias, std::size_t layer) {
  const auto complaint = [&] {
    return text("nn.mlp: layer ", layer, " must map (..., n) by a weight (n, m) and a bias (m,), ",
                "but the shapes are ", x.shape(), ", ", weight.shape(), " and ", bias.shape());
  };
  if (x.rank() == 0 || weight.rank() != 2) {
    throw ShapeError(complaint(), ".");
  }
  return matmul(conform(x, -1, weight.shape(0), complaint), weight) +
         conform(bias, {weight.shape(1)}, complaint);
}

// Zero stays zero. Dividing by the largest element first keeps the squares in range.
Array normalised(const Array& x) {
  const Array largest = max(abs(x));
  const Array scaled = x / where(largest == 0, 1, largest);
  return scaled / maximum(sqrt(sum(square(scaled))), 1);
}

// `u` has an element for each row.
SpectralNorm power_step(const Array& w, const Array& u) {
  const Array constant = stop_gradient(w);
  const Array right = normalised(matmul(u, constant));
  const Array image = matmul(w, right);
  const Array left = normalised(stop_gradient(image));
  const Array sigma = matmul(left, image);
  const Array vanishes = sigma == 0;
  detail::require(~vanishes | all(constant == 0), ErrorKind::value,
                  "nn.spectral_norm: `u` is zero or orthogonal to `w`. Start from a random one.");
  return {w / where(vanishes, 1, sigma), where(vanishes, u, left)};
}

}  // namespace

Arrays mlp_init(const Array& key, const std::vector<std::int64_t>& sizes, DType dtype) {
  if (sizes.size() < 2 || *std::min_element(sizes.begin(), sizes.end()) < 1) {
    throw ValueError("nn.mlp_init: `sizes` must be two or more positive widths, but is ", sizes,
                     ".");
  }
  Arrays params;
  for (std::size_t i = 0; i + 1 < sizes.size(); ++i) {
    const Array draws = random::normal(random::fold_in(key, i), {sizes[i], sizes[i + 1]}, dtype);
    params.push_back(draws / std::sqrt(static_cast<double>(sizes[i])));
    params.push_back(zeros({sizes[i + 1]}, dtype));
  }
  return params;
}

Array mlp(const Arrays& params, const Array& x, const Activation& activation) {
  if (params.empty() || params.size() % 2 != 0) {
    throw ValueError("nn.mlp: `params` must hold a weight and a bias for one layer or more.");
  }
  Array y = x;
  for (std::size_t i = 0; i < params.size(); i += 2) {
    y = affine(i == 0 ? y : activation(y), params[i], params[i + 1], i / 2);
  }
  return y;
}

Array dropout(const Array& key, const Array& x, const Array& rate) {
  if (rate.rank() > 0) {
    throw ShapeError("nn.dropout: `rate` must be a scalar, but has shape ", rate.shape(), ".");
  }
  detail::require((rate >= 0) & (rate <= 1), ErrorKind::value,
                  "nn.dropout: `rate` must be in [0, 1], but is {}.", {rate});
  const Array kept = random::uniform(key, x.shape()) >= rate;
  return where(kept, x / astype(1 - rate, is_floating(x.dtype()) ? x.dtype() : DType::float64), 0);
}

SpectralNorm spectral_norm(const Array& w, const Array& u) {
  const auto complaint = [&] {
    return text("nn.spectral_norm: `w` must be a matrix and `u` as long as one of its sides, but ",
                "their shapes are ", w.shape(), " and ", u.shape());
  };
  if (w.rank() != 2 || u.rank() != 1) {
    throw ShapeError(complaint(), ".");
  }
  const Array start = astype(stop_gradient(u), is_floating(w.dtype()) ? w.dtype() : DType::float64);
  if (u.shape(0) != w.shape(0) && u.shape(0) == w.shape(1)) {
    const SpectralNorm result = power_step(matrix_transpose(w), start);
    return {matrix_transpose(result.w), result.u};
  }
  return power_step(w, conform(start, 0, w.shape(0), complaint));
}

}  // namespace pullback::nn
