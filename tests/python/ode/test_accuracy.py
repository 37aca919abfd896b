"""Measured orders, published end values, and random models against SciPy."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import pullback as pb
from ode_models import METHODS, close, differences, end, shared_file

# The order of the state, and that of the error of dense output within one step.
ORDERS = {"dopri5": (5, 5), "tsit5": (5, 5), "dop853": (8, 8), "rodas5p": (5, 5)}


def orbit(t, y, speed):
    """It turns on the unit circle by speed * sin(t). Other radii would turn at other rates."""
    return speed * pb.cos(t) * (y @ y) * pb.stack([-y[1], y[0]])


def exact_orbit(speed, t):
    return pb.stack([pb.cos(speed * pb.sin(t)), pb.sin(speed * pb.sin(t))])


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_the_state_the_dense_output_and_the_gradient(method):
    @pb.jit
    def errors(step, t, last):
        options = {"method": method, "rtol": 1e9, "atol": 1e9, "first_step": step, "max_step": step}

        def error(speed):
            ts = pb.stack([0.3, t, last])
            ys = pb.ode.solve(orbit, exact_orbit(speed, 0.3), ts, speed, **options).ys
            return ys[1] - exact_orbit(speed, t)

        return [pb.sqrt(pb.sum(e**2)) for e in (error(1.5), pb.jacrev(error)(1.5))]

    step = 0.25 if method == "dop853" else 1 / 64
    at_end = np.log2(np.divide(errors(step, 2.3, 2.3), errors(step / 2, 2.3, 2.3)))
    within = np.log2(np.divide(*(errors(h, 0.3 + 0.4 * h, 0.3 + h) for h in (step, step / 2))))
    assert at_end == pytest.approx(ORDERS[method][0], abs=0.6)
    assert within == pytest.approx(ORDERS[method][1], abs=0.6)


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, "rodas5p") for name in ("rober", "hires", "vdpol")]
    + [("arenstorf", method) for method in METHODS],
)
def test_published_end_values(name, method):
    problem = json.loads(shared_file("data", "ivp_reference.json").read_text())[name]

    def f(t, y, _):
        names = {f"y{i + 1}": y[i] for i in range(len(problem["y0"]))}
        return [eval(equation, names) for equation in problem["equations"]]

    atol = 1e-20 if name == "rober" else 1e-12
    solved = end(f, problem["y0"], problem["t1"], method=method, rtol=1e-11, atol=atol)
    close(solved, problem["y_ref_at_t1"], rtol=1e-6, atol=1e-6 if name == "arenstorf" else 0)


def test_the_gradient_of_the_heart_model_improves_with_the_tolerance(monkeypatch):
    reference = Path(__file__).parents[3] / "bench" / "heart_gradient.txt"
    monkeypatch.syspath_prepend(reference.parent)
    import models

    heart = models.HEART

    @pb.jit
    def gradient(p, rtol):
        f = lambda t, y, p: heart.slopes(pb, t, y, p)
        solved = lambda p: pb.ode.solve(f, heart.y0, heart.ts, p, rtol=rtol, atol=rtol / 1000)
        return p * pb.grad(lambda p: heart.loss(pb, solved(p).ys))(p)

    truth = np.loadtxt(reference) * heart.parameters
    errors = [
        np.linalg.norm(np.asarray(gradient(heart.parameters, rtol)) - truth) / np.linalg.norm(truth)
        for rtol in (1e-4, 1e-6, 1e-8)
    ]
    assert errors[1] < 1e-4
    assert errors[2] < errors[1] / 10 < errors[0] / 100


class RandomModel:
    """A forced oscillator with jumps and kinks in time and in its position, which cannot slide."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.p = rng.uniform([0.5, -0.3, 0.6, 0.2, -0.4, 0.5], [3.5, 0.3, 1.5, 0.8, 0.4, 1.5])
        self.weights = rng.uniform(-1, 1, 5)

    def guards(self, t, y, p, xp):
        wave = xp.sin(2 * np.pi * t / p[2])
        return [t - p[0], y[0] - p[1], wave - p[3], y[0] + 0.1 * t - p[4]]

    def slope(self, t, y, p, on):
        w = self.weights
        push = w[0] * on[0] + w[1] * on[1] * (1 + y[1] ** 2 / 4) + w[2] * on[2] * y[0]
        return [y[1], 0.4 * push + w[3] * on[3] * (y[0] + 0.1 * t - p[4]) - 4 * y[0] + w[4] / 4]

    def solved(self, p, **options):
        f = lambda t, y, p: self.slope(t, y, p, [g > 0 for g in self.guards(t, y, p, pb)])
        return end(f, [p[5], 0.0], 4.0, p, **options)

    def reference(self, p):
        """SciPy, started again at each crossing."""
        t, y = 0.0, np.array([p[5], 0.0])
        on = [g > 0 for g in self.guards(t, y, p, np)]
        while True:
            events = [lambda t, y, i=i: self.guards(t, y, p, np)[i] for i in range(4)]
            for event, side in zip(events, on, strict=True):
                event.terminal, event.direction = True, -1 if side else 1
            f = lambda t, y, on=on: self.slope(t, y, p, on)
            piece = solve_ivp(f, (t, 4), y, "DOP853", events=events, rtol=1e-12, max_step=0.1)
            t, y = piece.t[-1], piece.y[:, -1]
            if piece.status == 0:
                return y
            on = [side != (len(times) > 0) for side, times in zip(on, piece.t_events, strict=True)]


@pytest.mark.parametrize("seed", range(8))
def test_random_piecewise_models_against_differences(seed):
    model = RandomModel(seed)
    mode = pb.jacrev if seed < 4 else pb.jacfwd
    jacobian = mode(lambda p: model.solved(p, method=METHODS[seed % 4], rtol=1e-8))(model.p)
    close(jacobian, differences(model.reference, model.p, 1e-4), rtol=1e-5, atol=1e-5)
