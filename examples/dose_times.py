"""Chooses when to take five tablets so that a drug's concentration follows a target.

The drug passes from the gut to the blood, and an enzyme that saturates clears it. The gradient in
the times of the doses runs through scheduled events, and through a target that steps down at night.
A CSV file with the columns hour and target replaces the target: each level holds until the next.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import pullback as pb
import support
from csv_columns import Column, DataError, read_columns

COLUMNS = [Column(["hour", "hours", "time"]), Column(["target", "level"], low=0)]

DOSES = 5
DOSE = 4.0  # mg/L, once it is all in the blood.
ABSORPTION = 0.9  # Per hour.
FASTEST_CLEARANCE = 2.0  # mg/L per hour.
HALF_SATURATION = 5.0  # mg/L.


@dataclass
class Target:
    """`levels[i]` holds from `hours[i]` to `hours[i + 1]`."""

    hours: np.ndarray
    levels: np.ndarray

    def at(self, t: Any) -> pb.Array:
        """The level at the times `t`."""
        return pb.take(self.levels, pb.searchsorted(self.hours[1:-1], t, side="right"))


def simulate(times: Any, target: Target, ts: Any) -> dict[str, pb.Array]:
    """The state at `ts`. Its "miss" is the integral of the squared distance from the target."""

    def slope(t: pb.Array, y: dict[str, pb.Array], _args: None) -> dict[str, pb.Array]:
        absorbed = ABSORPTION * y["gut"]
        cleared = FASTEST_CLEARANCE * y["blood"] / (HALF_SATURATION + y["blood"])
        miss = (y["blood"] - target.at(t)) ** 2
        return {"gut": -absorbed, "blood": absorbed - cleared, "miss": miss}

    tablets = pb.ode.Event.at(times, lambda _t, y, _args, _i: y | {"gut": y["gut"] + DOSE})
    start = {"gut": 0.0, "blood": 0.0, "miss": 0.0}
    return pb.ode.solve(slope, start, ts, events=[tablets]).ys


def mean_square_miss(times: Any, target: Target) -> pb.Array:
    """Over the whole of the target's span."""
    span = target.hours[[0, -1]]
    return simulate(times, target, span)["miss"][-1] / (span[1] - span[0])


def even_times(target: Target) -> np.ndarray:
    """The schedule to start from."""
    return np.linspace(target.hours[0], target.hours[-1], 2 * DOSES + 1)[1::2]


def optimise(target: Target) -> np.ndarray:
    """The best times that can be reached from the even ones."""
    first, span = target.hours[0], target.hours[-1] - target.hours[0]

    def times(x: Any) -> pb.Array:
        return first + span * pb.sigmoid(x)  # A dose outside the span would never be taken.

    start = np.asarray(pb.logit((even_times(target) - first) / span))
    best = support.minimize(lambda x: mean_square_miss(times(x), target), start, reach=12.0)
    return np.sort(np.asarray(times(best)))


def plot(target: Target, schedules: dict[str, np.ndarray]) -> Figure:
    """Draws the concentration under each schedule, with its doses along the bottom."""
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    ts = np.linspace(target.hours[0], target.hours[-1], 500)
    axes.stairs(target.levels, target.hours, color="black", baseline=None, label="target")
    for (name, times), color in zip(schedules.items(), ["0.6", "tab:red"], strict=True):
        axes.plot(ts, np.asarray(simulate(times, target, ts)["blood"]), color=color, label=name)
        axes.plot(times, 0 * times, "^", color=color, clip_on=False)
    axes.set(xlabel="hour", ylabel="concentration (mg/L)", ylim=(0, None))
    axes.legend()
    return figure


def main(path: Path | None) -> Figure:
    """Follows the target at `path`, or one for a day and a night."""
    if path is None:
        print("No file given: following a target that is high by day and low by night.")
        target = Target(np.array([0.0, 14, 24]), np.array([5.0, 2]))
    else:
        hours, levels = read_columns(path, COLUMNS)
        if len(hours) < 2 or np.any(np.diff(hours) <= 0):
            raise DataError("the target needs rising hours, with a last row for its end.")
        target = Target(hours, levels[:-1])
    schedules = {"even doses": even_times(target), "optimised doses": optimise(target)}
    for name, times in schedules.items():
        miss = np.sqrt(float(mean_square_miss(times, target)))
        print(f"  {name:16} at hours {np.round(times, 1)}: RMS miss {miss:.2f} mg/L")
    return plot(target, schedules)


if __name__ == "__main__":
    support.run(main, __doc__, "dose_times.png")
