"""Fits a 12-state heart model to a recording of arterial pressure.

The gradient runs through the periodic steady state of a model with valves and piecewise
contractions, and through an adaptive solve of one beat from there.
The CSV file needs the columns time_s and pressure_mmHg, and several regular beats.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.signal
from matplotlib.figure import Figure

import heart_model
import pullback as pb
import support
from csv_columns import Column, DataError, read_columns

COLUMNS = [
    Column(["time_s", "time", "seconds"]),
    Column(["pressure_mmHg", "pressure", "abp_mmHg", "abp"], low=-50, high=400),
]

# What is fitted, and the factor by which each may move. Freeing the veins too would fit better,
# with values that no patient has.
FREE = {
    "left_ventricle.active_elastance": 3.0,
    "ventricles.contraction": 1.8,
    "systemic_arteries.resistance": 3.0,
    "systemic_arteries.compliance": 3.0,
}
PHASES = np.arange(100) / 100


@dataclass
class MeanBeat:
    """Pressure at `PHASES` of the cycle, averaged over the regular beats of a recording."""

    pressure: np.ndarray
    spread: np.ndarray
    period: float
    count: int


@dataclass
class Fit:
    """The fitted parameters, and the model's beat before and after."""

    parameters: dict[str, float]
    before: np.ndarray
    after: np.ndarray


def mean_beat(times: np.ndarray, pressure: np.ndarray) -> MeanBeat:
    """Cuts a recording at its upstrokes, and averages the beats of ordinary length."""
    times, first = np.unique(times, return_index=True)
    if len(times) < len(pressure):
        raise DataError("some times occur twice. Save them with more digits.")
    pressure = pressure[first]
    peaks, _ = scipy.signal.find_peaks(pressure, prominence=max(5, 1.5 * np.std(pressure)))
    if len(peaks) < 5:
        raise DataError(f"the fit needs 5 beats of 5 mmHg or more, but finds {len(peaks)}.")

    upstrokes = []
    for previous, peak in pairwise(peaks):
        halfway = (pressure[previous:peak].min() + pressure[peak]) / 2
        last_below = previous + np.flatnonzero(pressure[previous:peak] < halfway)[-1]
        pair = slice(last_below, last_below + 2)
        upstrokes.append(np.interp(halfway, pressure[pair], times[pair]))

    lengths = np.diff(upstrokes)
    period = float(np.median(lengths))
    if not 0.25 <= period <= 2.5:
        raise DataError(f"the beats come {period:.3g} s apart. Is the time in seconds?")
    # Each beat starts a fifth of a cycle before its upstroke.
    beats = [
        np.interp(upstroke + (PHASES - 0.2) * length, times, pressure)
        for upstroke, length in zip(upstrokes[:-1], lengths, strict=True)
        if abs(length / period - 1) < 0.2
    ]
    if len(beats) < len(lengths) / 2:
        raise DataError("the rhythm is too irregular for a mean beat.")
    return MeanBeat(np.mean(beats, axis=0), np.std(beats, axis=0), period, len(beats))


def model_beat(x: Any, period: float) -> pb.Array:
    """The settled beat at `PHASES`. `x` holds the logarithms of `FREE`, and then a phase shift."""
    changes = {name: pb.exp(x[i]) for i, name in enumerate(FREE)} | {"period": period}
    states = heart_model.settled(changes, (PHASES + x[-1]) * period)
    return states[:, heart_model.SYSTEMIC_PRESSURE]


def fit(beat: MeanBeat) -> Fit:
    """Aligns the default model with `beat`, and then minimises the mean squared error."""
    start = np.append(np.log([heart_model.DEFAULTS[name] for name in FREE]), 0.0)
    unshifted = np.asarray(model_beat(start, beat.period))
    shifted = [np.roll(unshifted, -shift) for shift in range(len(PHASES))]
    start[-1] = PHASES[np.argmax(np.array(shifted) @ beat.pressure)]

    def loss(x: pb.Array) -> pb.Array:
        return pb.mean((model_beat(x, beat.period) - beat.pressure) ** 2)

    reach = np.append(np.log(list(FREE.values())), 0.25)
    best = support.minimize(loss, start, reach)
    before, after = (np.asarray(model_beat(x, beat.period)) for x in (start, best))
    return Fit(dict(zip(FREE, np.exp(best[:-1]), strict=True)), before, after)


def simulate_patient(changes: dict[str, float], noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns 20 s of the model's settled pressure at 125 Hz, with Gaussian noise."""
    times = np.arange(0, 20, 1 / 125)
    pressure = np.asarray(heart_model.settled(changes, times)[:, heart_model.SYSTEMIC_PRESSURE])
    return times, pressure + noise * np.random.default_rng(0).standard_normal(len(times))


def plot(beat: MeanBeat, result: Fit) -> Figure:
    """Draws the mean beat against the model, before and after the fit."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    times = PHASES * beat.period
    panels = figure.subplots(1, 2, sharey=True)
    for axes, title, model in zip(
        panels, ["Before", "After"], [result.before, result.after], strict=True
    ):
        low, high = beat.pressure - beat.spread, beat.pressure + beat.spread
        axes.fill_between(times, low, high, color="0.88", label="standard deviation")
        axes.plot(times, beat.pressure, color="black", label=f"mean of {beat.count} beats")
        axes.plot(times, model, color="tab:red", label="model")
        error = support.rms(model - beat.pressure)
        axes.set(title=f"{title}: RMS error {error:.2f} mmHg", xlabel="time (s)")
    panels[0].set_ylabel("arterial pressure (mmHg)")
    panels[1].legend()
    return figure


def main(path: Path | None) -> Figure:
    """Fits the recording at `path`, or a simulated one."""
    if path is None:
        print("No file given: fitting a recording generated by the model, with stiff arteries.")
        patient = {"systemic_arteries.compliance": 0.8, "systemic_arteries.resistance": 1.1}
        beat = mean_beat(*simulate_patient(patient, noise=1.0))
    else:
        beat = mean_beat(*read_columns(path, COLUMNS))
    print(f"{beat.count} beats, {beat.period:.3f} s apart.")
    result = fit(beat)
    for name, value in result.parameters.items():
        print(f"  {name:32} {heart_model.DEFAULTS[name]:6.3g} -> {value:.3g}")
    before, after = (support.rms(model - beat.pressure) for model in (result.before, result.after))
    print(f"RMS error: {before:.2f} mmHg before, {after:.2f} mmHg after.")
    return plot(beat, result)


if __name__ == "__main__":
    support.run(main, __doc__, "heart_fit.png")
