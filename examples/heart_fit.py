"""Fits a 12-state heart model to a recording of arterial pressure, and says what that determines.

The gradient runs through the periodic steady state of a model with valves and piecewise
contractions, and through an adaptive solve of one beat from there. heart_likelihood.py has the
statistics. The CSV file needs the columns time_s and pressure_mmHg, and several regular beats.
"""

import textwrap
from pathlib import Path

import numpy as np
import scipy.stats
from matplotlib.figure import Figure

import heart_beats
import heart_likelihood
import heart_model
import support
from csv_columns import Column, read_columns
from heart_beats import PHASES
from heart_likelihood import FREE, PRODUCTS, Calibration

COLUMNS = [
    Column(["time_s", "time", "seconds"]),
    Column(["pressure_mmHg", "pressure", "abp_mmHg", "abp"], low=-50, high=400),
]
PLANTED = dict(zip(FREE, [2.2, 0.38, 1.1, 0.9, 0.06], strict=True))
# Within what factor every parameter is known beforehand: fairly well, or hardly at all.
PRIORS = [2.0, 10.0]


def simulate_patient(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Returns 30 s of the pressure of `PLANTED` at 125 Hz, with the faults of a real recording.

    Those are a reflected wave in each beat, which the model cannot make, breathing and noise.
    """
    rng, period = np.random.default_rng(seed), heart_model.DEFAULTS["period"]
    edges = np.linspace(0, 1, 401)
    phases = (edges[1:] + edges[:-1]) / 2
    beat = np.asarray(heart_model.settled_pressure(PLANTED, edges * period))
    reflection = 2.0 * np.exp(-0.5 * ((phases - 0.55) / 0.06) ** 2)
    times = np.arange(0, 30, 1 / 125)
    pressure = np.interp(times / period, phases, beat + reflection, period=1)
    gain = 1 + 0.03 * np.sin(2 * np.pi * times / 3.7)
    return times, gain * pressure + 0.5 * rng.standard_normal(len(times))


def residuals(result: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """Those of the mean beat in mmHg, and whitened by the noise model."""
    p, beats = result.fit.params, result.beats
    model = np.asarray(heart_likelihood.model_beat(heart_likelihood.coordinates(p), beats.period))
    return beats.mean - model, np.asarray(heart_likelihood.whitened(p, beats, model))


def report_residuals(result: Calibration) -> None:
    """Prints the fitted noise model, and whether the residuals bear it out."""
    p, (plain, white) = result.fit.params, residuals(result)
    timing = 1000 * np.sqrt(float(p["error.timing_variance"])) * result.beats.period
    print(
        f"The model's own error, alike in every beat: {float(p['error.size']):.2f} mmHg, and "
        f"{timing:.1f} ms of timing."
    )
    print("The model has the corner where the valve shuts, but not the dicrotic wave after it.")
    print(f"Residuals: RMS {support.rms(plain):.2f} mmHg, lag-one {support.lag_one(plain):.2f}.")
    lag_one, chance = support.lag_one(white), 1.96 / np.sqrt(len(white))
    normality = scipy.stats.shapiro(white).pvalue
    print(
        f"Whitened: RMS {support.rms(white):.2f}, lag-one {lag_one:.2f} (up to {chance:.2f} by "
        f"chance), Shapiro-Wilk p = {normality:.2f}."
    )
    if abs(lag_one) > chance or normality < 0.05:
        print("So the residuals do not bear out the noise model, and the intervals are in doubt.")
    low, high = result.band()
    inside = np.mean((low < result.beats.pressures) & (result.beats.pressures < high))
    print(f"The 95% prediction band holds {inside:.0%} of these beats' pressures.")


def report_limits(factors: dict[str, np.ndarray]) -> None:
    """Prints what the record cannot determine."""
    _say(
        "Pressure cannot give the scale of the flow. Twice the volumes and compliances, with half "
        "the elastances, resistances and inertances, make the same pressure. So the intervals "
        "above rest on the textbook values of all that is held. With nothing held:"
    )
    print(f"  {'known before, within a factor of':32}", *(f"{x:6g}" for x in PRIORS))
    for name in [*FREE, *PRODUCTS]:
        print(f"  {name:32}", *(f"{x:6.2f}" for x in factors[name]))
    names = [name for name in factors if name not in PRODUCTS]
    loose = [name for name in names if factors[name][-1] > 2]
    _say(
        f"From a factor of {PRIORS[-1]:g}, the record leaves {len(loose)} of the {len(names)} "
        f"parameters unsure by more than a factor of 2: {', '.join(_by_part(loose))}."
    )


def _say(paragraph: str) -> None:
    print(textwrap.fill(paragraph, 100))


def _by_part(names: list[str]) -> list[str]:
    parts: dict[str, list[str]] = {}
    for part, _, quantity in (name.partition(".") for name in names):
        parts.setdefault(part, []).append(quantity)
    return [f"{part} ({', '.join(own)})" if any(own) else part for part, own in parts.items()]


def plot(
    result: Calibration, intervals: dict[str, tuple[float, float]], factors: dict[str, np.ndarray]
) -> Figure:
    """Draws the beats in the prediction band, the residuals, and the intervals."""
    figure = Figure(figsize=(12, 7), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=[2, 1], squeeze=False).flat
    axes = top.subplot_mosaic("BR;BW") | {"I": bottom.subplots()}
    beats, (plain, white) = result.beats, residuals(result)
    times = PHASES * beats.period

    axes["B"].fill_between(times, *result.band(), color="mistyrose", label="95% band for a beat")
    lines = axes["B"].plot(times, beats.pressures.T, color="0.6", linewidth=0.3)
    lines[0].set_label(f"{len(lines)} beats")
    axes["B"].plot(times, beats.mean, "k.", label="their mean")
    axes["B"].plot(times, beats.mean - plain, color="tab:red", label="model")
    axes["B"].set(xlabel="time (s)", ylabel="arterial pressure (mmHg)")
    axes["B"].legend()

    for key, values, size, title in [
        ("R", plain, result.residual_error(), "Residuals (mmHg), in the noise model's 95%"),
        ("W", white, np.ones(len(white)), "Whitened, in a standard normal's 95%"),
    ]:
        axes[key].fill_between(times, -1.96 * size, 1.96 * size, color="0.9")
        axes[key].plot(times, values, "k.-", linewidth=0.5)
        axes[key].set_title(f"{title}: lag-one {support.lag_one(values):.2f}", fontsize=10)
    axes["W"].set_xlabel("time (s)")

    estimates = np.array([float(result.fit.params[name]) for name in FREE])
    low, high = np.array([intervals[name] for name in FREE]).T / estimates
    rows = [f"{name} = {x:.3g}" for name, x in zip(FREE, estimates, strict=True)]
    for i, color in [(1, "0.85"), (0, "0.6")]:
        loose = np.array([factors[name][i] for name in FREE])
        label = f"nothing held, all known within x{PRIORS[i]:g}"
        axes["I"].hlines(rows, 1 / loose, loose, color=color, linewidth=9, label=label)
    axes["I"].hlines(rows, low, high, color="tab:red", linewidth=3, label="profile, the rest held")
    axes["I"].set(xscale="log", xlabel="95% interval, over the estimate", ylim=(len(rows), -1))
    axes["I"].set_xticks([0.25, 0.5, 1, 2, 4], ["1/4", "1/2", "1", "2", "4"])
    axes["I"].minorticks_off()
    axes["I"].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def main(path: Path | None) -> Figure:
    """Fits the recording at `path`, or a simulated one."""
    if path is None:
        print("No file given: fitting the model's own pressure, with a reflected wave and noise.")
    beats = heart_beats.cut(*(read_columns(path, COLUMNS) if path else simulate_patient()))
    means = beats.pressures.mean(axis=1)
    print(
        f"{len(means)} beats, {beats.period:.3f} s apart, with mean pressures of {means.min():.0f} "
        f"to {means.max():.0f} mmHg. The fit is of their mean beat."
    )
    result = heart_likelihood.calibrate(beats)
    intervals = {name: result.interval(name) for name in FREE}
    print(f"  {'':32} estimate  95% profile interval")
    for name, (low, high) in intervals.items():
        planted = "" if path else f"  (planted: {PLANTED[name]})"
        value = float(result.fit.params[name])
        print(f"  {name:32} {value:#8.3g}  {low:#.3g} to {high:#.3g}{planted}")
    if np.isnan(list(intervals.values())).any():
        print("An end that is nan lies where the model is too far from quadratic to find it.")
    print(f"On a bound: {', '.join(support.on_bounds(result.fit)) or 'none'}.")
    report_residuals(result)
    factors = heart_likelihood.uncertain_factors(result, PRIORS)
    report_limits(factors)
    return plot(result, intervals, factors)


if __name__ == "__main__":
    support.run(main, __doc__, "heart_fit.png")
