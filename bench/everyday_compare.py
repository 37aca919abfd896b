"""everyday_compare.py [WORKLOAD ...]: pullback beside JAX on the workloads in everyday/.

Prints a Markdown table and its geometric means. Exits with 1 if a workload fails, the results
disagree or a target is missed.
"""

import statistics
import sys
from dataclasses import dataclass

import numpy as np

from compare import duration
from everyday import WORKLOADS
from measure import Measurement, measure

# The speed-ups wanted over JAX: in each workload, in the mean, and in the mean of first calls.
EACH_TARGET, MEAN_TARGET, FIRST_TARGET = 1, 3, 2
# The relative difference allowed from JAX's result, by its type.
AGREEMENT = {"float64": 1e-7, "float32": 1e-4}
SECONDS = 0.5  # Of repeated calls in each process. There are two processes for each workload.

COLUMNS = ["Workload", "pullback", "JAX", "Ratio"]
COLUMNS += ["First call", "JAX's first call", "Peak MB", "JAX's peak MB"]


@dataclass(frozen=True)
class Comparison:
    """One workload, measured in both libraries."""

    name: str
    ours: Measurement
    jax: Measurement

    @property
    def ratio(self) -> float:
        """How many times faster pullback is."""
        return self.jax.median / self.ours.median

    @property
    def first_ratio(self) -> float:
        """The same for the first call."""
        return self.jax.first / self.ours.first

    def cells(self) -> list[str]:
        """Its row of the table."""
        both = self.ours, self.jax
        return [
            self.name,
            *(duration(each.median) for each in both),
            f"{self.ratio:.3g}x",
            *(duration(each.first) for each in both),
            *(str(each.peak_mb) for each in both),
        ]

    def shortfalls(self) -> list[str]:
        """What it misses."""
        ours, jax = self.ours, self.jax
        missed = []
        if ours.result.size != jax.result.size:
            missed.append(f"gives {ours.result.size} numbers, and JAX {jax.result.size}")
        else:
            difference = np.linalg.norm(ours.result - jax.result) / np.linalg.norm(jax.result)
            if not difference <= AGREEMENT[jax.dtype]:
                missed.append(f"differs from JAX's result by {difference:.1e}")
        if self.ratio < EACH_TARGET:
            missed.append(f"runs at {self.ratio:.3g}x JAX's speed")
        if ours.peak_mb > jax.peak_mb:
            missed.append(f"peaks at {ours.peak_mb} MB, and JAX at {jax.peak_mb}")
        return [f"{self.name} {each}" for each in missed]


def print_row(cells: list[str]) -> None:
    """Prints at once, since the whole table takes minutes."""
    print("|", " | ".join(cells), "|", flush=True)


def report_means(comparisons: list[Comparison]) -> list[str]:
    """Prints the geometric means, and lists those that miss their targets."""
    missed = []
    print()
    for what, ratios, target in (
        ("speed", [each.ratio for each in comparisons], MEAN_TARGET),
        ("first-call", [each.first_ratio for each in comparisons], FIRST_TARGET),
    ):
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean of the {what} ratios: {mean:.3g}x (target {target}x).", flush=True)
        if mean < target:
            missed.append(f"the mean {what} ratio is {mean:.3g}x, under {target}x")
    return missed


def main(names: list[str]) -> str | None:
    """Returns what to exit with."""
    if unknown := set(names) - set(WORKLOADS):
        return f"There is no workload {min(unknown)}. Choose from: {', '.join(WORKLOADS)}."
    print_row(COLUMNS)
    print("|---" * len(COLUMNS) + "|")
    comparisons, missed = [], []
    for name in names or WORKLOADS:
        try:
            ours, jax = (
                measure(tool, "everyday.prepare", seconds=SECONDS, name=name)
                for tool in ("pullback", "jax")
            )
        except RuntimeError as error:
            print(f"{name}: {error}", file=sys.stderr)
            missed.append(f"{name} failed to run")
            continue
        comparison = Comparison(name, ours, jax)
        print_row(comparison.cells())
        comparisons.append(comparison)
        missed += comparison.shortfalls()
    if comparisons:
        missed += report_means(comparisons)
    return f"Short of the target: {'; '.join(missed)}." if missed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
