"""A derivative in a time does not magnify the state's error by the fastest rate."""

import numpy as np
import pytest

import pullback as pb
from pullback.ode import Event, SolveError, solve

stiff_solves = pytest.mark.parametrize(
    ("method", "rate"), [("dopri5", 1e3), ("rodas5p", 1e2), ("rodas5p", 1e4)]
)


def cosine(rate, ts, **options):
    """The solution is cos t at any rate."""
    return solve(lambda t, y, _: -rate * (y - pb.cos(t)) - pb.sin(t), 1.0, ts, **options)


@stiff_solves
def test_the_curvature_at_the_end(method, rate):
    at = lambda t: cosine(rate, [0.0, t], method=method).y_end
    assert float(pb.hessian(at)(2.0)) == pytest.approx(-np.cos(2), rel=1e-3)


@stiff_solves
def test_the_curvature_at_an_inner_output(method, rate):
    at = lambda t: cosine(rate, [0.0, t, 3.0], method=method).ys[1]
    assert float(pb.hessian(at)(2.0)) == pytest.approx(-np.cos(2), rel=1e-3)


@stiff_solves
def test_the_curvature_of_the_time_of_an_event(method, rate):
    def arccos(level):
        reached = Event(lambda t, y, _: y - level)
        return cosine(rate, [0.0, 3.0], events=reached, method=method).t_end

    assert float(pb.hessian(arccos)(0.5)) == pytest.approx(-0.5 / 0.75**1.5, rel=1e-3)


def test_a_curvature_that_rounding_would_swamp_is_refused():
    solved = lambda t, **options: cosine(1e9, [0.0, t], method="rodas5p", **options)
    assert float(pb.grad(lambda t: solved(t).y_end)(2.0)) == pytest.approx(-np.sin(2), rel=1e-3)
    with pytest.raises(SolveError, match="too stiff for a derivative of order 2"):
        pb.hessian(lambda t: solved(t).y_end)(2.0)
    assert np.isnan(pb.hessian(lambda t: solved(t, on_failure="status").y_end)(2.0))


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
@pytest.mark.parametrize("rate", [1e3, 1e4])
def test_the_curvature_at_the_end_when_the_start_is_differentiated_too(rate, method):
    f = lambda t, y, _: -rate * (y - pb.sin(t))
    at = lambda t: solve(f, 0.0, pb.stack([0 * t, t]), method=method).y_end
    exact = -rate * (rate * np.sin(1) - np.cos(1)) / (rate**2 + 1)
    assert float(pb.hessian(at)(1.0)) == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("method", ["dopri5", "auto"])
@pytest.mark.parametrize("rate", [1e3, 5e4])
def test_the_slope_of_a_short_lived_metabolite(rate, method):
    f = lambda t, y, _: [-0.2 * y[0], 0.2 * y[0] - rate * y[1]]
    at = lambda t: solve(f, [1.0, 0.0], [0.0, t], method=method).y_end[1]
    assert float(pb.grad(at)(3.0)) == pytest.approx(-0.04 / (rate - 0.2) * np.exp(-0.6), rel=2e-4)


@pytest.mark.parametrize("method", ["dopri5", "auto"])
@pytest.mark.parametrize("rate", [1e3, 5e4])
def test_the_slope_in_the_time_of_a_hold(rate, method):
    def held(time):
        f = lambda t, y, _: pb.where(t < time, -rate * (y - pb.cos(t)) - pb.sin(t), 0.0)
        return solve(f, 1.0, [0.0, 2.0], method=method).y_end

    assert float(pb.grad(held)(1.0)) == pytest.approx(-np.sin(1), rel=2e-4)
