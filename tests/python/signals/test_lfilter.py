"""`lfilter` against SciPy's."""

import itertools

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose

import pullback as pb

rng = np.random.default_rng(0)
FILTERS = {
    "moving average": ([0.5, 0.3, 0.2], 2),
    "one pole": (1, [1, -0.9]),
    "gain": ([3.0], [2.0]),
    "long numerator": (rng.normal(size=7), [2, 0.5]),
    "Butterworth": scipy.signal.butter(6, 0.3),
    "complex": ([1, 0.5j], [1 + 1j, -0.9j, 0.2]),
}


@pytest.mark.parametrize("name", FILTERS)
def test_values_and_states(name):
    b, a = FILTERS[name]
    order = max(np.size(a), np.size(b)) - 1
    for length, axis, unit in itertools.product([1, 2, 2500], [0, 1, -1], [1, 1 - 2j]):
        x = np.moveaxis(unit * rng.normal(size=(length, 2, 3)), 0, axis)
        zi = np.moveaxis(rng.normal(size=(order, 1, 3)), 0, axis)
        found = [pb.signal.lfilter(b, a, x, axis), *pb.signal.lfilter(b, a, x, axis, zi)]
        expected = [scipy.signal.lfilter(b, a, x, axis), *scipy.signal.lfilter(b, a, x, axis, zi)]
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(np.asarray(ours), theirs, atol=1e-12, strict=True)


def test_an_empty_signal_keeps_the_state():
    y, state = pb.signal.lfilter([1.0, 2], [1, 0.5], np.ones(0), zi=[0.25])
    assert (y.shape, state.tolist()) == ((0,), [0.25])


def test_the_gradient_of_a_long_step_response():
    # y[k] = (1 - r^(k + 1)) / (1 - r).
    last = lambda r: pb.signal.lfilter(1.0, [1.0, -r], np.ones(1_000_000))[-1]
    assert float(pb.grad(last)(0.5)) == pytest.approx(4, rel=1e-13)


def test_a_later_nan_stays_out_of_the_gradient():
    second = lambda r: pb.signal.lfilter([r, 1.0], [1.0, -r], [1.0, 2, np.nan])[1]
    assert float(pb.grad(second)(0.5)) == 3


@pytest.mark.parametrize(
    ("arguments", "match"),
    [
        (([], [1], [1.0]), "`b` is empty"),
        (([1], [[1]], [1.0]), "`a` must be a vector"),
        (([1], [1], 1.0), "axis"),
        (([1], [1, 2], [1.0], 0, [1, 2]), r"`zi` must have shape \(1,\)"),
        (([1], [1, 2], [[1.0]], 0, [1]), r"`zi` must have shape \(1, 1\)"),
    ],
)
def test_bad_input(arguments, match):
    with pytest.raises(ValueError, match=match):
        pb.signal.lfilter(*arguments)
