"""Random numbers as pure functions of a key.

A key is an int64 scalar array. Use each once, and `split` it for more. A draw has the same bits
eagerly, under `jit` and `vmap`, and on any number of threads. A shape may hold unknown sizes.

Every function raises TypeError for a `key` that is not one, and ShapeError for an array of keys,
which `vmap` maps over.

Parameters broadcast to `shape`, which by default is theirs. A `dtype` of None is float32 for
float32 parameters, and otherwise float64. A discrete draw is a constant to every derivative.
"""

from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from pullback import _core
from pullback._core import Array
from pullback._typing import ArrayLike, ShapeLike, SizeLike

__all__ = [
    "bernoulli",
    "beta",
    "binomial",
    "bits",
    "categorical",
    "choice",
    "dirichlet",
    "exponential",
    "fold_in",
    "gamma",
    "key",
    "loggamma",
    "multivariate_normal",
    "normal",
    "permutation",
    "poisson",
    "randint",
    "split",
    "t",
    "uniform",
]


def key(seed: ArrayLike) -> Array:
    """The key for an integer `seed` that fits in int64. Raises TypeError for anything else."""
    return _core.random_key(seed)


def split(key: Array, n: SizeLike = 2) -> Array:
    """A vector of `n` independent keys. Raises ValueError if `n` is negative."""
    return _core.random_split(key, n)


def fold_in(key: Array, data: ArrayLike) -> Array:
    """An independent key for each integer `data`, such as a step count.

    Raises:
        TypeError: `data` is not an integer scalar.
    """
    return _core.random_fold_in(key, data)


def bits(key: Array, shape: ShapeLike = ()) -> Array:
    """An int64 array of `shape`, with every bit random.

    Raises:
        ShapeError: A size is negative.
    """
    return _core.random_bits(key, shape)


def uniform(
    key: Array,
    shape: ShapeLike = (),
    dtype: DTypeLike = np.float64,
    minval: ArrayLike = 0.0,
    maxval: ArrayLike = 1.0,
) -> Array:
    """Uniform draws on [minval, maxval). The bounds broadcast to `shape`, and are differentiable.

    Raises:
        ValueError: `maxval - minval` is negative or not finite.
        TypeError: `dtype` is not floating.
    """
    return _core.random_uniform(key, shape, dtype, minval, maxval)


def normal(key: Array, shape: ShapeLike = (), dtype: DTypeLike = np.float64) -> Array:
    """Standard normal draws of `shape`. Raises TypeError if `dtype` is not floating."""
    return _core.random_normal(key, shape, dtype)


def bernoulli(key: Array, p: ArrayLike = 0.5, shape: ShapeLike | None = None) -> Array:
    """Bools that are true with probability `p`, which broadcasts to `shape` if that is given.

    Raises:
        ValueError: `p` is not in [0, 1].
    """
    return _core.random_bernoulli(key, p, shape)


def randint(
    key: Array, shape: ShapeLike, minval: ArrayLike, maxval: ArrayLike, dtype: DTypeLike = np.int64
) -> Array:
    """Uniform integers in [minval, maxval). The bounds broadcast to `shape`.

    Raises:
        ValueError: The range is empty, or does not fit in `dtype`.
        TypeError: A bound or `dtype` is not of integers.
    """
    return _core.random_randint(key, shape, minval, maxval, dtype)


def permutation(key: Array, x: ArrayLike, axis: int = 0) -> Array:
    """`x` with its slices along `axis` in random order. An integer stands for `arange(x)`.

    Raises:
        ValueError: `x` is a negative integer, or has no such axis.
        TypeError: `x` is a scalar that is not an integer.
    """
    return _core.random_permutation(key, x, axis)


def exponential(key: Array, shape: ShapeLike = (), dtype: DTypeLike = np.float64) -> Array:
    """Exponential draws with mean 1. Raises TypeError if `dtype` is not floating."""
    return _core.random_exponential(key, shape, dtype)


def gamma(
    key: Array, a: ArrayLike, shape: ShapeLike | None = None, dtype: DTypeLike | None = None
) -> Array:
    """Gamma draws with shape parameter `a` and scale 1.

    A draw is differentiated in `a` at a fixed quantile, so a mean of derivatives estimates the
    derivative of the mean. For a small `a` it may underflow to 0, where `loggamma` stays finite.

    Raises:
        ValueError: `a` is not finite, or is below 1e-300.
    """
    return _core.random_gamma(key, a, shape, dtype)


def loggamma(
    key: Array, a: ArrayLike, shape: ShapeLike | None = None, dtype: DTypeLike | None = None
) -> Array:
    """The logarithms of the draws of `gamma`, without their underflow.

    Raises:
        ValueError: `a` is not finite, or is below 1e-300.
    """
    return _core.random_loggamma(key, a, shape, dtype)


def beta(
    key: Array,
    a: ArrayLike,
    b: ArrayLike,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Beta draws, differentiable in `a` and `b` through the gamma draws that they are made of.

    Raises:
        ValueError: `a` or `b` is not finite, or is below 1e-300.
    """
    return _core.random_beta(key, a, b, shape, dtype)


def dirichlet(
    key: Array, alpha: ArrayLike, shape: ShapeLike | None = None, dtype: DTypeLike | None = None
) -> Array:
    """Dirichlet draws along the last axis of `alpha`, which follows `shape`. Differentiable in it.

    Raises:
        ValueError: `alpha` is not finite, or is below 1e-300.
        ShapeError: It has no last axis, or an empty one.
    """
    return _core.random_dirichlet(key, alpha, shape, dtype)


def t(
    key: Array, df: ArrayLike, shape: ShapeLike | None = None, dtype: DTypeLike | None = None
) -> Array:
    """Draws from Student's t distribution, differentiable in the degrees of freedom `df`.

    Raises:
        ValueError: `df` is not finite, or is below 1e-300.
    """
    return _core.random_t(key, df, shape, dtype)


def multivariate_normal(
    key: Array,
    mean: ArrayLike,
    cov: ArrayLike,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    method: Literal["cholesky", "eigh", "svd"] = "cholesky",
) -> Array:
    """Normal vectors along the last axis of `mean`, which follows `shape`. Differentiable in both.

    The methods "eigh" and "svd" are the same. They take a singular `cov` too, in which the
    derivative is NaN. Unlike other draws, these may differ in their last bits between modes.

    Raises:
        LinAlgError: `cov` is not symmetric and positive definite, or for "eigh", semidefinite.
        ValueError: `mean` is not finite.
    """
    return _core.random_multivariate_normal(key, mean, cov, shape, dtype, method)


def poisson(
    key: Array, lam: ArrayLike, shape: ShapeLike | None = None, dtype: DTypeLike = np.int64
) -> Array:
    """Poisson counts with mean `lam`. No derivative passes through them.

    Raises:
        ValueError: `lam` is not in [0, 9e15], or a draw does not fit in `dtype`.
    """
    return _core.random_poisson(key, lam, shape, dtype)


def binomial(
    key: Array,
    n: ArrayLike,
    p: ArrayLike,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = np.int64,
) -> Array:
    """Counts of successes in `n` trials of probability `p`. No derivative passes through them.

    Raises:
        ValueError: `n` is not a whole number in [0, 9e15], `p` is not in [0, 1], or a draw does
            not fit in `dtype`.
    """
    return _core.random_binomial(key, n, p, shape, dtype)


def categorical(
    key: Array,
    logits: ArrayLike,
    axis: int = -1,
    shape: ShapeLike | None = None,
    replace: bool = True,
) -> Array:
    """Indices along `axis`, with probabilities `softmax(logits)`. No derivative passes through.

    The other axes of `logits` broadcast to the last axes of `shape`. Without `replace`, the draws
    along the axes before those are distinct. A class whose logit is -inf is never drawn.

    Raises:
        ValueError: A logit is NaN or +inf, or too few classes can be drawn.
    """
    return _core.random_categorical(key, logits, axis, shape, replace)


def choice(
    key: Array,
    a: ArrayLike,
    shape: ShapeLike = (),
    replace: bool = True,
    p: ArrayLike | None = None,
    axis: int = 0,
) -> Array:
    """Random slices of `a`, whose `axis` becomes `shape`. An integer stands for `arange(a)`.

    Their probabilities are equal, or in proportion to the vector `p`. The result is differentiable
    in `a`, and no derivative passes to `p`.

    Raises:
        ValueError: `p` is negative or not finite, or too few items can be drawn.
        ShapeError: `p` does not have an element for each item.
    """
    return _core.random_choice(key, a, shape, replace, p, axis)
