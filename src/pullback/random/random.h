// Random numbers as pure functions of a key. Element i of a draw is a cipher of i under the key, so
// it has the same bits eagerly, under `jit` and `vmap`, and on any number of threads.
//
// A key is an int64 scalar. Use each once, and `split` it for more. `vmap` maps over a vector of
// keys.
#pragma once

#include <optional>

#include "pullback/graph/array.h"

namespace pullback::random {

// From an integer scalar.
Array key(const Array& seed);
// A vector of independent keys.
Array split(const Array& key, const Size& n = 2);
// An independent key for each value of the integer scalar `data`, such as a step count.
Array fold_in(const Array& key, const Array& data);

// 64 random bits an element, as int64.
Array bits(const Array& key, const Shape& shape = {});

// On [minval, maxval), and differentiable in both. They broadcast to `shape`.
Array uniform(const Array& key, const Shape& shape = {}, DType dtype = DType::float64,
              const Array& minval = 0.0, const Array& maxval = 1.0);
// Standard normal. A float32 draw is the float64 one, rounded.
Array normal(const Array& key, const Shape& shape = {}, DType dtype = DType::float64);
// True with probability `p`, whose shape is the default.
Array bernoulli(const Array& key, const Array& p = 0.5,
                const std::optional<Shape>& shape = std::nullopt);
// On [minval, maxval), which broadcast to `shape`.
Array randint(const Array& key, const Shape& shape, const Array& minval, const Array& maxval,
              DType dtype = DType::int64);
// `x` with its slices along `axis` in random order. An integer scalar stands for `arange(x)`.
Array permutation(const Array& key, const Array& x, int axis = 0);

}  // namespace pullback::random
