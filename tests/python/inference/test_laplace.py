"""`infer.laplace` against Gaussian closed forms, and against the formula in dense NumPy."""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose

import pullback as pb

norm, laplace = pb.stats.norm, pb.infer.laplace
RNG = np.random.default_rng(0)
ROWS, COLUMNS = RNG.integers(0, 70, 900), RNG.integers(0, 50, 900)
DESIGN = np.hstack([np.eye(70)[ROWS], np.eye(50)[COLUMNS]])
COUNTS = RNG.poisson(np.exp(1 + DESIGN @ RNG.normal(0, 0.5, 120)))
CROSSED = (np.zeros(70), np.zeros(50))
P = np.array([0.8, -0.5, -0.9])


def poisson(p, u, rows=ROWS, columns=COLUMNS, counts=COUNTS):
    prior = sum(pb.sum(norm.logpdf(u[i], 0, pb.exp(p[1 + i]))) for i in (0, 1))
    rate = pb.exp(p[0] + u[0][rows] + u[1][columns])
    return -prior - pb.sum(pb.stats.poisson.logpmf(counts, rate))


def dense_poisson(p, kept=slice(None)):
    """The value, the modes and the Hessian."""
    sd, u = np.repeat(np.exp(p[1:]), [70, 50]), np.zeros(120)
    design, counts = DESIGN[kept], COUNTS[kept]
    for _ in range(20):
        rate = np.exp(p[0] + design @ u)
        hessian = design.T * rate @ design + np.diag(sd**-2)
        u -= np.linalg.solve(hessian, design.T @ (rate - counts) + u / sd**2)
    joint = scipy.stats.poisson.logpmf(counts, rate).sum() + scipy.stats.norm.logpdf(u, 0, sd).sum()
    return np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2 - joint, u, hessian


def slopes(f, p, step=1e-5):
    return np.array([f(p + e) - f(p - e) for e in step * np.eye(len(p))]) / (2 * step)


def test_crossed_counts():
    marginal, (value, modes, hessian) = laplace(poisson, CROSSED), dense_poisson(P)
    assert_allclose(marginal(P), value, rtol=1e-13)
    assert_allclose(pb.concat(marginal.modes(P)), modes, atol=1e-13)
    assert_allclose(pb.concat(marginal.std(P)), np.diag(np.linalg.inv(hessian)) ** 0.5, rtol=1e-12)
    gradient = pb.jit(pb.grad(marginal))
    assert_allclose(gradient(P), slopes(lambda p: dense_poisson(p)[0], P), rtol=1e-6)
    assert_allclose(pb.hessian(marginal)(P), slopes(gradient, P), rtol=1e-6, atol=1e-7)


def test_indices_that_are_traced_of_open_size_or_mapped():
    marginal, halves = laplace(poisson, CROSSED), (slice(450), slice(450, None))
    data = lambda kept: (ROWS[kept], COLUMNS[kept], COUNTS[kept])
    compiled = pb.jit(pb.value_and_grad(marginal), shapes=[None, ("n",), ("n",), ("n",)])
    for kept in (*halves, slice(None)):
        value, gradient = compiled(P, *data(kept))
        assert_allclose(value, dense_poisson(P, kept)[0], rtol=1e-13)
        assert_allclose(gradient, pb.grad(marginal)(P, *data(kept)), rtol=1e-10)
    both = pb.vmap(marginal, in_axes=(None, 0, 0, 0))(P, *np.stack([*map(data, halves)], axis=1))
    assert_allclose(both, [dense_poisson(P, kept)[0] for kept in halves], rtol=1e-13)


def test_traced_indices_do_not_make_it_dense():
    # The dense matrix would pass the limit of a pattern.
    y, groups = np.random.default_rng(1).normal(size=(2, 20_000)), np.arange(40_000) % 20_000
    f = lambda sd, u, groups: (
        -pb.sum(norm.logpdf(y.ravel(), u[groups])) - pb.sum(norm.logpdf(u, 0, sd))
    )
    exact = -scipy.stats.multivariate_normal(cov=np.eye(2) + 4).logpdf(y.T).sum()
    assert_allclose(pb.jit(laplace(f, np.zeros(20_000)))(2.0, groups), exact, rtol=1e-12)


def test_a_while_loop_does_not_make_it_dense():
    thrice = lambda a, u: pb.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, a * c[1]), (0, u))[
        1
    ]
    f = lambda a, u: pb.sum(pb.cosh(pb.vmap(thrice, in_axes=(None, 0))(a, u) - 1))
    assert_allclose(pb.grad(laplace(f, np.zeros(20_000)))(2.0), 20_000 * 3 / 2)


def test_reml_integrates_out_effects_that_every_row_reads():
    x = np.c_[np.ones(900), np.random.default_rng(1).normal(size=(900, 2))]

    def joint(sd, u):
        mean = x @ u["fixed"] + u["rows"][ROWS] + u["columns"][COLUMNS]
        prior = pb.sum(norm.logpdf(u["rows"], 0, sd)) + pb.sum(norm.logpdf(u["columns"], 0, sd))
        return -pb.sum(norm.logpdf(COUNTS, mean, 1.5)) - prior

    covariance = 2.25 * np.eye(900) + 0.49 * DESIGN @ DESIGN.T
    weighted = np.linalg.solve(covariance, x)
    fixed = np.linalg.solve(x.T @ weighted, weighted.T @ COUNTS)
    exact = np.linalg.slogdet(x.T @ weighted / (2 * np.pi))[1] / 2
    exact -= scipy.stats.multivariate_normal(x @ fixed, covariance).logpdf(COUNTS)
    marginal = laplace(joint, {"fixed": np.zeros(3), "rows": CROSSED[0], "columns": CROSSED[1]})
    assert_allclose(marginal(0.7), exact, rtol=1e-12)
    assert_allclose(marginal.modes(0.7)["fixed"], fixed, rtol=1e-10)


def test_a_random_walk_agrees_with_the_kalman_filter():
    y = np.random.default_rng(1).normal(size=(2, 20_000))
    y = np.cumsum(y[0]) / 2 + y[1]

    def joint(sd, u):
        walk = norm.logpdf(u[0], 0, 10) + pb.sum(norm.logpdf(pb.diff(u), 0, sd))
        return -walk - pb.sum(norm.logpdf(y, u))

    mean, variance, exact = 0.0, 100.0, 0.0
    for seen in y:
        exact += ((seen - mean) ** 2 / (variance + 1) + np.log(2 * np.pi * (variance + 1))) / 2
        gain = variance / (variance + 1)
        mean, variance = mean + gain * (seen - mean), gain + 0.25
    marginal = laplace(joint, np.zeros(20_000))
    assert_allclose(marginal(0.5), exact, rtol=1e-12)
    assert_allclose([marginal.modes(0.5)[-1], marginal.std(0.5)[-1]], [mean, gain**0.5])


@pytest.mark.parametrize("form", [lambda a: a, scipy.sparse.csr_array, pb.sparse.asmatrix])
def test_a_curvature_replaces_the_hessian(form):
    value, _, hessian = dense_poisson(P)
    marginal = laplace(poisson, CROSSED, curvature=lambda p, u: form(4 * hessian))
    assert_allclose(marginal(P), value + 120 * np.log(2), rtol=1e-13)
    assert_allclose(2 * pb.concat(marginal.std(P)), np.diag(np.linalg.inv(hessian)) ** 0.5)


def test_a_curvature_in_blocks_is_differentiated():
    f = lambda a, u, b: pb.sum(pb.exp(u) - a * b * u)
    blocks = lambda a, u, b: pb.exp(u)[:, :, None] * np.eye(2)
    b, start = np.arange(1.0, 7).reshape(3, 2), np.zeros((3, 2))
    given, exact = (pb.value_and_grad(laplace(f, start, curvature=c)) for c in (blocks, None))
    assert_allclose(given(2.0, b), exact(2.0, b))
    with pytest.raises(pb.ShapeError, match=r"6 effects.*\(2, 2\)"):
        laplace(f, start, curvature=lambda a, u, b: np.eye(2))(2.0, b)


@pytest.mark.parametrize("form", [lambda a: a, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "flaw"),
    [
        (-np.eye(2), "positive definite"),
        (np.diag([1, np.nan]), "NaN"),
        (np.array([[2.0, 1], [0, 2]]), "not symmetric"),
        (1 + 1e-12 * np.eye(2), "nearly singular"),
    ],
)
def test_a_bad_curvature_is_named(form, matrix, flaw):
    marginal = laplace(lambda _, u: u @ u, np.zeros(2), curvature=lambda _, u: form(matrix))
    for method in (marginal, marginal.std):
        with pytest.raises(pb.linalg.LinAlgError, match=f"laplace: `curvature`.*{flaw}"):
            method(None)


def to_second_order(f):
    return pb.jit(lambda x: pb.stack([f(x), pb.grad(f)(x), pb.grad(pb.grad(f))(x)]))


def test_a_stiff_walk_is_right_or_raises():
    y = np.arange(200) / 20 + np.random.default_rng(7).normal(size=200)
    differences = np.diff(np.eye(200), 2, axis=0)
    modes, roots, _ = np.linalg.svd(differences, full_matrices=False)
    closed = lambda sd: -pb.sum(norm.logpdf(modes.T @ differences @ y, 0, pb.hypot(sd, roots)))
    joint = lambda sd, u: -pb.sum(norm.logpdf(pb.diff(u, n=2), 0, sd)) - pb.sum(norm.logpdf(y, u))
    marginal = laplace(joint, np.zeros(200))
    found, exact = to_second_order(marginal), to_second_order(closed)
    for sd, rtol in [(1e-2, 1e-8), (1e-3, 1e-6), (1e-4, 1e-4)]:
        assert_allclose(found(sd), exact(sd), rtol=rtol)
    for method in (found, marginal.std):
        for sd in (1e-5, 1e-6, 1e-8):
            with pytest.raises(pb.RootError, match=r"rounding.*lower bound.*sd \* u"):
                method(sd)


@pytest.mark.parametrize("n", [3, 1000])
def test_the_slope_stays_small_as_a_centred_variance_vanishes(n):
    y, sds = np.random.default_rng(0).normal(5, 1, n), np.geomspace(1e-80, 1, 161)
    joint = lambda sd, u: -pb.sum(norm.logpdf(y, u)) - pb.sum(norm.logpdf(u, 5.1, sd))
    closed = lambda sd: -pb.sum(norm.logpdf(y, 5.1, pb.hypot(sd, 1)))
    forward = lambda f: lambda sd: pb.jvp(f, (sd,), (1.0,))
    for mode in (pb.value_and_grad, forward):
        found, exact = (pb.vmap(mode(f))(sds) for f in (laplace(joint, np.zeros(n)), closed))
        assert_allclose(found[0], exact[0], rtol=1e-12)
        assert_allclose(found[1], exact[1], atol=1e-7 * n)


def test_effects_that_vary_by_their_own_rounding_are_refused():
    joint = lambda sd, u: pb.sum(((u - 1e6) - 0.1) ** 2) / (2 * sd**2)
    marginal = laplace(joint, np.zeros(2))
    assert_allclose(marginal(1e-3), -np.log(2e-6 * np.pi))
    with pytest.raises(pb.RootError, match="rounding"):
        marginal(1e-10)


def test_a_singular_covariance_needs_its_factor():
    x, y = np.c_[np.ones(5), np.arange(5)], np.random.default_rng(0).normal(size=(9, 5))
    factor = lambda last: pb.asarray([[2.0, 0], [1, last]])
    misfit, mvn = lambda u: -pb.sum(norm.logpdf(y, u @ x.T)), pb.stats.multivariate_normal.logpdf
    centred = lambda a, u: misfit(u) - pb.sum(mvn(u, cov=factor(a) @ factor(a).T))
    standard = lambda a, u: misfit(u @ factor(a).T) - pb.sum(norm.logpdf(u))
    exact = lambda a: -pb.sum(mvn(y, cov=x @ factor(a) @ factor(a).T @ x.T + np.eye(5)))
    centred, standard = (pb.jit(laplace(f, np.zeros((9, 2)))) for f in (centred, standard))
    assert_allclose([centred(1e-3), standard(0.0)], [exact(1e-3), exact(0.0)], rtol=1e-10)
    for last in (1e-6, 0.0):
        with pytest.raises(pb.RootError, match=r"u @ factor\.T"):
            centred(last)


def test_kinks_that_cancel_at_the_mode():
    softplus = lambda x: pb.maximum(x, 0) + pb.log1p(pb.exp(-abs(x)))
    marginal = laplace(lambda a, u: a * (2 * softplus(u) - u), 0.0)
    assert_allclose(marginal(3.0), 6 * np.log(2) + np.log(1.5 / (2 * np.pi)) / 2)


def test_a_solve_with_a_dose_and_an_infusion():
    ts, seen = np.array([0.5, 1.5, 3]), np.array([[1.2, 2.1, 0.8], [0.9, 1.1, 0.2]])
    dose = pb.ode.Event.at(np.array([1.0]), lambda t, y, _, i: y + 1)

    def solved(k):
        f = lambda t, y, _: pb.where(t < 2, 0.5, 0) - k * y
        return pb.ode.solve(f, 1.0, np.r_[0, ts], events=[dose], rtol=1e-9).ys[1:]

    def closed(k):
        infused = (pb.exp(-k * np.maximum(ts - 2, 0)) - pb.exp(-k * ts)) / (2 * k)
        return pb.exp(-k * ts) + (ts > 1) * pb.exp(-k * (ts - 1)) + infused

    def derivatives(level):
        misfit = lambda p, u: pb.sum((pb.vmap(level)(pb.exp(p + u)) - seen) ** 2) * 20
        gradient = pb.value_and_grad(laplace(lambda p, u: misfit(p, u) + u @ u, np.zeros(2)))
        return pb.jvp(gradient, (0.3,), (1.0,))

    assert_allclose(derivatives(solved), derivatives(closed), rtol=1e-6)


def test_a_subject_whose_solve_blows_up_does_not_spoil_the_others():
    seen = np.r_[np.linspace(0.5, 2, 30), 400]
    level = lambda u: pb.ode.solve(lambda t, y, _: u * y * y, 1.0, [0, 1.0], rtol=1e-9).y_end
    marginal = laplace(lambda _, u: pb.sum((pb.vmap(level)(u) - seen) ** 2), np.zeros(31))
    assert_allclose(marginal.modes(None), 1 - 1 / seen, atol=1e-7)


def test_as_a_log_density():
    y = np.random.default_rng(1).normal(3, 2**0.5, 50)
    marginal = laplace(lambda m, u: pb.sum((y - u) ** 2 + (u - m) ** 2) / 2, np.zeros(50))
    draws = pb.infer.sample(lambda m: -marginal(m), 0.0, tune=300, draws=500, seed=0).draws
    assert_allclose([np.mean(draws), np.std(draws)], [y.mean(), 0.2], atol=0.03)


def test_effects_with_no_minimum():
    marginal = laplace(lambda a, u: pb.sum(pb.exp(u) - a * u), np.zeros(3))
    with pytest.raises(pb.RootError, match=r"laplace: .*without bound.*effect 2"):
        marginal(np.array([1, 2, -3.0]))
    with pytest.raises(TypeError, match="real"):
        laplace(lambda a, u: abs(u) ** 2, 1j)(0.0)


@pytest.mark.parametrize(
    "terms",
    [
        lambda a, b, c: pb.cosh(a[ROWS] - b[COLUMNS]),
        lambda a, b, c: pb.cosh(pb.exp(a)[ROWS] * pb.sin(b)[COLUMNS] + c),
        lambda a, b, c: pb.cosh(DESIGN @ pb.concat([a, b]) + c * COUNTS),
        lambda a, b, c: pb.cosh(a[ROWS] - pb.stop_gradient(b)[COLUMNS]) * b[COLUMNS],
    ],
)
def test_the_sparse_hessian_of_crossed_terms(terms):
    f = lambda x: pb.sum(terms(x[:70], x[70:120], x[120]))
    x = np.random.default_rng(1).normal(size=121) / 5
    assert_allclose(pb.sparse.hessian(f)(x).todense(), pb.hessian(f)(x), atol=1e-11, rtol=1e-12)
