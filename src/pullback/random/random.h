// Random numbers as pure functions of a key. Element i of a draw is a cipher of i under the key, so
// it has the same bits eagerly, under `jit` and `vmap`, and on any number of threads.
//
// A key is an int64 scalar. Use each once, and `split` it for more. `vmap` maps over a vector of
// keys.
#pragma once

#include <cstdint>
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

// In the rest, a `shape` that is not given is that of the parameters, which otherwise broadcast to
// it. A floating `dtype` that is not given is float32 for float32 parameters, and otherwise
// float64. A parameter outside its range raises ValueError.

// With mean 1.
Array exponential(const Array& key, const Shape& shape = {}, DType dtype = DType::float64);

// With scale 1. A draw x is differentiated in `a` at a fixed quantile, dx/da = -(dF/da) / pdf, so a
// mean of derivatives estimates the derivative of the mean. Shapes are finite, and at least 1e-300.
Array gamma(const Array& key, const Array& a, const std::optional<Shape>& shape = std::nullopt,
            std::optional<DType> dtype = std::nullopt);
// Its logarithm, which is finite where a small shape makes the draw underflow.
Array loggamma(const Array& key, const Array& a, const std::optional<Shape>& shape = std::nullopt,
               std::optional<DType> dtype = std::nullopt);

// These three are made of gamma draws, and are differentiated through them.
Array beta(const Array& key, const Array& a, const Array& b,
           const std::optional<Shape>& shape = std::nullopt,
           std::optional<DType> dtype = std::nullopt);
// The last axis of `alpha` follows `shape` in the result.
Array dirichlet(const Array& key, const Array& alpha,
                const std::optional<Shape>& shape = std::nullopt,
                std::optional<DType> dtype = std::nullopt);
Array t(const Array& key, const Array& df, const std::optional<Shape>& shape = std::nullopt,
        std::optional<DType> dtype = std::nullopt);

// The square root of a covariance. Only `eigh` takes a singular one, where its derivative is NaN.
enum class CovarianceRoot : std::uint8_t { cholesky, eigh };

// The last axis of `mean` follows `shape` in the result. The linear algebra rounds differently in
// each mode, so these draws alone may differ in their last bits.
Array multivariate_normal(const Array& key, const Array& mean, const Array& cov,
                          const std::optional<Shape>& shape = std::nullopt,
                          std::optional<DType> dtype = std::nullopt,
                          CovarianceRoot method = CovarianceRoot::cholesky);

// Like `bernoulli`, a discrete draw is a step function of its parameters, and a constant to every
// derivative.

// `lam` and the whole number `n` are from 0 to 9e15.
Array poisson(const Array& key, const Array& lam, const std::optional<Shape>& shape = std::nullopt,
              DType dtype = DType::int64);
Array binomial(const Array& key, const Array& n, const Array& p,
               const std::optional<Shape>& shape = std::nullopt, DType dtype = DType::int64);

// Indices along `axis`, with the probabilities softmax(logits). The other axes broadcast to the
// last of `shape`. Unless they `replace`, draws that differ only along its first axes are distinct.
Array categorical(const Array& key, const Array& logits, int axis = -1,
                  const std::optional<Shape>& shape = std::nullopt, bool replace = true);
// Slices of `a`, whose `axis` becomes `shape`. An integer scalar stands for `arange(a)`. Their
// probabilities are in proportion to the vector `p`, or equal if that is undefined.
Array choice(const Array& key, const Array& a, const Shape& shape = {}, bool replace = true,
             const Array& p = {}, int axis = 0);

}  // namespace pullback::random
