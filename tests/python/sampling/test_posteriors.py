"""The sampler against posteriors whose moments are known."""

import numpy as np
import pytest
import scipy.stats

import calibration
import pullback as pb

pytestmark = pytest.mark.filterwarnings("error")
stats = pb.stats


def assert_mean(draws, expected):
    """Within five standard errors, which come from the spread of batches of 100 draws."""
    draws = np.asarray(draws, dtype=np.float64)
    batches = draws.reshape(-1, 100, *draws.shape[2:]).mean(axis=1)
    error = batches.std(axis=0) / np.sqrt(len(batches) - 1)
    assert np.all(abs(batches.mean(axis=0) - expected) <= 5 * error + 1e-12 * np.abs(expected))


def assert_standard(z):
    assert_mean(z, 0)
    assert_mean(np.square(z), 1)


def test_the_units_of_the_parameters_do_not_matter():
    units = 10.0 ** np.array([-30, -12, -5, 0, 5, 12, 30])
    samples = pb.infer.sample(lambda x: -pb.sum((x / units - 3) ** 2) / 2, np.zeros(7), seed=0)
    assert_standard(samples.draws / units - 3)
    assert np.mean(samples.stats["n_steps"]) < 10


def test_a_regression_on_unix_time():
    minutes = np.arange(100.0)
    y = 3 + 0.01 * minutes + np.random.default_rng(0).normal(size=100)
    line, covariance = np.polyfit(60 * minutes, y, 1, cov="unscaled")
    log_density = lambda p, t: pb.sum(stats.norm.logpdf(y, p["offset"] + p["slope"] * t))
    start = {"offset": 0, "slope": 0}
    samples = pb.infer.sample(log_density, start, args=(1.7e9 + 60 * minutes,), seed=0)
    assert_standard((samples.draws["slope"] - line[0]) / covariance[0, 0] ** 0.5)


def test_a_start_a_hundred_million_deviations_away():
    y = 1e6 + 0.01 * np.random.default_rng(0).normal(size=30)
    log_density = lambda p: pb.sum(stats.norm.logpdf(y, *p)) - pb.log(p[1])
    mean, scale = pb.infer.sample(log_density, (0.0, 1.0), bounds=((None, 0), None), seed=0).draws
    assert_mean(mean - y.mean(), 0)
    assert_mean(scale**2, y.var() * 30 / 27)


@pytest.mark.parametrize("seed", range(3))
def test_a_start_where_the_log_density_is_minus_1e35(seed):
    counts, age = np.array([2.0, 0, 1, 4]), 80
    log_density = lambda slope: pb.sum(stats.poisson.logpmf(counts, log_mu=slope * age))
    assert_mean(pb.exp(age * pb.infer.sample(log_density, 1.0, seed=seed).draws), counts.mean())


@pytest.mark.parametrize("seed", range(3))
def test_a_covariance_that_starts_in_the_wrong_units(seed):
    y = np.random.default_rng(0).multivariate_normal(np.zeros(3), (1 + np.eye(3)) / 2, 50)
    y *= [0.01, 10, 3e4]

    def log_density(matrix):  # An inverse Wishart of 50 degrees of freedom.
        prior = -2 * pb.linalg.slogdet(matrix)[1]
        return prior + pb.sum(stats.multivariate_normal.logpdf(y, cov=matrix))

    draws = pb.infer.sample(log_density, np.eye(3), bounds="covariance", seed=seed).draws
    assert_mean(draws, y.T @ y / 46)


def test_correlations_are_undone_unless_the_metric_is_diagonal():
    factor = np.linalg.cholesky(0.99 ** abs(np.subtract.outer(np.arange(12), np.arange(12))))
    whiten = np.linalg.inv(factor).T
    steps = {}
    for metric in ("auto", "diagonal"):
        log_density = lambda x: -pb.sum((x @ whiten) ** 2) / 2
        samples = pb.infer.sample(log_density, np.zeros(12), seed=0, metric=metric, draws=2000)
        assert_standard(samples.draws @ whiten)
        steps[metric] = np.mean(samples.stats["n_steps"])
    assert steps["auto"] < 8 < 30 < steps["diagonal"]


def test_one_correlation_is_found_among_more_parameters_than_draws():
    log_density = lambda x: -pb.sum(x**2) / 2 - 2 * pb.sum(x) ** 2
    samples = pb.infer.sample(log_density, np.zeros(400), seed=0, chains=2)
    assert_standard(pb.sum(samples.draws, axis=-1) / (400 / 1601) ** 0.5)
    assert np.mean(samples.stats["n_steps"]) < 40  # A diagonal metric takes over 200.


@pytest.mark.parametrize(
    ("name", "shapes", "bounds"),
    [
        ("gamma", (1.5,), (0, None)),
        ("beta", (0.6, 2.5), (0, 1)),
        ("t", (5,), None),
        ("laplace", (), None),
    ],
)
def test_the_whole_distribution(name, shapes, bounds):
    log_density = lambda x: getattr(stats, name).logpdf(x, *shapes)
    draws = np.asarray(pb.infer.sample(log_density, 0.5, bounds=bounds, draws=5000, seed=0).draws)
    # Further out, a tail is visited in too few batches for their spread to give its error.
    shares = np.array([0.03, 0.1, 0.5, 0.9, 0.97])
    assert_mean(draws[..., None] < getattr(scipy.stats, name).ppf(shares, *shapes), shares)


def test_each_kind_of_limit_in_one_array():
    lower, upper = [0, None, None, -1e300, 2, -1], [None, None, -1, 1e300, 2, 3]
    start = np.array([0, 0, -1, 0, 2, 3.0])  # On the bounds, as a fit may end.
    samples = pb.infer.sample(lambda x: -pb.sum(x**2) / 2, start, bounds=(lower, upper), seed=0)
    mean = scipy.stats.truncnorm.mean
    assert_mean(samples.draws, [mean(0, np.inf), 0, mean(-np.inf, -1), 0, 2, mean(-1, 3)])
    assert samples.rhat[4] == 1


def test_a_density_that_is_flat_between_bounds():
    draws = pb.infer.sample(lambda x: 0.0, 1.0, bounds=(-1, 5), seed=0).draws
    assert_standard((draws - 2) / 3**0.5)


def test_a_batch_of_simplices():
    alpha = np.array([[4.0, 2, 9], [1, 1, 3]])
    start = np.array([[0.2, 0.3, 0.5], [1, 0, 0]])
    log_density = lambda w: pb.sum((alpha - 1) * pb.log(w))
    draws = pb.infer.sample(log_density, start, bounds="simplex", seed=0).draws
    assert_mean(draws, alpha / alpha.sum(axis=1, keepdims=True))
    assert np.allclose(pb.sum(draws, axis=-1), 1, rtol=1e-14)


def test_order_statistics():
    draws = pb.infer.sample(
        lambda x: -pb.sum(x**2) / 2, np.zeros(3), bounds="ordered", seed=0
    ).draws
    assert_mean(draws, np.array([-1.5, 0, 1.5]) / np.pi**0.5)


def test_a_wishart_matrix_in_mixed_units():
    units = np.array([1e-6, 1, 1e4])
    scale = np.array([[1, 0.5, -0.3], [0.5, 2, 0.2], [-0.3, 0.2, 1]])

    def log_density(matrix):  # Of 7 degrees of freedom.
        matrix = matrix / np.outer(units, units)
        return 1.5 * pb.linalg.slogdet(matrix)[1] - pb.sum(np.linalg.inv(scale) * matrix) / 2

    draws = pb.infer.sample(log_density, np.diag(units**2), bounds="covariance", seed=0).draws
    assert_mean(draws / np.outer(units, units), 7 * scale)
    assert np.array_equal(draws, draws.mT)


def test_correlations_from_lkj():
    # Each is a symmetric beta on (-1, 1), of variance 1 / (2 concentration + n - 1).
    log_density = lambda factor: stats.lkj_cholesky.logpdf(factor, 2.0)
    factor = pb.infer.sample(log_density, np.eye(4), bounds="correlation_cholesky", seed=0).draws
    assert_mean((factor @ factor.mT) ** 2, 1 / 7 + 6 / 7 * np.eye(4))


@pytest.mark.parametrize(
    ("form", "only"),
    [("simplex", [1.0]), ("correlation_cholesky", [[1.0]]), (None, np.zeros((0, 2)))],
)
def test_a_parameter_with_nothing_to_move(form, only):
    start = {"x": 0.0, "y": np.array(only)}
    samples = pb.infer.sample(lambda p: -(p["x"] ** 2), start, bounds={"y": form}, seed=0)
    assert np.array_equal(samples.draws["y"], np.broadcast_to(only, (4, 1000, *np.shape(only))))


def test_float32_stays_float32():
    draws = pb.infer.sample(lambda x: -pb.sum(x**2) / 2, np.zeros(3, np.float32), seed=0).draws
    assert draws.dtype == np.float32
    assert_standard(draws)


def test_a_density_written_for_scipy():
    def log_density(x):
        if x < -40:
            return -np.inf
        return scipy.stats.norm.logpdf(x, 1, 2)

    assert_standard((pb.infer.sample(log_density, 0.0, seed=0).draws - 1) / 2)


def test_ranks_are_uniform():
    tests, _ = calibration.p_values(calibration.counts, 100)
    assert tests.min() > 0.001
