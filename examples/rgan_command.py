"""The command line and the histograms that the r-GAN examples share."""

import argparse
import dataclasses
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import pullback as pb
from rgan import Settings, TrainingError

COLOURS = {"prior": "0.7", "target": "black", "generated": "tab:red"}


def histograms(
    panels: Sequence[Axes], labels: Sequence[str], populations: dict[str, np.ndarray]
) -> None:
    """Draws a column of every population in each panel."""
    for column, (axes, label) in enumerate(zip(panels, labels, strict=True)):
        pooled = np.concatenate([members[:, column] for members in populations.values()])
        low, high = np.quantile(pooled, [0.001, 0.999])
        for name, members in populations.items():
            density, edges = np.histogram(members[:, column], 40, (low, high), density=True)
            axes.stairs(density, edges, fill=name == "prior", color=COLOURS[name], label=name)
        axes.set(xlabel=label, yticks=[])


def run(
    example: Callable[[Settings, Path], Figure], description: str | None, name: str, full: Settings
) -> None:
    """Trains with the settings that the command line gives, and saves the figure."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=full.data_steps, help="steps on the data")
    parser.add_argument("--seed", type=int, default=full.seed)
    parser.add_argument("--plots", type=Path, default="plots", help="a folder for the plot")
    parser.add_argument("--checkpoint", type=Path, help="(default: beside the plot)")
    options = parser.parse_args()
    if options.steps < 0:
        parser.error("--steps must not be negative")
    settings = dataclasses.replace(full, data_steps=options.steps, seed=options.seed)
    checkpoint = options.checkpoint or options.plots / f"{name}.npz"
    try:
        options.plots.mkdir(parents=True, exist_ok=True)
        example(settings, checkpoint).savefig(options.plots / f"{name}.png", dpi=130)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes the run.", file=sys.stderr)
        sys.exit(130)
    except (TrainingError, pb.Error, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {options.plots / name}.png.")
