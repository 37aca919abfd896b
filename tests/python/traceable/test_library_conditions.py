"""A function for a library, in which a traced value appears only in a condition."""

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize

import pullback as pb


def by_solve_ivp(stop):
    def infusion(t, y):
        return [1 - y[0]] if t < stop else [-y[0]]

    return scipy.integrate.solve_ivp(infusion, (0, 1), [0.0]).y[0, -1]


def by_odeint(stop):
    return scipy.integrate.odeint(lambda y, t: (t < stop) - y, 0.0, [0.0, 1.0])[-1, 0]


def by_quad(stop):
    return scipy.integrate.quad(lambda t: np.exp(t - 1) if t < stop else 0.0, 0, 1)[0]


@pytest.mark.parametrize("level", [by_solve_ivp, by_odeint, by_quad])
def test_the_result_moves_with_the_condition(level):
    slope = pb.grad(pb.traceable(level))
    assert [float(slope(0.5)), float(pb.jit(slope)(0.5))] == pytest.approx([np.exp(-0.5)] * 2, 1e-5)


def test_a_library_without_a_counterpart_refuses():
    def edge(place):
        return scipy.optimize.fminbound(lambda x: -x if x < place else 1.0, 0, 1)

    with pytest.raises(pb.TraceError):
        pb.grad(pb.traceable(edge))(0.5)
