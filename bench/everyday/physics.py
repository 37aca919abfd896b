"""Forces between atoms, and a network that is fitted to a differential equation."""

from typing import Any

import numpy as np
from numpy.random import Generator

from everyday.libraries import Library
from everyday.workload import Builder, Workload


def lennard_jones(lib: Library, rng: Generator) -> Workload:
    """The forces on 4,096 atoms in a periodic box, from a list of neighbouring pairs."""
    from scipy.spatial import KDTree  # Here, so that it adds to no other workload's memory.

    xp = lib.xp
    side, spacing, cutoff, listed_within = 16, 1.1, 2.5, 2.8
    box = spacing * side

    def energy(positions: Any, first: Any, second: Any) -> Any:
        offsets = positions[first] - positions[second]
        squares = xp.sum((offsets - box * xp.round(offsets / box)) ** 2, axis=1)
        return xp.sum(xp.where(squares < cutoff**2, 4 * (squares**-6 - squares**-3), 0.0))

    lattice = np.stack(np.meshgrid(*[np.arange(side)] * 3), axis=-1).reshape(-1, 3)
    positions = spacing * (lattice + 0.5) + 0.03 * rng.normal(size=lattice.shape)
    neighbours = KDTree(positions, leafsize=16, boxsize=box)
    first, second = neighbours.query_pairs(listed_within, output_type="ndarray").T.copy()
    return Workload(lib.grad(energy), positions, first, second)


def pinn(lib: Library, rng: Generator) -> Workload:
    """The residual of Poisson's equation at 1,024 points, for a 2-32-32-32-1 network."""
    xp = lib.xp
    points, width = 1024, 32

    def loss(params: Any, xs: Any) -> Any:
        layers, output = params

        def solution(x: Any) -> Any:
            for weights, biases in layers:
                x = xp.tanh(x @ weights + biases)
            return x @ output

        laplacian = lambda x: xp.trace(lib.hessian(solution)(x))
        return xp.mean((lib.vmap(laplacian)(xs) + 1) ** 2)

    draw = lambda *shape: 0.3 * rng.normal(size=shape)
    layers = [(draw(inputs, width), draw(width)) for inputs in (2, width, width)]
    return Workload(lib.grad(loss), (layers, draw(width)), rng.random((points, 2)))


WORKLOADS: dict[str, Builder] = {"lennard_jones": lennard_jones, "pinn": pinn}
