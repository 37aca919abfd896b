"""A derivative that rises far and falls back does not keep the errors of its peak."""

import numpy as np
import pytest

import pullback as pb
from pullback.ode import Event, Status, solve

both_kinds = pytest.mark.parametrize("method", ["dopri5", "rodas5p"])


def relaxed(mu, span, **options):
    f = lambda t, y, _: [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]
    return solve(f, [2.0, 0.0], [0.0, span], method="rodas5p", **options)


@pytest.mark.parametrize("mode", [pb.grad, pb.jacfwd])
@pytest.mark.parametrize("mu", [1e3, 1e4])
def test_a_relaxation_oscillation_has_the_slope_of_its_slow_phase(mu, mode):
    """In that phase t / mu = ln x - x^2 / 2 + a constant, so x depends on t / mu alone."""
    end = lambda mu_: relaxed(mu_, 2 * mu).y_end[0]
    x = float(end(mu))
    # The fast phases add terms of the order of mu^(-4/3).
    assert float(mode(end)(mu)) == pytest.approx(2 / mu * x / (x * x - 1), rel=3e-3)


def test_a_spike_that_leaves_only_rounding_errors_is_refused():
    end = lambda mu, **options: relaxed(mu, 2e6, max_steps=10**6, **options)
    with pytest.raises(pb.ode.SolveError, match="rises and falls back"):
        pb.grad(lambda mu: end(mu).y_end[0])(1e6)
    with_status = lambda solution: (solution.y_end[0], solution.status)
    slope, status = pb.grad(lambda mu: with_status(end(mu, on_failure="status")), has_aux=True)(1e6)
    assert status == Status.ILL_CONDITIONED
    assert np.isnan(slope)


@both_kinds
def test_the_time_of_a_narrow_pulse(method):
    def end(c):
        f = lambda t, y, _: 5 * pb.exp(-((t - c) ** 2) / 2) - 1e-6 * y
        return solve(f, 1.0, [0.0, 1e6], method=method).y_end

    exact = 5e-6 * np.sqrt(2 * np.pi) * np.exp(-1e-6 * (1e6 - 37300))
    assert float(pb.grad(end)(37300.0)) == pytest.approx(exact, rel=1e-3)


@both_kinds
def test_the_curvature_of_the_time_that_a_droplet_lasts(method):
    def lifetime(radius):
        gone = Event(lambda t, y, _: y - 1e-7)
        f = lambda t, y, _: -1e-9 / y
        return solve(f, radius, [0.0, 10.0], events=gone, method=method).t_end

    assert float(pb.hessian(lifetime)(5e-5)) == pytest.approx(1e9, rel=1e-3)


def test_tangents_for_each_use_of_a_rate_are_refused_after_a_long_rest():
    def bound(k, **options):
        f = lambda t, y, k: [k[1] * y[1] - k[0] * y[0], k[0] * y[0] - k[1] * y[1]]
        return solve(f, [2.0, 0.0], [0.0, 1e7], k, method="rodas5p", **options).y_end[1]

    k = np.array([1.137e9, 2.913e9])
    with pytest.raises(pb.ode.SolveError, match="jacfwd"):
        pb.grad(lambda k: bound(k, adjoint="forward"))(k)
    exact = 2 * np.array([k[1], -k[0]]) / k.sum() ** 2
    np.testing.assert_allclose(pb.jacfwd(bound)(k), exact, rtol=1e-6)


@both_kinds
def test_a_fractional_power_of_a_state_that_leaves_zero_late(method):
    f = lambda t, y, _: [pb.where(t > 0.5, 1.0, 0.0), y[0] ** 0.8]
    area = solve(f, [0.0, 0.0], [0.0, 1.0], method=method).y_end[1]
    assert float(area) == pytest.approx(0.5**1.8 / 1.8, rel=1e-5)
