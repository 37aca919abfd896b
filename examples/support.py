"""What the examples share: a command line, plots, and an optimiser with a progress bar."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.optimize
from matplotlib.figure import Figure
from tqdm import tqdm

import pullback as pb
from csv_columns import DataError


def run(example: Callable[[Path | None], Figure], description: str | None, plot: str) -> None:
    """Runs an example on the CSV file that the command line names, and saves its figure."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("csv", nargs="?", type=Path, help="the data (default: a stand-in)")
    parser.add_argument("--plots", type=Path, default="plots", help="a folder for the plot")
    options = parser.parse_args()
    try:
        figure = example(options.csv)
        options.plots.mkdir(parents=True, exist_ok=True)
        figure.savefig(options.plots / plot, dpi=130)
    except (DataError, pb.Error, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {options.plots / plot}.\n")


def minimize(
    value_and_grad: Callable[[np.ndarray], tuple[Any, Any]],
    start: np.ndarray,
    reach: np.ndarray | float,
    label: str,
) -> np.ndarray:
    """Returns the minimum that L-BFGS-B finds within `reach` of `start`, in each coordinate."""
    with tqdm(desc=label, unit=" gradients") as progress:

        def evaluate(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = value_and_grad(x)
            progress.set_postfix(loss=f"{float(value):.5g}", refresh=False)
            progress.update()
            return float(value), np.array(gradient)

        bounds = scipy.optimize.Bounds(start - reach, start + reach)
        options = {"maxfun": 300, "maxcor": 30, "ftol": 1e-7}
        result = scipy.optimize.minimize(
            evaluate, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    if not result.success:
        print(f"The optimiser stopped early: {result.message}", file=sys.stderr)
    return result.x


def rms(errors: Any) -> float:
    """Returns the root mean square."""
    return float(np.sqrt(np.mean(np.square(np.asarray(errors)))))
