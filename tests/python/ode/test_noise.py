"""What a rejected step sees far from the solution is not taken for rounding noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import pullback as pb
from pullback.ode import solve

every_method = pytest.mark.parametrize("method", ["dopri5", "tsit5", "dop853", "rodas5p"])

# The amplitude, the diode's saturation current, the capacitance and the thermal voltage.
RECTIFIERS = [
    [11.850474989007788, 6.974602370544262e-10, 5.659822749162644e-05, 0.05198703515868269],
    [12.0, 1e-12, 1e-4, 0.026],
    [3.0, 1e-12, 1e-3, 0.026],
]


def rectifier(t, v, p):
    return (p[1] * np.expm1((p[0] * np.sin(314 * t) - v) / p[3]) - v / 1e3) / p[2]


@every_method
@pytest.mark.parametrize("circuit", RECTIFIERS)
def test_a_diode_whose_current_is_huge_beside_the_solution(circuit, method):
    ts = np.linspace(0, 0.1, 501)
    tight = {"rtol": 1e-10, "atol": 1e-13, "max_step": 5e-5}
    exact = solve_ivp(rectifier, [0, 0.1], [0.0], "LSODA", ts, args=[circuit], **tight).y[0]
    assert_allclose(solve(rectifier, 0.0, ts, circuit, method=method).ys, exact, atol=1e-3)
    end = lambda p: solve(rectifier, 0.0, [0, 0.1], p, method=method).y_end
    assert_allclose(end(np.array(circuit)), exact[-1], rtol=1e-4)
    assert_allclose(pb.value_and_grad(end)(np.array(circuit))[0], exact[-1], rtol=1e-4)


@every_method
@pytest.mark.parametrize(("rest", "frequency"), [(1e5, 1e4), (1e7, 1e2)])
def test_a_fast_wave_after_a_long_rest(rest, frequency, method):
    f = lambda t, y, _: pb.where(t > rest, pb.sin(frequency * (t - rest)), 0.0)
    area = solve(f, 0.0, [0, rest + 203 / frequency], method=method).y_end
    assert_allclose(area, (1 - np.cos(203)) / frequency, rtol=1e-4)
