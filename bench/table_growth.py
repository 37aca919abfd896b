"""Times two sparse steps as their table grows tenfold, and reports their largest allocations.

Exits with 1 if a step slows by more than half, or allocates a tenth of its table.
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

import pullback as pb
from pullback._core import take_largest_allocation

WIDTH = 64
Step = Callable[[], object]


def table(rng: np.random.Generator, rows: int) -> pb.Array:
    """Small random float32 rows."""
    return pb.asarray(0.1 * rng.standard_normal((rows, WIDTH), dtype=np.float32))


def chain(rows: int) -> Step:
    """The gradient of gather, matmul, tanh, gather, for 512 rows of the table."""
    rng = np.random.default_rng(0)
    args = [table(rng, rows), table(rng, 128), rng.permutation(128)[:WIDTH]]
    args = [pb.asarray(x) for x in (*args, rng.integers(0, rows, 512))]
    gradient = pb.jit(pb.grad(lambda w, x, features, r: pb.mean(pb.tanh(w @ x[features])[r] ** 2)))
    return lambda: gradient(*args)


def embed(rows: int) -> Step:
    """One step of lazy Adam on the products of 4,096 pairs of rows."""
    rng = np.random.default_rng(0)
    adam = pb.optim.Adam(table(rng, rows), lr=1e-3, lazy=True)
    left, right = pb.asarray(rng.integers(0, rows, (2, 4096)))
    targets = pb.asarray(rng.standard_normal(4096, dtype=np.float32))
    gradient = pb.jit(pb.grad(lambda e, i, j, r: pb.mean((pb.sum(e[i] * e[j], axis=1) - r) ** 2)))
    return lambda: adam.step(gradient(adam.params, left, right, targets))


def measure(steps: list[Step]) -> tuple[list[float], int]:
    """Each step's median time, in turns so that noise falls on both, and the largest allocation."""
    for step in steps * 3:
        step()
    take_largest_allocation()
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(20):
        for step, own in zip(steps, times, strict=True):
            for _ in range(15):
                start = time.perf_counter()
                step()
                own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times], take_largest_allocation()


def main() -> int:
    """Prints a line for each workload."""
    holds = True
    for workload, rows in ((chain, 200_000), (embed, 1_000_000)):
        (small, large), allocated = measure([workload(rows), workload(10 * rows)])
        print(
            f"{workload.__name__}: {small * 1e3:.3f} ms at {rows:,} rows, {large * 1e3:.3f} ms at "
            f"{10 * rows:,} ({large / small:.2f}x); largest allocation {allocated / 2**20:.2f} MiB"
        )
        holds = holds and large < 1.5 * small and allocated < rows * WIDTH * 4 / 10
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
