"""compare.py [WORKLOAD ...]: pullback beside the peers that are fastest at each workload.

Prints a Markdown table. Exits with 1 if the results disagree or a target is missed.
"""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from measure import Measurement, measure


@dataclass(frozen=True)
class Workload:
    """`target` is the speed-up wanted over the fastest peer, and `first_target` at a first call."""

    function: str
    peers: str
    target: float
    agreement: float  # The relative difference allowed from the nearest peer's result.
    arguments: dict[str, Any] = field(default_factory=dict)
    first_target: float = 0


# The peers' heart gradients are themselves off by 5e-4 to 1e-1: see heart_accuracy.py.
WORKLOADS = {
    "heart": Workload("ode", "casadi jax", 10, 2e-2, {"model": "HEART"}, first_target=3),
    "heart-256": Workload("ode", "jax", 25, 4e-2, {"model": "HEART", "members": 256}),
    "lotka": Workload("ode", "jax", 25, 1e-3, {"model": "LOTKA"}),
    "lotka-1024": Workload("ode", "jax", 15, 1e-3, {"model": "LOTKA", "members": 1024}),
    "robertson": Workload("ode", "casadi", 15, 2e-3, {"model": "ROBERTSON"}),
    "neural-ode": Workload("neural_ode", "jax", 1.5, 1e-4),
    "cholesky-256": Workload("cholesky", "torch jax", 2.5, 1e-10, {"n": 256}),
    "cholesky-2048": Workload("cholesky", "torch jax", 2.5, 1e-10, {"n": 2048}),
    "cholesky-8x8": Workload("small_cholesky", "tensorflow jax", 8, 1e-10),
    "gp-2048": Workload("gp", "jax torch", 2.5, 1e-8, {"n": 2048}),
    "gp-ragged": Workload("ragged_gp", "jax", 2, 1e-8, first_target=30),
    "chain": Workload("chain", "tensorflow jax", 200, 1e-4),
    "embed": Workload("embed", "torch", 6, 1e-4),
    "mlp": Workload("mlp", "jax", 1, 1e-4),
    "eager": Workload("eager", "torch", 5, 1e-10),
}


def duration(seconds: float) -> str:
    """Three digits, in s or ms."""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def report(name: str, ours: Measurement, peers: list[Measurement], key: str, target: float) -> bool:
    """Prints one row, and says whether it meets its target."""
    best = min(peers, key=lambda peer: getattr(peer, key))
    own, theirs = getattr(ours, key), getattr(best, key)
    memory = f"{ours.peak_mb} / {min(peer.peak_mb for peer in peers)}"
    cells = [name, duration(own), f"{best.tool} {duration(theirs)}", f"{theirs / own:.3g}x"]
    print("|", " | ".join([*cells, f"{target}x", memory]), "|", flush=True)
    return bool(theirs / own >= target)


def shortfalls(name: str) -> list[str]:
    """Measures a workload, and lists what it misses."""
    workload = WORKLOADS[name]
    ours, *peers = (
        measure(tool, workload.function, **workload.arguments)
        for tool in ("pullback", *workload.peers.split())
    )
    missed = [] if report(name, ours, peers, "median", workload.target) else [name]
    first = f"{name}, first call"
    if workload.first_target and not report(first, ours, peers, "first", workload.first_target):
        missed.append(first)
    norm = np.linalg.norm
    difference = min(float(norm(ours.result - peer.result) / norm(peer.result)) for peer in peers)
    if not difference <= workload.agreement:
        missed.append(f"{name}, whose result differs by {difference:.1e}")
    return missed


def main(names: list[str]) -> str | None:
    """Returns what to exit with."""
    if unknown := set(names) - set(WORKLOADS):
        return f"There is no workload {min(unknown)}. Choose from: {', '.join(WORKLOADS)}."
    print("| Workload | pullback | Fastest peer | Ratio | Target | Peak MB, ours / leanest |")
    print("|---" * 6 + "|")
    missed = [each for name in names or WORKLOADS for each in shortfalls(name)]
    return f"Short of the target: {'; '.join(missed)}." if missed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
