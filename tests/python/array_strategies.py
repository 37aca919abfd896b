"""Seeded random arrays, and how a result of ours is compared with NumPy's."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

FLOATS = ("float64", "float32")
NUMBERS = (*FLOATS, "int64", "int32")
DTYPES = (*NUMBERS, "bool")


def examples(count):
    """Runs a test on the same `count` draws of `data` every time."""
    fixed = settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: fixed(given(data=st.data())(test))


def shapes(min_dims=0, max_dims=3, min_side=0, max_side=4):
    return hnp.array_shapes(
        min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=max_side
    )


def draw_array(data, shape=None, dtypes=DTYPES, **shape_limits):
    """Few distinct values, so that ties and zeros are common, and sums are exact."""
    shape = data.draw(shapes(**shape_limits)) if shape is None else shape
    dtype = data.draw(st.sampled_from(dtypes))
    whole = np.random.default_rng(data.draw(st.integers(0, 999))).integers(-4, 5, shape)
    return np.asarray(
        whole / 2 if dtype in FLOATS else whole > 0 if dtype == "bool" else whole, dtype
    )


def assert_same(actual, expected):
    """The same structure, shapes, dtypes and values."""
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple)
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs)
        return
    assert isinstance(actual, pb.Array), "NumPy did the work"
    got, wanted = np.asarray(actual), np.asarray(expected)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    if wanted.dtype.kind == "f":
        tolerance = 200 * np.finfo(wanted.dtype).eps
        assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
    else:
        assert_array_equal(got, wanted)


def with_open_sizes(f, *args):
    """`f(*args)` from a trace that knows only the sizes that are 1, which may broadcast."""
    known = [tuple(1 if size == 1 else None for size in np.shape(x)) for x in args]
    return pb.jit(f, shapes=known)(*args)
