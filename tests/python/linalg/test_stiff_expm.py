"""Each element of `expm` and of its derivatives, where rates or units lie far apart."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb

la = pb.linalg
RNG = np.random.default_rng(0)


def decay_chain(rates):
    return np.diag([*-rates, 0]) + np.diag(rates, -1)


def generator(rates):
    rates = rates - np.diag(np.diag(rates))
    return rates - np.diag(rates.sum(0))


CHAIN = decay_chain(np.array([0.155, 1e10, 2.8e3, 4.3e5, 1.3e20]))
ORDER = RNG.permutation(6)
UNITS = 10.0 ** np.array([-12, 9, 0, 12])
MATRICES = {
    "decay chain": CHAIN,
    "permuted chain": CHAIN[ORDER][:, ORDER],
    "far decayed": np.diag([-300, -1e-9, -1e19]),
    "other units": UNITS[:, None] * RNG.normal(size=(4, 4)) / UNITS,
    "beside a fast rate": scipy.linalg.block_diag([[-1e20]], RNG.normal(size=(3, 3))),
    "back reaction": np.array([[-1, 1e18], [0.5, -3e18]]),
    "fast exchange with a leak": np.array([[-1e15, 1e15], [1e15, -1e15 - 1]]),
    "stiff generator": generator(10 ** RNG.uniform(-2, 14, (4, 4))),
    "many turns": np.array([[0, 1e12], [-1e12, 0]]),
}


def exact_expm(a):
    with mpmath.workdps(100):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), float)


@pytest.mark.parametrize("name", MATRICES)
def test_the_value_and_both_modes(name):
    a = MATRICES[name]
    n = len(a)
    direction = a * np.random.default_rng(1).uniform(0.5, 1, a.shape)
    exact = exact_expm(np.block([[a, direction], [0 * a, a]]))
    value, tangent = pb.jvp(la.expm, [a], [direction])
    assert_allclose(value, exact[:n, :n], rtol=1e-12)
    assert_allclose(tangent, exact[:n, n:], rtol=1e-11)
    assert_allclose(pb.vjp(la.expm, a.T)[1](direction)[0], exact[:n, n:], rtol=1e-11)


def test_second_derivatives_in_a_batch():
    times, rate = np.array([1e-25, 1.0, 30.0]), -CHAIN[0, 0]
    parent = lambda t: la.expm(t * CHAIN)[0, 0]
    assert_allclose(pb.jit(pb.vmap(pb.hessian(parent)))(times), rate**2 * np.exp(-rate * times))


def test_nan_where_even_twice_the_precision_fails_and_only_there():
    assert np.isnan(la.expm(1e40 * np.array([[0.0, 1], [-1, 0]]))).all()
    assert not np.any(la.expm(-1e40 * np.array([[2.0, 1], [1, 2]])))
