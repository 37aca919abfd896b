"""A run that cannot be trusted says why."""

import numpy as np
import pytest

import pullback as pb

stats = pb.stats


def warned(pattern, log_density, start, **options):
    with pytest.warns(pb.infer.SampleWarning, match=pattern) as caught:
        samples = pb.infer.sample(log_density, start, seed=1, **options)
    assert not samples.ok
    assert caught[0].filename == __file__
    return samples


def test_a_funnel_diverges():
    def log_density(p):
        return stats.norm.logpdf(p[0], 0, 3) + pb.sum(stats.norm.logpdf(p[1:], 0, pb.exp(p[0] / 2)))

    samples = warned("(?s)E-BFMI.*diverged.*standard normal", log_density, np.zeros(10))
    assert samples.divergences == np.sum(samples.stats["diverging"]) > 0


def test_a_start_between_two_modes():
    log_density = lambda p: pb.logaddexp(-((p["x"] - 10) ** 2), -((p["x"] + 10) ** 2))
    warned(r"disagree on params\['x'\]", log_density, {"x": 0.0})


def test_starts_in_two_modes():
    log_density = lambda x: pb.logaddexp(-((x - 10) ** 2), -((x + 10) ** 2))
    samples = warned("several modes", log_density, [10.0, -10.0], chains=2, per_chain=True)
    assert np.allclose(np.mean(samples.draws, axis=1), [10, -10], atol=0.2)


@pytest.mark.parametrize(("draws", "pattern"), [(3, "too few draws"), (40, "effective draws")])
def test_a_short_run(draws, pattern):
    warned(pattern, lambda x: -(x**2), 0.0, draws=draws)


@pytest.mark.filterwarnings("ignore::pullback.infer.SampleWarning")
@pytest.mark.parametrize(("bounds", "chains"), [(None, 1), ((0, None), 4)])
def test_rhat_alone_seldom_gives_a_false_alarm(bounds, chains):
    run = lambda seed: pb.infer.sample(lambda x: -x * x, 1, bounds=bounds, chains=chains, seed=seed)
    messages = [run(seed).message for seed in range(40)]
    assert sum("disagree" in each and "too few" not in each for each in messages) <= 1


def test_trajectories_that_are_cut_short():
    log_density = lambda x: -1e4 * (x[0] - x[1]) ** 2 - x[0] ** 2
    warned("raise `max_depth`", log_density, np.zeros(2), max_depth=2, metric="diagonal")


def test_a_constant_that_swamps_the_density():
    warned("rounding hides", lambda x: 1e18 - x**2, 0.0, max_depth=4)


def failing_callback(x):
    @pb.custom_vjp
    def checked(x):
        return pb.callback(lambda x: np.linalg.cholesky([[x]])[0, 0] ** 2, x, x)

    checked.defvjp(lambda x: (checked(x), None), lambda _, g: (g,))
    return 0 * checked(x)


def blowing_up(x):  # Before t = 1, unless x is positive.
    solution = pb.ode.solve(lambda t, y, _: y * y, 1 - x / 100, [0.0, 1.0], max_steps=500)
    return 1e-30 * pb.tanh(solution.y_end)


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        (lambda x: 0 * pb.linalg.cholesky(x[None, None])[0, 0], "cholesky"),
        (lambda x: pb.where(x > 0, 0, -np.inf), "the log density is -inf"),
        (lambda x: 0 * pb.log(x), "the log density is nan"),
        (failing_callback, "LinAlgError"),
        (blowing_up, "ode.solve"),
    ],
    ids=["factorisation", "no density", "nan", "callback", "solve"],
)
def test_a_failed_point_is_a_divergence(term, cause):
    log_density = lambda x: term(x) - (x - 1) ** 2 / 2
    samples = warned(f"(?s)diverged.*{cause}", log_density, 1.0, tune=100, draws=300, chains=2)
    assert np.min(samples.draws) > -0.01
    assert abs(np.mean(samples.draws) - 1.2876) < 0.25  # That of the truncated normal.


@pytest.mark.parametrize(
    ("log_density", "bounds"),
    [
        (lambda x: 0.0, None),
        (lambda x: x, None),
        (lambda x: pb.log_sigmoid(x), None),
        (lambda x: -pb.log1p(x * x) / 2, None),
        (lambda x: -pb.log(x), (0, None)),
        (lambda x: -pb.log(x), (0, 2)),
    ],
    ids=["flat", "rising", "separated classes", "slow tail", "scale", "pole"],
)
def test_an_improper_posterior_is_refused(log_density, bounds):
    start = {"fine": 0.0, "free": 1.0}
    whole = lambda p: log_density(p["free"]) - p["fine"] ** 2
    with pytest.raises(ValueError, match=r"improper.*params\['free'\].*test_warnings\.py"):
        pb.infer.sample(whole, start, bounds={"free": bounds}, seed=0)


def test_a_low_plateau_that_no_chain_reaches_is_improper():
    warned("is improper", lambda x: pb.logaddexp(-(x**2), -25.0), 0.0)


@pytest.mark.parametrize(
    ("log_density", "bounds"),
    [(lambda p: -((p[0] + p[1]) ** 2), None), (lambda p: -50 * (p[0] * p[1] - 1) ** 2, (0, None))],
    ids=["sum", "product"],
)
def test_a_ridge_that_follows_no_axis(log_density, bounds):
    warned(
        r"params\[0\], params\[1\].*improper", log_density, np.ones(2), bounds=bounds, max_depth=6
    )


@pytest.mark.filterwarnings("ignore::pullback.infer.SampleWarning")
@pytest.mark.parametrize(
    ("log_density", "bounds"),
    [
        (lambda x: stats.t.logpdf(x, 0.5), None),
        (lambda x: stats.norm.logpdf(x, 0, 1e40), None),
        (lambda x: stats.gamma.logpdf(x, 0.05), (0, None)),
        (lambda x: stats.uniform.logpdf(x, -1e6, 2e6), None),
    ],
    ids=["heavy", "wide", "sparse", "walled"],
)
def test_a_proper_posterior_is_not_called_improper(log_density, bounds):
    assert "improper" not in pb.infer.sample(log_density, 1.0, bounds=bounds, seed=0).message


@pytest.mark.parametrize(
    ("log_density", "start", "error", "pattern"),
    [
        (stats.expon.logpdf, -1.0, ValueError, "is -inf at the start"),
        (pb.log, -1.0, ValueError, "is nan at the start"),
        (lambda x: pb.sum(pb.sqrt(x)), np.eye(2)[0], ValueError, r"derivative in params\[1\]"),
        (lambda x: pb.linalg.cholesky(x)[0, 0], -np.eye(2), np.linalg.LinAlgError, "cholesky"),
        (lambda x: x, np.ones(2), pb.ShapeError, "Sum its terms"),
        (lambda x: None, 1.0, TypeError, "returns None"),
        (lambda x: 1j * x, 1.0, TypeError, "a real number"),
        (pb.abs, 1j, TypeError, "is complex"),
        (pb.abs, np.nan, ValueError, "must be finite"),
        (pb.sum, np.zeros(0), ValueError, "nothing that is free"),
    ],
)
def test_a_bad_start(log_density, start, error, pattern):
    with pytest.raises(error, match=rf"(?s){pattern}.*\.py:\d+"):
        pb.infer.sample(log_density, start)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[(key, value) for key in ("chains", "draws", "max_depth") for value in (0, 1.5, 10**30)],
        *[("target_accept", value) for value in (0, 1, np.nan, "high")],
        *[(key, "text") for key in ("args", "bounds", "seed", "progress", "metric", "per_chain")],
        ("tune", -1),
        ("per_chain", True),
    ],
)
def test_a_bad_option(key, value):
    with pytest.raises(pb.Error, match=rf"`{key}`.*test_warnings\.py"):
        pb.infer.sample(lambda x: -(x**2), 0.0, **{key: value})


def test_too_many_draws_for_any_memory():
    with pytest.raises(MemoryError):
        pb.infer.sample(lambda x: -pb.sum(x**2), np.zeros(1000), draws=2**40)


@pytest.mark.parametrize("transform", [pb.jit, pb.grad])
def test_it_does_not_run_under_a_transformation(transform):
    mean = lambda a: pb.mean(pb.infer.sample(lambda x: -((x - a) ** 2), 0.0).draws)
    with pytest.raises(pb.TraceError, match="cannot run under"):
        transform(mean)(1.0)
