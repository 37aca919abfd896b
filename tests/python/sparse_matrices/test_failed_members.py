"""With `on_failure="nan"` a member that fails is NaN, and once masked adds to no derivative."""

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import pullback as pb
from sparse_matrices.patterns import assert_close

each_mode = pytest.mark.parametrize("mode", [lambda f: f, pb.jit], ids=["plain", "jit"])
SQUARES = np.array([4.0, -1, 9, np.nan, -np.inf])
ROOTS = np.array([2, np.nan, 3, np.nan, np.nan])


def square_root(a, x0, **options):
    """Every element of the root is sqrt(a)."""
    f = lambda x, a: x * x - a + 0.1 * (x - pb.roll(x, 1))
    return pb.mean(pb.root(f, x0, a, on_failure="nan", **options))


SEARCHES = {
    "scalar": lambda a: square_root(a, np.ones(1)),
    "bracketed": lambda a: square_root(a, np.ones(1), bracket=(0, 10)),
    "dense": lambda a: square_root(a, np.ones(3)),
    "sparse": lambda a: square_root(a, np.ones(80)),
    "singular at the start": lambda a: square_root(a, pb.where(a > 0, np.ones(3), 0)),
    "sparse and singular": lambda a: square_root(a, pb.where(a > 0, np.ones(80), 0)),
}


def masked_sum(x):
    return pb.sum(pb.where(pb.isnan(x), 0, x))


@each_mode
@pytest.mark.parametrize("name", SEARCHES)
def test_roots(name, mode):
    roots = pb.vmap(SEARCHES[name])
    total = lambda shift: masked_sum(roots(SQUARES + shift))

    @mode
    def results(shift):
        slopes = pb.grad(total)(shift), pb.jvp(total, (shift,), (1.0,))[1]
        return roots(SQUARES + shift), slopes, pb.hessian(total)(shift)

    values, slopes, curvature = results(0.0)
    assert_allclose(values, ROOTS, rtol=1e-14)
    assert_close(slopes, [1 / 4 + 1 / 6] * 2)
    assert_close(curvature, -1 / 32 - 1 / 108)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_failed_root_that_is_not_masked_has_a_nan_gradient(name):
    value, slope = pb.value_and_grad(SEARCHES[name])(-1.0)
    assert np.isnan(value)
    assert np.isnan(slope)


@pytest.mark.parametrize("size", [1, 3, 80])
def test_equations_that_are_nan_in_a_shared_parameter(size):
    def total(scale):
        f = lambda x, a: x**3 - pb.sqrt(scale * a) ** 3
        root = lambda a: pb.root(f, np.ones(size), a, on_failure="nan")[0]
        return masked_sum(pb.vmap(root)(np.array([4.0, -1])))

    assert_close(pb.grad(total)(1.0), 1.0)
    assert_close(pb.grad(pb.grad(total))(1.0), -0.5)


GOOD = np.array([[2.0, 0.5], [0.5, 1]])
POINT = np.array([0.3, -1.2])
FAILURES = {
    "indefinite": [[1.0, 2], [2, 1]],
    "singular": [[1.0, 1], [1, 1]],
    "zero": [[0.0, 0], [0, 0]],
    "unsymmetric": [[2.0, 1], [0, 2]],
    "not finite": [[np.nan, 0], [0, 1]],
}


@each_mode
@pytest.mark.parametrize("is_mapped", [False, True], ids=["batch", "vmap"])
@pytest.mark.parametrize("name", FAILURES)
def test_normal_densities(name, is_mapped, mode):
    covariances = np.stack([GOOD, FAILURES[name]])

    def densities(mean, covariances):
        f = lambda cov: pb.linalg.mvn_logpdf(POINT, mean, cov, on_failure="nan")
        return (pb.vmap(f) if is_mapped else f)(covariances)

    total = lambda *args: masked_sum(densities(*args))
    results = lambda *args: (
        densities(*args),
        pb.grad(total, (0, 1))(*args),
        pb.hessian(total)(*args),
    )
    values, (mean_bar, cov_bar), curvature = mode(results)(np.zeros(2), covariances)
    precision = np.linalg.inv(GOOD)
    pull = precision @ POINT
    assert_allclose(values, [scipy.stats.multivariate_normal.logpdf(POINT, cov=GOOD), np.nan])
    assert_close(mean_bar, pull)
    assert_close(cov_bar, [(np.outer(pull, pull) - precision) / 2, np.zeros((2, 2))])
    assert_close(curvature, -precision)


def test_an_unknown_policy():
    with pytest.raises(ValueError, match="on_failure"):
        pb.root(lambda x, _: x, 1.0, on_failure="ignore")
    with pytest.raises(ValueError, match="on_failure"):
        pb.linalg.mvn_logpdf(POINT, 0.0, GOOD, on_failure="ignore")
