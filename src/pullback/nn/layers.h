// Layers, as functions of their parameters.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "pullback/graph/array.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::nn {

using Activation = std::function<Array(const Array&)>;

// For each pair of consecutive `sizes`, a weight of shape (inputs, outputs) and then a bias.
// Weights are normal with variance 1 / inputs, and biases are zero.
Arrays mlp_init(const Array& key, const std::vector<std::int64_t>& sizes,
                DType dtype = DType::float64);

// x @ weight + bias for each layer in turn, with `activation` after all but the last.
Array mlp(const Arrays& params, const Array& x,
          const Activation& activation = static_cast<Array (*)(const Array&)>(tanh));

// Zeroes each element with probability `rate`, and divides the others by 1 - rate.
Array dropout(const Array& key, const Array& x, const Array& rate);

struct SpectralNorm {
  Array w;
  Array u;
};

// The matrix `w` over its largest singular value, as one step of power iteration from `u` estimates
// that, and the next `u` (Miyato, Kataoka, Koyama and Yoshida, 2018). The singular vectors are
// constants to derivatives. `u` has an element for each row or, failing that, for each column.
SpectralNorm spectral_norm(const Array& w, const Array& u);

}  // namespace pullback::nn
