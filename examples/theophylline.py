"""Fits a population model to the concentrations of a drug after one oral dose.

The drug passes from the gut to the blood, and is cleared from there. Each subject has their own
rate of absorption, clearance and volume, lognormal about the population's. `infer.laplace`
integrates those out, through a solve. The CSV file needs the columns subject, dose (mg/kg), time
(hours after the dose) and conc (mg/L).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.stats
from matplotlib.figure import Figure

import pullback as pb
import support
from csv_columns import Column, DataError, read_columns

COLUMNS = [
    Column(["subject", "id"], is_label=True),
    Column(["dose"], low=1e-12),
    Column(["time", "hour", "hours"], low=0),
    Column(["conc", "concentration", "dv"], low=0),
]
QUANTITIES = ["absorption (1/h)", "clearance (L/h/kg)", "volume (L/kg)"]
# Typical values, the standard deviations of their logarithms among subjects, and that of a sample.
PLANTED = {
    "typical": np.array([1.5, 0.04, 0.5]),
    "spread": np.array([0.6, 0.25, 0.15]),
    "noise": 0.7,
}


@dataclass
class Study:
    """A row for each subject. A short one repeats its last sample, where `is_seen` is false."""

    names: np.ndarray
    doses: np.ndarray
    times: np.ndarray
    levels: np.ndarray
    is_seen: np.ndarray


def by_subject(
    subjects: np.ndarray, doses: np.ndarray, times: np.ndarray, levels: np.ndarray
) -> Study:
    """Groups samples that come in any order."""
    names = np.array(list(dict.fromkeys(subjects)))
    rows = [np.flatnonzero(subjects == name) for name in names]
    if len(rows) < 4:
        raise DataError(f"the fit needs 4 subjects or more, but has {len(rows)}.")
    for name, row in zip(names, rows, strict=True):
        if np.ptp(doses[row]) > 0:
            raise DataError(f"subject {name} has several doses, but the model gives only one.")
    if not np.any(times * levels > 0):
        raise DataError("no sample after the dose has any of the drug.")
    counts = np.array([len(row) for row in rows])
    table = np.array(
        [np.pad(row[np.argsort(times[row])], (0, counts.max() - len(row)), "edge") for row in rows]
    )
    is_seen = np.arange(counts.max()) < counts[:, None]
    return Study(names, doses[table[:, 0]], times[table], levels[table], is_seen)


def concentration(values: Any, dose: Any, times: Any) -> pb.Array:
    """That of a subject with these values of `QUANTITIES`."""
    absorption, clearance, volume = values
    elimination = clearance / volume

    def slope(_t: pb.Array, y: pb.Array, _args: None) -> list[pb.Array]:
        gut, blood = y
        return [-absorption * gut, absorption * gut - elimination * blood]

    return pb.ode.solve(slope, [dose, 0.0], times, t0=0.0).ys[:, 1] / volume


def curves(p: dict[str, Any], effects: Any, doses: Any, times: Any) -> pb.Array:
    """A row for each subject, whose effects say by how many spreads they are from typical."""
    return pb.vmap(concentration)(p["typical"] * pb.exp(p["spread"] * effects), doses, times)


def fit(study: Study) -> tuple[pb.optim.Fit, np.ndarray]:
    """Returns the population's parameters, and the most probable effects of each subject."""

    def joint(p: dict[str, Any], effects: pb.Array) -> pb.Array:
        expected = curves(p, effects, study.doses, study.times)
        samples = pb.stats.norm.logpdf(study.levels, expected, p["noise"])
        return -pb.sum(pb.where(study.is_seen, samples, 0)) - pb.sum(pb.stats.norm.logpdf(effects))

    marginal = pb.infer.laplace(joint, np.zeros((len(study.names), 3)))
    result = pb.optim.minimize(marginal, first_guess(study), bounds=(0, None))
    return result, np.asarray(marginal.modes(result.params))


def first_guess(study: Study) -> dict[str, Any]:
    """From the time and height of the peaks, and the area under the curves.

    Absorption and elimination can swap with no change in a curve. This takes the usual case, in
    which absorption is the faster.
    """
    per_dose = study.levels / study.doses[:, None]
    peak_time = np.average(study.times, weights=per_dose**4)
    clearance = 1 / np.trapezoid(per_dose, study.times).mean()
    typical = np.array([4 / peak_time, clearance, 1 / per_dose.max(axis=1).mean()])
    return {"typical": typical, "spread": np.full(3, 0.3), "noise": 0.2 * study.levels.mean()}


def interval(result: pb.optim.Fit, key: str, *index: int) -> tuple[float, float]:
    """A 95% interval, symmetric in the logarithm.

    That fails for a value that may be zero, as a spread may, so that takes the slower profile.
    """
    value, error = (float(np.asarray(x[key])[index]) for x in (result.params, result.stderr))
    if not error < value / 2:
        return result.profile((key, *index))
    return value * np.exp(-1.96 * error / value), value * np.exp(1.96 * error / value)


def simulate(p: dict[str, Any]) -> Study:
    """A study of twelve subjects, whose own typical values and spreads are those of `p`."""
    rng = np.random.default_rng(0)
    doses = np.linspace(3, 6, 12)
    times = np.tile([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24], (12, 1))
    effects = scipy.stats.zscore(rng.standard_normal((12, 3)))
    expected = np.asarray(curves(p, effects, doses, times))
    levels = expected + p["noise"] * rng.standard_normal(times.shape)
    return Study(np.arange(12), doses, times, levels, np.ones(times.shape, bool))


def band(p: dict[str, Any], dose: float, times: np.ndarray) -> np.ndarray:
    """The 5%, 50% and 95% points of the samples of new subjects, with `p` taken as known."""
    effects, errors = np.split(np.random.default_rng(0).standard_normal((4000, 4)), [3], axis=1)
    expected = curves(p, effects, np.full(4000, dose), np.tile(times, (4000, 1)))
    samples = np.asarray(expected + p["noise"] * errors)
    return np.asarray(np.quantile(samples, [0.05, 0.5, 0.95], axis=0))


def plot(study: Study, p: dict[str, Any], effects: np.ndarray) -> Figure:
    """Draws the population's band, the residuals, and the curves of the first twelve subjects."""
    figure = Figure(figsize=(13, 6.5), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=[2, 3], squeeze=False).flat
    times = study.times.max() * np.linspace(0, 1, 80) ** 2
    seen, dose = study.is_seen, float(np.median(study.doses))

    whole, errors = left.subplots(2, height_ratios=[2, 1])
    low, middle, high = band(p, dose, times)
    scaled = study.levels * dose / study.doses[:, None]
    whole.fill_between(times, low, high, alpha=0.2, label="90% of new subjects' samples")
    whole.plot(times, middle, label="their median")
    whole.plot(study.times[seen], scaled[seen], "k.", label=f"measured, scaled to {dose:.2g} mg/kg")
    whole.set(title="The population", xlabel="hours", ylabel="concentration (mg/L)")
    whole.legend()
    expected = np.asarray(curves(p, effects, study.doses, study.times))
    errors.axhspan(-1.96 * float(p["noise"]), 1.96 * float(p["noise"]), color="0.9")
    errors.plot(study.times[seen], (study.levels - expected)[seen], "k.")
    errors.set(title="Residuals, in the noise's 95%", xlabel="hours", ylabel="mg/L")

    grid = np.tile(times, (len(effects), 1))
    own, typical = (np.asarray(curves(p, x, study.doses, grid)) for x in (effects, 0 * effects))
    for i, axes in enumerate(right.subplots(3, 4, sharex=True, sharey=True).flat):
        if i >= len(effects):
            axes.set_visible(False)
            continue
        axes.plot(times, typical[i], "--", color="0.6", label="typical")
        axes.plot(times, own[i], color="tab:red", label="own")
        axes.plot(study.times[i], study.levels[i], "k.")
        axes.set_title(f"subject {study.names[i]}", fontsize=10)
    right.axes[0].legend(fontsize=8)
    right.supxlabel("hours", fontsize=10)
    return figure


def report(study: Study, result: pb.optim.Fit, effects: np.ndarray) -> None:
    """Prints the estimates, and checks of what the model assumes."""
    p = result.params

    def shown(key: str, *index: int) -> str:
        low, high = interval(result, key, *index)
        return f"{np.asarray(p[key])[index]:#.3g} ({low:#.3g} to {high:#.3g})"

    print(f"  {'with 95% intervals':20} {'typical':28} spread of the logarithm")
    for i, name in enumerate(QUANTITIES):
        print(f"  {name:20} {shown('typical', i):28} {shown('spread', i)}")
    print(f"  {'noise (mg/L)':20} {shown('noise')}")
    print(f"On a bound: {', '.join(support.on_bounds(result)) or 'none'}.")

    expected = np.asarray(curves(p, effects, study.doses, study.times))
    is_early = np.arange(expected.shape[1]) <= expected.argmax(axis=1)[:, None]
    early, late = ((study.levels - expected)[study.is_seen & x] for x in (is_early, ~is_early))
    print(f"RMS residual: {support.rms(early):.2f} up to each peak, {support.rms(late):.2f} after.")
    if late.size and support.rms(early) > 2 * support.rms(late):
        print(
            "  So the noise is not of one size, as the model assumes, and the intervals are rough."
        )
    if np.all(effects[:, 1:].std(axis=0) > 0):
        correlation = scipy.stats.pearsonr(effects[:, 1], effects[:, 2])
        print(f"Correlation of the subjects' clearances and volumes: {correlation.statistic:.2f}.")
        if correlation.pvalue < 0.01:
            print("  So the effects are not independent, as the model assumes.")


def main(path: Path | None) -> Figure:
    """Fits the study at `path`, or a simulated one."""
    if path is None:
        print("No file given: fitting a study generated by the model, from:")
        print(" ", ", ".join(f"{name} {value}" for name, value in PLANTED.items()))
    study = by_subject(*read_columns(path, COLUMNS)) if path else simulate(PLANTED)
    print(f"{len(study.names)} subjects, {study.is_seen.sum()} samples.")
    result, effects = fit(study)
    report(study, result, effects)
    return plot(study, result.params, effects)


if __name__ == "__main__":
    support.run(main, __doc__, "theophylline.png")
