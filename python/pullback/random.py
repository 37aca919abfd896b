"""Random numbers as pure functions of a key.

A key is an int64 scalar array. Use each once, and `split` it for more. A draw has the same bits
eagerly, under `jit` and `vmap`, and on any number of threads. A shape may hold unknown sizes.

Every function raises TypeError for a `key` that is not one, and ShapeError for an array of keys,
which `vmap` maps over.
"""

import numpy as np
from numpy.typing import DTypeLike

from pullback import _core
from pullback._core import Array
from pullback._typing import ArrayLike, ShapeLike, SizeLike

__all__ = [
    "bernoulli",
    "bits",
    "fold_in",
    "key",
    "normal",
    "permutation",
    "randint",
    "split",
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
