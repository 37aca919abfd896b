"""heart_accuracy.py PLOT: the heart gradient's error against its time, in every tool."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import models
from measure import measure

TOLERANCES = {
    "pullback": (1e-4, 1e-6, 1e-8, 1e-10),
    "casadi": (1e-6, 1e-8, 1e-10),
    "jax": (1e-6, 1e-9, 1e-12),
    "torch": (1e-6,),
    "tensorflow": (1e-6,),
}
LABELS = {
    "casadi": "CasADi (CVODES)",
    "jax": "Diffrax",
    "torch": "torchdiffeq",
    "tensorflow": "TensorFlow Probability",
}
TRUTH = np.loadtxt(Path(__file__).with_name("heart_gradient.txt"))


def error(gradient: models.Floats) -> float:
    """Relative, in the logarithms of the parameters."""
    scale = models.HEART.parameters
    return float(np.linalg.norm((gradient - TRUTH) * scale) / np.linalg.norm(TRUTH * scale))


def main(plot: str) -> None:
    """Prints each point, and draws them."""
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for tool, tolerances in TOLERANCES.items():
        points = []
        for rtol in tolerances:
            run = measure(tool, "ode", model="HEART", rtol=rtol)
            points.append((run.median * 1e3, error(run.result)))
            print(f"{tool}, rtol {rtol:.0e}: {points[-1][0]:.3g} ms, error {points[-1][1]:.1e}")
            axes.annotate(f"  {rtol:.0e}", points[-1], fontsize=7)
        axes.loglog(*zip(*points, strict=True), "o-", label=LABELS.get(tool, tool))
    axes.set(xlabel="Time for a gradient (ms)", ylabel="Relative error of the gradient")
    axes.set_title("The heart model, at each relative tolerance")
    axes.legend()
    Path(plot).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
