"""Prints the table of times in docs/native-code.md: `python tools/time_maths.py`."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

import pullback as pb

SIZE = 100_000


def nanoseconds(function: Callable[[Any], object], x: object) -> float:
    """The best time for one element."""
    return min(timeit.repeat(lambda: function(x), number=5, repeat=12)) / (5 * SIZE) * 1e9


if __name__ == "__main__":
    pb.set_num_threads(1)
    print("| function | float32 | float64 |\n|---|---|---|")
    for name in ("exp", "log", "sin", "tanh", "erf", "ndtri", "gammaln"):
        ours, theirs = getattr(pb, name), getattr(np, name, None) or getattr(scipy.special, name)
        x = np.random.default_rng(0).uniform(0, 1 if name == "ndtri" else 4, SIZE)
        cells = [
            f"{nanoseconds(ours, pb.asarray(numbers)):.1f} ({nanoseconds(theirs, numbers):.1f})"
            for numbers in (x.astype(np.float32), x)
        ]
        print(f"| `{name}` | {' | '.join(cells)} |")
