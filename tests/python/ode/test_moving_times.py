"""A higher derivative in a time does not magnify the state's error by the fastest rate."""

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
