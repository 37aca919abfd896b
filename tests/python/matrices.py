"""Test matrices whose spectra are known, and an independent way to differentiate on them."""

import mpmath
import numpy as np

from checker import Arg


def transpose(a):
    return np.swapaxes(a, -1, -2)


def orthogonal(rng, *shape):
    """Random orthogonal matrices: the last size is theirs, and the others the batch's."""
    return np.linalg.qr(rng.standard_normal((*shape, shape[-1])))[0]


def with_eigenvalues(rng, values, batch=()):
    q = orthogonal(rng, *batch, len(values))
    a = (q * np.asarray(values, float)) @ transpose(q)
    return (a + transpose(a)) / 2


def with_singular_values(rng, values, shape):
    *batch, rows, columns = shape
    k = len(values)
    u, v = orthogonal(rng, *batch, rows), orthogonal(rng, *batch, columns)
    return (u[..., :k] * np.asarray(values, float)) @ transpose(v[..., :k])


def positive_definite(rng, shape):
    return with_eigenvalues(rng, np.linspace(1, 3, shape[-1]), shape[:-2])


def well_conditioned(rng, shape):
    return with_singular_values(rng, np.linspace(2, 0.7, min(shape[-2:])), shape)


def symmetric_arg(*shape):
    return Arg(*shape, make=positive_definite)


def general_arg(*shape):
    return Arg(*shape, make=well_conditioned)


def each_member(f, a, *shapes):
    """`f` of each matrix of `a`, for references that take no batch. `shapes` are its results'."""
    results = [np.zeros(a.shape[:-2] + shape) for shape in shapes]
    for index in np.ndindex(a.shape[:-2]):
        if all(result[index].size == 0 for result in results):
            continue
        values = f(a[index])
        for result, value in zip(results, values if len(shapes) > 1 else [values], strict=True):
            result[index] = value
    return results if len(shapes) > 1 else results[0]


def exact_slope(f, a, *directions):
    """The mixed derivative of the mpmath function `f`, by central differences at 150 digits."""

    def slope(x, remaining):
        if not remaining:
            return f(x)
        step = mpmath.mpf(10) ** -30
        change = step * mpmath.matrix(remaining[0].tolist())
        return (slope(x + change, remaining[1:]) - slope(x - change, remaining[1:])) / (2 * step)

    with mpmath.workdps(150):
        result = slope(mpmath.matrix(a.tolist()), directions)
        return np.array(result.tolist() if isinstance(result, mpmath.matrix) else result, float)
