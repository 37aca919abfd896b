"""What the examples share: a command line, plots, and summaries of a fit."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import pullback as pb
from csv_columns import DataError


def run(example: Callable[[Path | None], Figure], description: str | None, plot: str) -> None:
    """Runs an example on the CSV file that the command line names, and saves its figure."""
    parser = _parser(description)
    parser.add_argument("csv", nargs="?", type=Path, help="the data (default: a stand-in)")
    options = parser.parse_args()
    _save(lambda: example(options.csv), options.plots / plot)


def run_without_file(example: Callable[[], Figure], description: str | None, plot: str) -> None:
    """Runs an example that simulates its own data, and saves its figure."""
    _save(example, _parser(description).parse_args().plots / plot)


def _parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plots", type=Path, default="plots", help="a folder for the plot")
    return parser


def _save(example: Callable[[], Figure], path: Path) -> None:
    try:
        figure = example()
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=130)
    except (DataError, pb.Error, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {path}.\n")


def on_bounds(fit: pb.optim.Fit) -> list[str]:
    """Returns the keys of a fit's dict of parameters that a bound holds."""
    return [name for name, is_held in fit.at_bound.items() if np.any(is_held)]


def lag_one(series: Any) -> float:
    """Returns the correlation of each error with the next."""
    errors = np.asarray(series)
    return float(errors[1:] @ errors[:-1] / (errors @ errors))


def rms(errors: Any) -> float:
    """Returns the root mean square."""
    return float(np.sqrt(np.mean(np.square(np.asarray(errors)))))
