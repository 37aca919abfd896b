"""Derivatives that people take every day, each written once for both pullback and JAX.

The inputs are synthetic and seeded. everyday_compare.py times the workloads.
"""

import numpy as np

from everyday import adbench, gradbench, networks, physics, processes, regressions, sequences
from everyday.libraries import LOADERS
from everyday.workload import Builder
from models import Call

WORKLOADS: dict[str, Builder] = {
    **processes.WORKLOADS,
    **regressions.WORKLOADS,
    **sequences.WORKLOADS,
    **networks.WORKLOADS,
    **physics.WORKLOADS,
    **adbench.WORKLOADS,
    **gradbench.WORKLOADS,
}


def prepare(tool: str, name: str) -> Call:
    """A call that compiles at first use. It returns NumPy arrays, so no work escapes the timing."""
    lib = LOADERS[tool]()
    workload = WORKLOADS[name](lib, np.random.default_rng(0))
    compiled = lib.jit(workload.derivative)
    arguments = lib.wait(lib.tree.map(lib.xp.asarray, workload.arguments))
    return lambda: [np.asarray(leaf) for leaf in lib.tree.leaves(compiled(*arguments))]
