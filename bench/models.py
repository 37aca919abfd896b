"""The workloads' inputs and maths, written once against an array namespace `xp`."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
# One timed call. It returns a gradient or a loss, which the tools must agree on.
Call = Callable[[], Any]

RTOL, ATOL = 1e-6, 1e-9


@dataclass(frozen=True)
class Ode:
    """The gradient of `loss(xp, ys)` in the parameters of `slopes(xp, t, y, p)`, a list."""

    slopes: Callable[[Any, Any, Any, Any], list[Any]]
    loss: Callable[[Any, Any], Any]
    parameters: Floats
    y0: Floats
    ts: Floats
    stiff: bool = False

    def population(self, count: int) -> Floats:
        """Parameters for an ensemble, 5% apart."""
        noise = np.random.default_rng(0).standard_normal((count, len(self.parameters)))
        return self.parameters * np.exp(0.05 * noise)


def heart_slopes(xp: Any, t: Any, y: Any, p: Any) -> list[Any]:
    """The circulation of Regazzoni and others (arXiv 2011.15040), with sharp valves.

    Chambers run left atrium, left ventricle, right atrium, right ventricle. Vessels run systemic
    arteries, systemic veins, pulmonary arteries, pulmonary veins.
    """
    period, open_resistance, shut_resistance = p[13], p[14], 75006.2

    def activation(cycles: Any, contraction: Any, relaxation: Any) -> Any:
        phase = cycles - xp.floor(cycles)
        rise = 0.5 - 0.5 * xp.cos(np.pi * phase / contraction)
        fall = 0.5 + 0.5 * xp.cos(np.pi * (phase - contraction) / relaxation)
        after = xp.where(phase < contraction + relaxation, fall, 0.0 * phase)
        return xp.where(phase < contraction, rise, after)

    def valve(drop: Any) -> Any:
        return xp.where(drop > 0, drop / open_resistance, drop / shut_resistance)

    active = [activation(t / period - p[8], p[9], p[10]), activation(t / period, p[11], p[12])]
    chambers = [
        (p[2 * i + 1] + p[2 * i] * active[i % 2]) * (y[i] - unstressed)
        for i, unstressed in enumerate((4, 5, 4, 10))
    ]
    vessels, flows = [y[4 + i] for i in range(4)], [y[8 + i] for i in range(4)]
    mitral, aortic = valve(chambers[0] - chambers[1]), valve(chambers[1] - vessels[0])
    tricuspid, pulmonary = valve(chambers[2] - chambers[3]), valve(chambers[3] - vessels[2])
    inflows = [aortic, flows[0], pulmonary, flows[2]]
    downstream = [vessels[1], chambers[2], vessels[3], chambers[0]]
    return [
        *(flows[3] - mitral, mitral - aortic, flows[1] - tricuspid, tricuspid - pulmonary),
        *((inflows[i] - flows[i]) / p[16 + 3 * i] for i in range(4)),
        *(
            (vessels[i] - downstream[i] - p[15 + 3 * i] * flows[i]) / p[17 + 3 * i]
            for i in range(4)
        ),
    ]


def _mean_square(xp: Any, ys: Any) -> Any:
    return xp.mean(ys**2)


def _robertson_slopes(_xp: Any, _t: Any, y: Any, p: Any) -> list[Any]:
    slow, fast, middle = p[0] * y[0], p[1] * y[1] * y[1], p[2] * y[1] * y[2]
    return [middle - slow, slow - fast - middle, fast]


HEART = Ode(
    heart_slopes,
    lambda xp, ys: xp.mean((ys[:, 4] - 100.0) ** 2 + (ys[:, 6] - 30.0) ** 2),
    np.concatenate(
        [
            [0.07, 0.09, 2.75, 0.08, 0.06, 0.07, 0.55, 0.05],  # Active and passive elastances.
            [0.8, 0.17, 0.17, 0.34, 0.17, 60 / 72, 0.0075],  # Timings, period, open resistance.
            [0.8, 1.2, 5e-3, 0.26, 60, 5e-4],  # Resistance, compliance and inertance of vessels.
            [0.1625, 10, 5e-4, 0.1625, 16, 5e-4],
        ]
    ),
    np.array([65.0, 120, 65, 145, 80, 30, 35, 24, 0, 0, 0, 0]),
    np.linspace(0, 4, 201),
)
LOTKA = Ode(
    lambda _xp, _t, y, p: [(p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]],
    _mean_square,
    np.array([0.55, 0.028, 0.80, 0.024]),
    np.array([33.0, 6.0]),
    np.arange(21.0),
)
ROBERTSON = Ode(
    _robertson_slopes,
    _mean_square,
    np.array([0.04, 3e7, 1e4]),
    np.array([1.0, 0, 0]),
    np.concatenate([[0.0], np.logspace(-2, 5, 15)]),
    stiff=True,
)
NEURAL_TS = np.arange(21.0) / 4


def positive_definite(*shape: int) -> Floats:
    """Matrices of size `shape[-1]`, for each index of the sizes before it."""
    n = shape[-1]
    factor = np.random.default_rng(1).standard_normal((*shape, n))
    return factor @ np.swapaxes(factor, -1, -2) / n + np.eye(n)


def lower_triangle(n: int) -> Floats:
    """A cotangent for a Cholesky factor."""
    return np.tril(np.random.default_rng(2).standard_normal((n, n)))


GP_PARAMETERS = np.log([1.0, 1.0, 0.1])
RAGGED_SIZES = range(40, 140, 2)


def gp_data(n: int) -> tuple[Floats, Floats, Floats]:
    """Places, observations and the identity."""
    rng = np.random.default_rng(n)
    x = np.sort(rng.uniform(0, 10, n))
    return x, np.sin(x) + 0.1 * rng.standard_normal(n), np.eye(n)


def gp_loss(xp: Any, solve_lower: Callable[[Any, Any], Any], theta: Any, *data: Any) -> Any:
    """The negative log-likelihood of a Gaussian process with a squared-exponential kernel."""
    x, y, eye = data
    distance = (x[:, None] - x[None, :]) / xp.exp(theta[1])
    covariance = xp.exp(theta[0] - 0.5 * distance * distance) + xp.exp(theta[2]) * eye
    factor = xp.linalg.cholesky(covariance)
    return 0.5 * xp.sum(solve_lower(factor, y[:, None]) ** 2) + xp.sum(xp.log(xp.diagonal(factor)))


def chain_data(rows: int = 200_000) -> tuple[Floats, ...]:
    """A table, features, the features that are used and the rows that are read."""
    rng = np.random.default_rng(3)
    table = 0.1 * rng.standard_normal((rows, 64), dtype=np.float32)
    features = rng.standard_normal((128, 64), dtype=np.float32)
    return table, features, rng.permutation(128)[:64], rng.integers(0, rows, 512)


def chain_loss(xp: Any, table: Any, features: Any, used: Any, rows: Any) -> Any:
    """Gather, matmul, tanh, gather."""
    return xp.mean(xp.tanh(table @ features[used])[rows] ** 2)


def embed_data(rows: int = 1_000_000) -> tuple[Floats, ...]:
    """A table, 4,096 pairs of its rows, and targets for their products."""
    rng = np.random.default_rng(4)
    table = 0.1 * rng.standard_normal((rows, 64), dtype=np.float32)
    return table, *rng.integers(0, rows, (2, 4096)), rng.standard_normal(4096, dtype=np.float32)


def embed_loss(xp: Any, table: Any, left: Any, right: Any, targets: Any) -> Any:
    """The squared error of the rows' products."""
    return xp.mean((xp.sum(table[left] * table[right], 1) - targets) ** 2)


def mlp_data(
    sizes: Sequence[int] = (784, 256, 256, 10), dtype: Any = np.float32
) -> tuple[list[Floats], Floats]:
    """Weights, and a batch of 128 inputs."""
    rng = np.random.default_rng(5)
    weights = [rng.standard_normal((m, n)) / np.sqrt(m) for m, n in itertools.pairwise(sizes)]
    return [w.astype(dtype) for w in weights], rng.standard_normal((128, sizes[0])).astype(dtype)


def neural_ode_data() -> tuple[list[Floats], Floats]:
    """The weights of the right-hand side, and the initial states."""
    return mlp_data((8, 64, 64, 8), np.float64)


def mlp(xp: Any, weights: Sequence[Any], x: Any) -> Any:
    """Layers of tanh, without biases."""
    for w in weights[:-1]:
        x = xp.tanh(x @ w)
    return x @ weights[-1]


def scalar_chain(xp: Any, x: Any) -> Any:
    """A thousand operations on one scalar."""
    for _ in range(250):
        x = xp.sin(x) * 0.99 + x * 0.01
    return x
