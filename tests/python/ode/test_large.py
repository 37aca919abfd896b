"""Right-hand sides that do not fit in lanes, or that hold other solves."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import expm

import pullback as pb
from ode_models import close, differences, end


def test_a_neural_network():
    rng = np.random.default_rng(0)
    weights = [rng.standard_normal(shape) / 4 for shape in [(4, 48), (48, 4)]]
    directions = [rng.standard_normal(w.shape) for w in weights]
    y0 = rng.standard_normal((32, 4))
    f = lambda t, y, w: pb.tanh(y @ w[0]) @ w[1]
    loss = pb.jit(lambda w, rtol: pb.mean(end(f, y0, 1.0, w, rtol=rtol, atol=rtol / 1e3) ** 2))
    moved = lambda s: loss([w + s[0] * d for w, d in zip(weights, directions, strict=True)], 1e-11)
    gradient = pb.grad(loss)(weights, 1e-6)
    slope = sum(np.vdot(np.asarray(g), d) for g, d in zip(gradient, directions, strict=True))
    close(slope, differences(moved, [0.0]))


def diffuse(t, u, k):
    padded = pb.concat([0.0, u, 0.0])
    return k * (padded[2:] - 2 * u + padded[:-2])


@pytest.mark.parametrize(("method", "k"), [("dopri5", 3.0), ("rodas5p", 3e6)])
def test_a_diffusion_grid_of_ten_thousand_states(method, k):
    waves = 1 if method == "rodas5p" else 900
    shape = np.sin(waves * np.pi * np.arange(1, 10_001) / 10_001)
    rate = 4 * np.sin(waves * np.pi / 20_002) ** 2
    amplitude = lambda k: end(diffuse, shape, 1.0, k, method=method) @ shape / (shape @ shape)
    close(pb.value_and_grad(amplitude)(k), np.exp(-rate * k) * np.array([1, -rate]), atol=0)


@pytest.mark.parametrize("reach", [3, 59])
def test_a_stiff_system_with_a_wider_band_or_none(reach):
    rng = np.random.default_rng(reach)
    coupling = np.triu(np.tril(rng.uniform(0, 1, (60, 60)), reach), -reach) * np.logspace(0, 4, 60)
    a = coupling - np.diag(coupling.sum(axis=0))
    y0 = rng.uniform(0, 1, 60)
    first = lambda s: end(lambda t, y, s: s * (a @ y), y0, 0.1, s, method="rodas5p")[0]
    y = expm(0.1 * a) @ y0
    close(pb.value_and_grad(first)(1.0), [y[0], 0.1 * (a @ y)[0]])


def test_a_stiff_system_whose_states_are_coupled_from_end_to_end():
    """Each state and its mirror image relax to their mean at the rate 2 k."""
    y0 = np.arange(3e4)
    first = lambda k: end(lambda t, y, k: k * (y[::-1] - y), y0, 1.0, k, method="rodas5p")[0]
    close(pb.value_and_grad(first)(1.0), y0[-1] * np.array([-np.expm1(-2) / 2, np.exp(-2)]))


def test_a_stiff_system_whose_jacobian_is_too_full_is_refused():
    with pytest.raises(ValueError, match="entries"):
        end(lambda t, y, _: pb.mean(y) - y, np.arange(3e4), 1.0, method="rodas5p")


@pytest.mark.parametrize("size", [2, 40])
def test_a_linear_solve_inside(size):
    mass = np.eye(size) + 0.5 / size
    f = lambda t, y, m: -pb.linalg.solve(m * mass, y)
    solved = lambda m: end(f, np.ones(size), 1.0, m)[0]
    exact = lambda m: pb.exp(-1 / (1.5 * m))
    masses = np.array([1.0, 2.0, 3.0])
    close(pb.vmap(pb.value_and_grad(solved))(masses), pb.vmap(pb.value_and_grad(exact))(masses))


def test_a_root_inside():
    f = lambda t, y, k: -pb.root(lambda x, _: x**3 - k * y**3, 1.0)
    exact = lambda k: pb.exp(-(k ** (1 / 3)))
    close(pb.value_and_grad(lambda k: end(f, 1.0, 1.0, k))(2.0), pb.value_and_grad(exact)(2.0))


def test_the_smith_heart_with_shut_valves_and_a_septum_in_balance():
    """Smith, Chase, Nokes, Shaw and Wake (2004). The reference is from SciPy."""
    resistances = np.array([0.0158, 0.018, 0.0237, 0.0055])
    inertias = np.array([7.6968e-5, 1.2189e-4, 8.0093e-5, 1.4868e-4])
    volumes = np.array([94.6812, 133.3381, 329.7803, 90.7302, 43.0123, 808.4579])

    def f(t, y, scale):
        (left, aorta, cava, right, artery, vein), flows = y
        active = pb.exp(-80 * (t % 0.75 - 0.375) ** 2)

        def wall(volume, elastance, stiffness, curve):
            return active * elastance * volume + (1 - active) * stiffness * pb.expm1(curve * volume)

        left_wall = lambda shift: wall(left - shift, 2.8798 * scale[0], 0.1203, 0.033)
        right_wall = lambda shift: wall(right + shift, 0.585, 0.2157, 0.023)
        balance = lambda s, _: wall(s - 2, 48.754, 1.1101, 0.435) - left_wall(s) + right_wall(s)
        shift = pb.root(balance, 2.0, bracket=(-60.0, 60.0))
        sac = 0.5003 * pb.expm1(0.03 * (left + right - 200)) - 4
        p_left, p_right = left_wall(shift) + sac, right_wall(shift) + sac
        p_aorta, p_cava = 0.6913 * aorta, 0.0059 * cava
        p_artery, p_vein = 0.369 * artery - 4, 0.0073 * vein - 4
        drops = pb.stack([p_vein - p_left, p_left - p_aorta, p_cava - p_right, p_right - p_artery])
        q = pb.maximum(flows, 0.0)
        body, lungs = (p_aorta - p_cava) / (1.0889 * scale[1]), (p_artery - p_vein) / 0.1552
        inflows = pb.stack([q[0], q[1], body, q[2], q[3], lungs])
        shut = (drops < 0) & (flows < 0)
        return inflows - pb.roll(inflows, -1), pb.where(
            shut, 0.0, (drops - resistances * flows) / inertias
        )

    y0 = (volumes, np.array([245.5813, 0, 190.0661, 0]))
    pressure = lambda scale: 0.6913 * end(f, y0, 3.0, scale)[0][1]
    close(pb.value_and_grad(pressure)(np.ones(2)), [92.024145, 22.3031, 66.5297])


def test_a_solve_inside():
    f = lambda t, y, k: end(lambda s, z, k: -k * z, 1.0, t, k, rtol=1e-9)
    exact = lambda k: (1 - pb.exp(-k)) / k
    close(pb.value_and_grad(lambda k: end(f, 0.0, 1.0, k))(2.0), pb.value_and_grad(exact)(2.0))


LONG_SOLVE = """
import numpy as np, pullback as pb
f = lambda t, y, w: [w * y[1], -w * y[0]]
first = lambda w: pb.ode.solve(
    f, [np.ones(50), np.zeros(50)], [0, 10.], w, max_step=1e-4, max_steps=10**12).y_end[0][0]
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
first(1.)
before = peak()
print(float(pb.grad(first)(1.)), (peak() - before) / 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_a_long_solve_keeps_within_its_memory_budget():
    """Its stages would fill 560 MB."""
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", LONG_SOLVE], env=os.environ | path)
    gradient, megabytes = map(float, output.split())
    close(gradient, -10 * np.sin(10), rtol=1e-9)
    assert megabytes < 120
