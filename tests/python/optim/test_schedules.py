"""The ready-made learning rates, at points where their values are plain."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.optim import cosine_decay, exponential_decay, linear_decay


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (cosine_decay(4, 3), [4, 3, 1, 0, 0]),
        (cosine_decay(5, 5, warmup_steps=2, final_lr=1), [2.5, 5, 5, 4, 2, 1, 1]),
        (linear_decay(3, 4, warmup_steps=2, final_lr=1), [1.5, 3, 3, 2, 1, 1]),
        (exponential_decay(8, 2, 0.25), [8, 4, 2, 1]),
        (exponential_decay(9, 1, 0.5, warmup_steps=3, final_lr=1), [3, 6, 9, 9, 5, 3]),
    ],
    ids=repr,
)
def test_rates_survive_pickling_the_optimiser(schedule, expected):
    sgd = pb.optim.SGD(0.0, lr=schedule)
    for rate in expected:
        before = float(sgd.params)
        sgd.step(-1.0)
        assert_allclose(float(sgd.params) - before, rate, atol=1e-14)
        sgd = pickle.loads(pickle.dumps(sgd))


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: cosine_decay(1, 5, warmup_steps=5), ValueError, "above 5, the warm-up"),
        (lambda: cosine_decay(1, 5, warmup_steps=-1), ValueError, "warmup_steps"),
        (lambda: linear_decay(1, 5, final_lr=2), ValueError, "final_lr"),
        (lambda: linear_decay(float("nan"), 5), ValueError, "finite"),
        (lambda: exponential_decay(1, 0, 0.5), ValueError, "steps"),
        (lambda: exponential_decay(1, 10, 2), ValueError, "factor"),
        (lambda: exponential_decay(1, 0.5, 10), TypeError, "`steps` must be an integer"),
    ],
)
def test_bad_settings_are_refused_at_once(make, error, cause):
    with pytest.raises(error, match=rf"{cause}.*test_schedules\.py"):
        make()


MAKERS = [
    lambda lr, n: cosine_decay(lr, n, warmup_steps=n // 2, final_lr=lr / 8),
    lambda lr, n: linear_decay(lr, n),
    lambda lr, n: exponential_decay(0.5, n, lr, warmup_steps=1),
]


def trained(sgd):
    return pb.fori_loop(0, 6, lambda _, o: o.updated(-1.0), sgd)


@pytest.mark.parametrize("make", MAKERS)
def test_traced_settings(make):
    total = lambda lr, n: sum(map(make(lr, n), range(6)))
    start = lambda lr, n: pb.optim.SGD(0.0, lr=make(lr, n))
    rates, counts = np.array([0.1, 0.7]), np.array([3, 5])
    batch = pb.vmap(start)(rates, counts)
    assert_allclose(pb.vmap(trained)(batch).params, list(map(total, rates, counts)))
    slope = (total(0.3 + 1e-6, 4) - total(0.3 - 1e-6, 4)) / 2e-6
    assert_allclose(pb.grad(lambda lr: trained(start(lr, 4)).params)(0.3), slope)

    sgd = pickle.loads(pickle.dumps(pb.jit(start)(0.3, 4)))
    for _ in range(6):
        sgd.step(-1.0)
    assert_allclose(sgd.params, total(0.3, 4))


@pytest.mark.parametrize("make", MAKERS)
def test_bad_traced_settings_are_refused(make):
    rate = pb.jit(lambda lr, n: make(lr, n)(1))
    with pytest.raises(ValueError, match="must be"):
        rate(-1.0, 4)
    with pytest.raises(ValueError, match="`steps` must be above 0"):
        rate(0.5, 0)
    with pytest.raises(TypeError, match="`steps` must be an integer"):
        rate(0.5, 4.0)
