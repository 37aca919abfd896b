"""Roots inside right-hand sides, and solves inside roots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


def final_state(f, y0, end, args=None, **options):
    return pb.ode.solve(f, y0, [0.0, end], args, **options).ys[-1]


def draining(t, y, k, bracket=None):
    """y' = -k sqrt(y), so sqrt(y) falls linearly."""
    return -k * pb.root(lambda q, _: q * q - y, 1.0, bracket=bracket)


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
@pytest.mark.parametrize("bracket", [None, (0, 9)])
def test_a_root_in_a_right_hand_side(method, bracket):
    f = lambda t, y, k: draining(t, y, k, bracket)
    level = lambda k: final_state(f, 4.0, 2.0, k, method=method)
    assert_allclose([*pb.value_and_grad(level)(0.5), pb.hessian(level)(0.5)], [2.25, -3, 2], 1e-4)
    assert_allclose(pb.vmap(level)(np.linspace(0, 1, 11)), np.linspace(2, 1, 11) ** 2, 1e-5)
    assert pb.ode.solve(f, 4.0, [0.0, 2.0], 0.5, method=method).stats.switches == 0


def test_a_failure_rejects_the_step():
    solution = pb.ode.solve(draining, 4.0, [0.0, 3.9], 1.0, first_step=3.9)
    assert solution.stats.rejected > 0
    assert_allclose(solution.ys[-1], 0.05**2, rtol=1e-3)
    with pytest.raises(pb.ode.SolveError):
        final_state(draining, -1.0, 1.0, 1.0)


def heartbeat(volumes, contractility):
    """One beat of a ventricle that pumps through sharp valves into an artery and a vein."""

    def flows(t, v, _):
        ventricle = (0.1 + contractility * pb.sin(np.pi * t) ** 8) * v[0]
        artery, vein = 0.7 * v[1], 0.02 * v[2]
        filling = pb.maximum(vein - ventricle, 0) / 0.02
        ejection = pb.maximum(ventricle - artery, 0) / 0.03
        return [filling - ejection, ejection - (artery - vein), artery - vein - filling]

    return final_state(flows, volumes, 1.0)


START = np.array([100.0, 100.0, 500.0])


def test_a_periodic_heart_with_its_blood_volume_left_free_is_refused():
    periodic = lambda c: pb.root(lambda v, c: heartbeat(v, c) - v, START, c)[1]
    with pytest.raises(pb.RootError, match=r"singular.*conserved quantity"):
        pb.grad(periodic)(2.0)


def test_a_periodic_heart_with_its_blood_volume_fixed():
    def equations(v, c):
        return (heartbeat(v, c) - v)[:2], pb.sum(v) - START.sum()

    periodic = lambda c: pb.root(equations, START, c)[1]
    settled = lambda c: pb.fori_loop(0, 40, lambda _, v: heartbeat(v, c), START)[1]
    slope = (settled(2.01) - settled(1.99)) / 0.02
    assert_allclose(pb.value_and_grad(periodic)(2.0), [settled(2.0), slope], rtol=1e-3)


def test_a_limit_cycle_with_its_phase_left_free_is_refused():
    """Here the Jacobian is singular only to the tolerance of the solve."""

    def circle(t, y, _):
        growth = 1 - pb.sum(y * y)
        return [growth * y[0] - y[1], growth * y[1] + y[0]]

    with pytest.raises(pb.RootError, match="singular"):
        pb.root(lambda y, _: final_state(circle, y, 2 * np.pi) - y, [0.6, 0.8])


def test_a_root_among_valves_and_a_periodic_drive():
    """A septum shares the pressure of two chambers. With linear walls it has a closed form."""

    def final_volume(septum, stiffness):
        def f(t, v, _):
            wall = stiffness * (1 + (t % 0.5 < 0.2))
            pressure = wall * (v - septum(wall, v))
            return 1 - pb.maximum(pressure - 1, 0)

        return final_state(f, 0.1, 2.0)

    by_root = lambda wall, v: pb.root(lambda s, _: 3 * s - wall * (v - s), 0.0, bracket=(-9, 9))
    closed = lambda wall, v: wall * v / (3 + wall)
    found, expected = (pb.value_and_grad(final_volume, 1)(each, 2.0) for each in (by_root, closed))
    assert_allclose(found, expected, rtol=1e-6)
