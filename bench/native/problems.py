"""The workloads, with each loss as a weighted sum of squares, which any solver can be given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import models
import stiff_models
from models import Floats, Ode


@dataclass(frozen=True)
class Problem:
    """The loss is the sum over times and states of `weight * (y - centre) ** 2`."""

    ode: Ode
    weight: Floats
    centre: Floats
    members: Floats  # A row of parameters for each solve.
    side: int  # That of the Brusselator's grid, or 0.

    def atol(self, rtol: float) -> float:
        """The reaction networks have species far below 1."""
        return rtol * (1e-3 if self.ode.stiff and not self.side else 1)

    def loss_and_slope(self, ys: Floats) -> tuple[float, Floats]:
        """The loss and its gradient in `ys`, which has a row for each time."""
        offset = ys - self.centre
        slope = 2 * self.weight * offset
        return float(np.vdot(slope, offset)) / 2, slope

    def laplacian(self) -> list[tuple[int, int, float]]:
        """The row, column and value of each entry of the grid's periodic stencil, in order."""
        cells, scale = np.arange(self.side**2).reshape(self.side, -1), (self.side - 1.0) ** 2
        entries = [(i, i, -4 * scale) for i in range(cells.size)]
        for shift in [(0, 1), (0, -1), (1, 0), (-1, 0)]:
            neighbours = np.roll(cells, shift, (0, 1)).ravel().tolist()
            entries += [(i, j, scale) for i, j in enumerate(neighbours)]
        return sorted(entries)


def _problem(
    ode: Ode, targets: dict[int, float] | None = None, members: int = 1, side: int = 0
) -> Problem:
    weight, centre = np.zeros((2, len(ode.y0)))
    if targets:
        weight[list(targets)], centre[list(targets)] = 1 / len(ode.ts), list(targets.values())
    else:
        weight[:], centre[:] = 1 / len(ode.ts) / len(ode.y0), 1 if side else 0
    rows = ode.population(members) if members > 1 else ode.parameters[None]
    return Problem(ode, weight, centre, rows, side)


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "lotka": lambda: _problem(models.LOTKA),
    "lotka-1024": lambda: _problem(models.LOTKA, members=1024),
    "heart": lambda: _problem(models.HEART, targets={4: 100, 6: 30}),
    "robertson": lambda: _problem(models.ROBERTSON),
    "pollution": lambda: _problem(stiff_models.pollution()),
    "signalling": lambda: _problem(stiff_models.signalling()),
    "brusselator-16": lambda: _problem(stiff_models.brusselator(16), side=16),
    "brusselator-32": lambda: _problem(stiff_models.brusselator(32), side=32),
}
