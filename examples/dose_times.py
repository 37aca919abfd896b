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
    """The best of the local minima from even times, and from those drawn toward either end."""
    span = (target.hours[0], target.hours[-1])  # A dose outside it would never be taken.
    even = even_times(target)
    loss = pb.jit(lambda times: mean_square_miss(times, target))
    starts = [even, *((2 * even + end) / 3 for end in span)]
    fits = [pb.optim.minimize(loss, start, bounds=span) for start in starts]
    return np.sort(np.asarray(min(fits, key=lambda fit: fit.value).params))


def together(times: np.ndarray, target: Target) -> list[tuple[float, int]]:
    """Each time and its number of tablets. Those too near for a plot to part count as one time."""
    is_apart = np.diff(times) > 0.01 * (target.hours[-1] - target.hours[0])
    groups = np.split(times, np.flatnonzero(is_apart) + 1)
    return [(float(group.mean()), len(group)) for group in groups]


def plot(target: Target, schedules: dict[str, np.ndarray]) -> Figure:
    """Draws the concentration under each schedule, and below it a stack of marks for each dose."""
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes, *rows = figure.subplots(3, sharex=True, height_ratios=[6, 1, 1])
    ts = np.linspace(target.hours[0], target.hours[-1], 500)
    axes.stairs(target.levels, target.hours, color="black", baseline=None, label="target")
    for (name, times), row, color in zip(schedules.items(), rows, ["0.6", "tab:red"], strict=True):
        axes.plot(ts, np.asarray(simulate(times, target, ts)["blood"]), color=color, label=name)
        doses = together(times, target)
        for hour, count in doses:
            row.plot([hour] * count, range(count), "o", color=color)
            if count > 1:
                row.annotate(f"   {count} tablets", (hour, (count - 1) / 2), va="center")
        row.set(ylim=(-1, max(count for _, count in doses)), yticks=[])
        row.set_ylabel(name.replace(" ", "\n"), rotation=0, ha="right", va="center")
    axes.set(ylabel="concentration (mg/L)", ylim=(0, None))
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    rows[-1].set_xlabel("hour")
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
        doses = ", ".join(f"{count} at {hour:.1f} h" for hour, count in together(times, target))
        print(f"  {name:16} {doses}: RMS miss {miss:.2f} mg/L")
    if early := np.sum(schedules["optimised doses"] == target.hours[0]):
        print(f"Tablets on the bound, since none may come before the start: {early}.")
    return plot(target, schedules)


if __name__ == "__main__":
    support.run(main, __doc__, "dose_times.png")
