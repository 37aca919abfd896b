"""A range whose traced bounds are a fixed distance apart has a fixed size."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb

X = np.arange(10.0) ** 2
WINDOWS = {
    "ahead": lambda i: slice(i, i + 3),
    "around": lambda i: slice(i - 1, i + 2),
    "blocks": lambda i: slice(2 * i, 2 * (i + 1)),
    "strided": lambda i: slice(i, 4 + i, 2),
    "backwards": lambda i: slice(i + 3, i, -1),
    "backwards, strided": lambda i: slice(i, i - 4, -3),
    "written twice": lambda i: slice(i * i, i * i + 2),
}


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
def test_a_window_is_numpys_or_an_error(window, dtype):
    read = lambda x, i: pb.asarray(x)[window(i)]
    size = max(len(read(X, i)) for i in range(5))
    starts = [i for i in range(-13, 13) if len(read(X, i)) == size]
    whole = [
        i
        for i in starts
        if (window(i).start < 0) == (window(i).stop < 0) and -10 <= window(i).start < 10
    ]
    each = pb.vmap(read, (None, 0))
    for f in (each, pb.jit(each, shapes=[(None,), (None,)])):
        assert_array_equal(f(X, np.array(whole, dtype)), [read(X, i) for i in whole])
    for i in sorted(set(range(-13, 13)) - set(whole)):
        with pytest.raises(IndexError, match=f"does not hold {size} elements"):
            each(X, np.array([whole[0], i], dtype))


def test_updates_and_gradients_of_windows():
    starts = np.array([0, 7, 1])
    covered = (starts[:, None] <= np.arange(10)) & (np.arange(10) < starts[:, None] + 3)
    assert_array_equal(pb.vmap(lambda i: pb.asarray(X).at[i : i + 3].add(1.0))(starts), X + covered)
    total = lambda x: pb.sum(pb.vmap(lambda i: x[i : i + 3])(starts))
    assert_array_equal(pb.grad(total)(X), covered.sum(0))


def test_a_loop_stacks_windows():
    x = pb.asarray(X)
    _, windows = pb.scan(lambda i, _: (i + 1, x[i : i + 3]), 0, length=8)
    assert_array_equal(windows, np.lib.stride_tricks.sliding_window_view(X, 3))


def test_other_traced_ranges_are_cut_short():
    limited = pb.jit(lambda x, i: x[i : pb.minimum(i + 3, len(x))])
    assert_array_equal(limited(X, np.array(8)), X[8:])
    tail = pb.jit(lambda x: x[x.shape[0] - 1 : x.shape[0] + 2], shapes=[(None,)])
    assert_array_equal(tail(X), X[9:])
