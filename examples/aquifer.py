"""Maps an aquifer's conductivity from pumping tests. The data are simulated from a seeded field.

Each well is pumped in turn, and the fall of the water level is read at the others. That drawdown h
obeys -div(k grad h) = pumping, and is zero around the aquifer. The unknown is log k in each cell of
a grid. One sparse Cholesky factor serves every test, and the gradient too.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import pullback as pb
import support

SIDE = 48  # Cells.
CELLS = SIDE * SIDE
WELLS = np.array([(row, column) for row in range(6, SIDE, 12) for column in range(6, SIDE, 12)])
NOISE = 0.02  # Of the logarithm of a reading.
SMOOTHNESS = 6.0  # Cells. Correlation falls to 0.14 at 2.8 times this distance.


def on_faces(before: float, after: float) -> pb.sparse.Matrix:
    """Weighs the cells on the two sides of each face. Beyond the edge they are zero."""
    along = before * np.eye(SIDE + 1, SIDE, -1) + after * np.eye(SIDE + 1, SIDE)
    across = pb.sparse.eye(SIDE)
    down, right = pb.sparse.kron(along, across), pb.sparse.kron(across, along)
    return pb.sparse.kron([[1], [0]], down) + pb.sparse.kron([[0], [1]], right)


DIFFERENCE, MEAN = on_faces(-1, 1), on_faces(0.5, 0.5)
PRIOR = pb.sparse.cholesky(DIFFERENCE.T @ DIFFERENCE + pb.sparse.eye(CELLS) / SMOOTHNESS**2)


def field(white: Any) -> pb.Array:
    """Smooths white noise into the prior on log k: a Matern field with a variance of about 1."""
    return PRIOR.solve(white) * np.sqrt(4 * np.pi) / SMOOTHNESS


def readings(log_k: Any, wells: np.ndarray = WELLS) -> pb.Array:
    """The log drawdown for each pair of wells, which is the same whichever of them is pumped."""
    flow = DIFFERENCE.T @ pb.sparse.diags(pb.exp(MEAN @ log_k)) @ DIFFERENCE
    cells = wells @ [SIDE, 1]
    pumping = 1.0 * (np.arange(CELLS)[:, None] == cells)
    drawdown = pb.sparse.cholesky(flow).solve(pumping)[cells]
    return pb.log(drawdown[np.triu_indices(len(wells), 1)])


def simulate(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a field drawn from the prior, and its noisy readings."""
    rng = np.random.default_rng(seed)
    log_k = np.asarray(field(rng.standard_normal(CELLS)))
    return log_k, rng.normal(np.asarray(readings(log_k)), NOISE)


def recover(data: np.ndarray) -> np.ndarray:
    """The most probable field. The search is over its white noise, whose prior is N(0, I)."""

    def loss(white: pb.Array) -> pb.Array:
        misfit = (readings(field(white)) - data) / NOISE
        return (pb.sum(misfit**2) + pb.sum(white**2)) / 2

    return np.asarray(field(pb.optim.minimize(loss, np.zeros(CELLS), progress=True).params))


def plot(truth: np.ndarray, found: np.ndarray) -> Figure:
    """Draws the two fields on one scale, with the wells."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    panels, limit = figure.subplots(1, 2), np.abs(truth).max()
    titles = ["Simulated field", f"Recovered from {len(WELLS)} wells"]
    for axes, title, log_k in zip(panels, titles, [truth, found], strict=True):
        image = axes.imshow(log_k.reshape(SIDE, SIDE), cmap="BrBG", vmin=-limit, vmax=limit)
        axes.plot(WELLS[:, 1], WELLS[:, 0], "o", color="black", markerfacecolor="white")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, ax=panels, label="log conductivity")
    return figure


def main() -> Figure:
    """Recovers a simulated field, and checks it at wells that the fit has not seen."""
    truth, data = simulate(seed=0)
    print(f"Fitting {CELLS:,} cells to {len(data)} simulated readings, with noise of {NOISE}.")
    found = recover(data)
    between = WELLS[WELLS.max(axis=1) < WELLS.max()] + 6
    errors = {
        "log readings": lambda log_k: readings(log_k) - data,
        f"log readings at {len(between)} new wells": (
            lambda log_k: readings(log_k, between) - readings(truth, between)
        ),
        "log conductivity": lambda log_k: log_k - truth,
    }
    print("RMS error of a uniform field, and of the recovered one:")
    for name, error in errors.items():
        before, after = (support.rms(error(log_k)) for log_k in (np.zeros(CELLS), found))
        print(f"  {name:28} {before:.3f} -> {after:.3f}")
    return plot(truth, found)


if __name__ == "__main__":
    support.run_without_file(main, __doc__, "aquifer.png")
