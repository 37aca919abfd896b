"""sparse_scaling.py [PART ...]: sparse factorisations, and the solves that are built on them.

Prints a Markdown table for each part, and exits with 1 if results disagree. All runs on one core,
each row in a process of its own. A first call is in wall time, and a later one in processor time.
Eigen is built by the compiler that CXX names.
"""

import functools
import importlib.metadata
import io
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import sparse_workloads
from compare import duration
from measure import Measurement, measure, use_one_core


@dataclass(frozen=True)
class Factored:
    """What Eigen's SimplicialLDLT finds, after its analysis with AMD."""

    seconds: float
    fill: int  # The entries of L. pullback orders by AMD too, but does not report its own count.
    logdet: float


@functools.cache
def eigen_program() -> bytes:
    """Compiles simplicial_ldlt.cpp as a distribution would: with -O2, for any processor."""
    headers = importlib.metadata.distribution("cmeel-eigen").locate_file("cmeel.prefix/include")
    source = Path(__file__).with_name("simplicial_ldlt.cpp")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        flags = ["-std=c++17", "-O2", "-DNDEBUG", "-DEIGEN_MPL2_ONLY", f"-I{headers}/eigen3"]
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", program], check=True)
        return program.read_bytes()


def in_eigen(matrix: Any) -> Factored:
    """Factors one of SciPy's matrices."""
    entries, text = matrix.tocoo(), io.StringIO()
    table = np.column_stack([entries.row, entries.col, entries.data])
    np.savetxt(text, table, "%d %d %.17g", header=str(matrix.shape[0]), comments="")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        program.write_bytes(eigen_program())
        program.chmod(0o700)
        output = subprocess.check_output([program], input=text.getvalue(), text=True)
    seconds, fill, logdet = output.split()
    return Factored(float(seconds), int(fill), float(logdet))


def run(workload: str, tool: str = "pullback", **arguments: Any) -> Measurement:
    """Measures a function of `sparse_workloads`."""
    return measure(tool, f"sparse_workloads.{workload}", **arguments)


def row(*cells: str) -> None:
    """Prints a row of a table."""
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells: str) -> None:
    """Starts a table."""
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    """In the relative norm."""
    return bool(np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs))


def cholesky() -> bool:
    """One numeric factorisation, beside Eigen's."""
    heading("Cholesky", "Entries of L", "First call", "pullback", "Eigen", "Ratio")
    grids = {"300 x 300 grid": (300, 2), "crossed effects": None, "30 x 30 x 30 grid": (30, 3)}
    is_right = True
    for name, grid in grids.items():
        ours, eigen = run("cholesky", grid=grid), in_eigen(sparse_workloads.matrix(grid))
        times = map(duration, (ours.first, ours.least_cpu, eigen.seconds))
        row(name, f"{eigen.fill:,}", *times, f"{eigen.seconds / ours.least_cpu:.3g}x")
        is_right &= agree(ours.result, eigen.logdet, 1e-10)
    return is_right


def network() -> bool:
    """The wait for a large network's first gradient, tracing and compiling included."""
    heading("500 species and 800 reactions", "First gradient", "Later", "Peak MB")
    gradients = []
    for style in ("scalars", "arrays"):
        ours = run("network", style=style)
        row(f"in {style}", duration(ours.first), duration(ours.least_cpu), str(ours.peak_mb))
        gradients.append(ours.result)
    return agree(gradients[0], gradients[1], 1e-4)


def growth() -> bool:
    """Time and memory as the unknowns grow tenfold. The peak is that of the whole process."""
    heading("Growth", "Unknowns", "Entries of L", "First call", "Later", "Peak MB")

    def report(name: str, ours: Measurement, matrix: Any) -> Factored:
        eigen = in_eigen(matrix)
        times = map(duration, (ours.first, ours.least_cpu))
        row(name, f"{matrix.shape[0]:,}", f"{eigen.fill:,}", *times, str(ours.peak_mb))
        return eigen

    is_right, totals = True, []
    for side in (32, 101):
        ours = run("brusselator", side=side)
        report("Brusselator's gradient", ours, sparse_workloads.brusselator_pattern(side))
        totals.append(ours.result.reshape(4, -1).sum(axis=1))
    for side in (200, 632):
        ours = run("cholesky", grid=(side, 2))
        eigen = report("Cholesky of a square grid", ours, sparse_workloads.laplacian(side, 2))
        is_right &= agree(ours.result, eigen.logdet, 1e-10)
    # The two grids approximate one PDE, so its slopes in uniform parameters are near each other.
    return is_right and agree(totals[0], totals[1], 0.1)


def root() -> bool:
    """`pb.root`, which finds the Jacobian and its pattern, beside Newton's method in SciPy."""
    heading("Root", "First call", "pullback", "SciPy's splu", "Ratio")
    ours, scipys = run("bratu"), run("bratu", "scipy")
    times = map(duration, (ours.first, ours.least_cpu, scipys.least_cpu))
    row("Bratu, 2,500 unknowns", *times, f"{scipys.least_cpu / ours.least_cpu:.3g}x")
    return agree(ours.result, scipys.result, 1e-10)


PARTS = {part.__name__: part for part in (cholesky, network, growth, root)}


def main(names: list[str]) -> str | None:
    """Returns what to exit with."""
    if unknown := set(names) - set(PARTS):
        return f"There is no part {min(unknown)}. Choose from: {', '.join(PARTS)}."
    use_one_core()
    wrong = [name for name in names or PARTS if not PARTS[name]()]
    return f"The results disagree in: {', '.join(wrong)}." if wrong else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
