"""Times two sparse steps as their table grows tenfold, and reports their largest allocations.

Exits with 1 if a step slows by more than half, or allocates a tenth of its table.
"""

import statistics
import sys
import time

from in_pullback import chain, embed
from models import Call
from pullback._core import take_largest_allocation

ROW_BYTES = 64 * 4


def measure(steps: list[Call]) -> tuple[list[float], int]:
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
        holds = holds and large < 1.5 * small and allocated < rows * ROW_BYTES / 10
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
