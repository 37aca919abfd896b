"""Samples the posterior of the Lotka-Volterra model of lynx_hare.py, by NUTS through its solve.

Each species has lognormal errors of its own size. The CSV file needs the columns year, hare and
lynx.
"""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import lynx_hare
import pullback as pb
import support

SPECIES = {"hares": "tab:blue", "lynxes": "tab:red"}
RATES = lynx_hare.NAMES[:4]
FORECAST_YEARS = 10


def log_populations(p: dict[str, Any], years: np.ndarray) -> pb.Array:
    """The model of `lynx_hare`, for parameters by name."""
    values = pb.concat([pb.stack([p[name] for name in RATES]), p["first"]])
    return lynx_hare.log_populations(pb.log(values), years)


def log_density(p: dict[str, Any], years: np.ndarray, counts: np.ndarray) -> pb.Array:
    """The log posterior of positive parameters, up to a constant.

    The priors follow a typical count, so that its unit does not matter. At 20 they are those of
    posteriordb's hudson_lynx_hare-lotka_volterra, which is Bob Carpenter's case study.
    """
    norm, lognorm = pb.stats.norm, pb.stats.lognorm
    typical = pb.exp(pb.mean(pb.log(counts)))
    prior = (
        pb.sum(norm.logpdf(pb.stack([p["a"], p["c"]]), 1, 0.5))
        + pb.sum(norm.logpdf(pb.stack([p["b"], p["d"]]), 1 / typical, 1 / typical))
        + pb.sum(lognorm.logpdf(p["first"], 1, scale=typical / 2))
        + pb.sum(lognorm.logpdf(p["noise"], 1, scale=np.exp(-1)))
    )
    return prior + pb.sum(norm.logpdf(pb.log(counts), log_populations(p, years), p["noise"]))


def sample(years: np.ndarray, counts: np.ndarray, **options: Any) -> pb.infer.Samples:
    """Starts from the least-squares fit, since a cycle of the wrong length can trap a chain."""
    fit = lynx_hare.fit(years, counts)
    start = dict(zip(RATES, fit.values[:4], strict=True))
    start |= {"first": fit.values[4:], "noise": np.full(2, fit.rms)}
    return pb.infer.sample(
        log_density, start, args=(years, counts), bounds=(0, None), seed=0, **options
    )


def pooled(samples: pb.infer.Samples) -> dict[str, np.ndarray]:
    """The draws of all the chains, along one axis."""
    return {name: np.concatenate(np.asarray(x)) for name, x in samples.draws.items()}


def predict(draws: dict[str, np.ndarray], years: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each draw, the logarithms of the populations, and of counts of them with new errors."""
    logs = np.asarray(pb.jit(pb.vmap(lambda p: log_populations(p, years)))(draws))
    errors = draws["noise"][:, None] * np.random.default_rng(0).standard_normal(logs.shape)
    return logs, logs + errors


def check(draws: dict[str, np.ndarray], years: np.ndarray, counts: np.ndarray) -> dict[str, Any]:
    """Compares the counts with their replicates.

    For each species it returns the share of counts in the 95% band, the lag-one correlation of the
    residuals, and the share of replicates in which that is as high.
    """
    logs, replicates = predict(draws, years)
    low, high = np.exp(np.quantile(replicates, [0.025, 0.975], axis=0))
    seen, expected = (
        np.apply_along_axis(support.lag_one, 1, x - logs) for x in (np.log(counts), replicates)
    )
    return {
        "covered": np.mean((low < counts) & (counts < high), axis=0),
        "lag_one": seen.mean(axis=0),
        "p": np.mean(expected >= seen, axis=0),
    }


def plot(draws: dict[str, np.ndarray], years: np.ndarray, counts: np.ndarray) -> Figure:
    """Draws the predictive bands beside the marginals and the pairs of the four rates."""
    figure = Figure(figsize=(13, 6), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False).flat
    times = np.linspace(years[0], years[-1] + FORECAST_YEARS, 200)
    logs, replicates = predict(draws, times)
    replicates = logs + (replicates - logs)[:, :1]  # One error for all times keeps a band smooth.
    panels = left.subplots(2, sharex=True)
    for i, (axes, (name, color)) in enumerate(zip(panels, SPECIES.items(), strict=True)):
        for x, alpha, label in [(replicates, 0.15, "a new count"), (logs, 0.35, "the population")]:
            band = np.exp(np.quantile(x[..., i], [0.025, 0.975], axis=0))
            axes.fill_between(times, *band, color=color, alpha=alpha, lw=0, label=f"{label}, 95%")
        axes.plot(years, counts[:, i], "ko", markersize=4, label="counted")
        axes.set(ylabel=name, ylim=(0, 1.2 * axes.get_ylim()[1]))
        axes.legend(ncols=3, loc="upper center")
    panels[-1].set_xlabel("year")
    left.suptitle("Posterior predictive bands")

    for (row, column), axes in np.ndenumerate(right.subplots(4, 4, sharex="col")):
        x, y = draws[RATES[column]], draws[RATES[row]]
        if row == column:
            axes.hist(x, bins=40, color="0.4")
        elif row > column:
            axes.plot(x, y, ".", color="0.2", markersize=1.5, alpha=0.25)
        else:
            axes.set_visible(False)
        if row == 3:
            axes.set_xlabel(RATES[column])
        if column == 0 and row > 0:
            axes.set_ylabel(RATES[row])
        else:
            axes.set_yticks([])
    right.suptitle("The rates, alone and in pairs")
    return figure


def main(path: Path | None) -> Figure:
    """Samples for the counts at `path`, or for simulated ones."""
    years, counts = lynx_hare.load(path)
    samples = sample(years, counts)
    print(samples)
    draws = pooled(samples)
    checks = check(draws, years, counts)
    for name, covered, lag_one, p in zip(SPECIES, *checks.values(), strict=True):
        print(
            f"The {name}: {covered:.0%} of counts in the 95% band. The residuals' lag-one "
            f"correlation is {lag_one:.2f}, which {p:.1%} of replicates reach."
        )
    if np.any(checks["p"] < 0.05):
        print(
            "So the errors are less independent than assumed, and the intervals may be too narrow."
        )
    return plot(draws, years, counts)


if __name__ == "__main__":
    support.run(main, __doc__, "lynx_hare_posterior.png")
