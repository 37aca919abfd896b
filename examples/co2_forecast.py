"""Forecasts atmospheric CO2 with a Gaussian process, holding out the last ten years.

The hyperparameters follow the gradient of the marginal likelihood, through a Cholesky factor whose
size is unknown when the function is traced. The CSV file needs the columns decimal_year and
co2_ppm, and twenty years or more.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import pullback as pb
import support
from csv_columns import Column, DataError, read_columns

COLUMNS = [
    Column(["decimal_year", "decimal_date"], low=1700, high=2300),
    Column(["co2_ppm", "co2", "average"], low=100, high=2000),
]
HELD_OUT_YEARS = 10

# Rough guesses. Sizes are in ppm and scales in years.
START = {
    "trend_size": 50.0,
    "trend_scale": 50.0,
    "season_size": 2.0,
    "season_scale": 100.0,
    "season_smoothness": 1.0,
    "irregular_size": 0.5,
    "irregular_scale": 1.0,
    "weather_size": 0.1,
    "weather_scale": 0.1,
    "noise": 0.1,
}
REACH = 30  # The factor by which each may move. The noise then keeps the covariance definite.
# The Mauna Loa record does not determine this. Left free, it goes to infinity on the years up to
# 1991 and to 0.02 on those up to 2016, and gains 0.5 or less in the log likelihood.
IRREGULAR_SHAPE = 1.0


@dataclass
class Forecast:
    """The fit of the logarithms of `START`, and the distribution of new measurements."""

    fit: pb.optim.Fit
    mean: np.ndarray
    deviation: np.ndarray


def from_logs(logs: dict[str, Any]) -> dict[str, pb.Array]:
    """Returns the hyperparameters, given their logarithms."""
    return {name: pb.exp(value) for name, value in logs.items()}


def kernel(h: dict[str, pb.Array], lag: Any) -> pb.Array:
    """The covariance of Rasmussen and Williams, Gaussian Processes for Machine Learning, 5.4.3."""

    def exponent(term: str) -> pb.Array:
        return 0.5 * (lag / h[f"{term}_scale"]) ** 2

    out_of_season = 2 * (pb.sin(np.pi * lag) / h["season_smoothness"]) ** 2
    return (
        h["trend_size"] ** 2 * pb.exp(-exponent("trend"))
        + h["season_size"] ** 2 * pb.exp(-exponent("season") - out_of_season)
        + h["irregular_size"] ** 2
        * (1 + exponent("irregular") / IRREGULAR_SHAPE) ** -IRREGULAR_SHAPE
        + h["weather_size"] ** 2 * pb.exp(-exponent("weather"))
    )


def factor(h: dict[str, pb.Array], years: Any) -> pb.Array:
    """Returns the Cholesky factor of the covariance of measurements at `years`."""
    noise = h["noise"] ** 2 * pb.eye(years.shape[0])
    return pb.linalg.cholesky(kernel(h, years[:, None] - years[None, :]) + noise)


def negative_log_likelihood(logs: dict[str, Any], years: pb.Array, centred: pb.Array) -> pb.Array:
    """The negative log marginal likelihood, up to a constant."""
    lower = factor(from_logs(logs), years)
    whitened = pb.linalg.solve_triangular(lower, centred, lower=True)
    return pb.sum(0.5 * whitened**2 + pb.log(pb.diagonal(lower)))


# One trace serves records of every length.
loss = pb.jit(negative_log_likelihood, shapes=[None, ("n",), ("n",)])


def forecast(years: np.ndarray, co2: np.ndarray, new_years: np.ndarray) -> Forecast:
    """Fits the hyperparameters to a record, and predicts the measurements at `new_years`."""
    centred = co2 - co2.mean()
    start = {name: np.log(guess) for name, guess in START.items()}
    bounds = {name: (x - np.log(REACH), x + np.log(REACH)) for name, x in start.items()}
    fit = pb.optim.minimize(loss, start, args=(years, centred), bounds=bounds)
    h = from_logs(fit.params)
    lower = factor(h, years)
    whitened = pb.linalg.solve_triangular(lower, centred, lower=True)
    cross = pb.linalg.solve_triangular(lower, kernel(h, years[:, None] - new_years), lower=True)
    variance = kernel(h, 0.0) + h["noise"] ** 2 - pb.sum(cross**2, axis=0)
    return Forecast(
        fit=fit,
        mean=np.asarray(whitened @ cross + co2.mean()),
        deviation=np.asarray(pb.sqrt(variance)),
    )


def monthly_means(years: np.ndarray, co2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorts a record and averages each month, which bounds the size of the covariance."""
    # The first of a month may have been rounded down.
    _, month, counts = np.unique(
        np.floor(12 * years + 0.1), return_inverse=True, return_counts=True
    )
    return np.bincount(month, years) / counts, np.bincount(month, co2) / counts


def packaged_record() -> list[np.ndarray]:
    """Returns the weekly Mauna Loa record of 1958 to 2001 that statsmodels ships."""
    from statsmodels.datasets import co2

    weeks = co2.load_pandas().data.dropna()
    years = weeks.index.year + (weeks.index.day_of_year - 0.5) / 365.25
    return [years.to_numpy(), weeks["co2"].to_numpy()]


def plot(years: np.ndarray, co2: np.ndarray, is_held_out: np.ndarray, result: Forecast) -> Figure:
    """Draws the forecast and its 95% band on the whole record, and close up."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    whole, close = figure.subplots(1, 2)
    past, future = ~is_held_out, years[is_held_out]
    low, high = result.mean - 1.96 * result.deviation, result.mean + 1.96 * result.deviation
    whole.plot(years[past], co2[past], color="black", linewidth=0.7, label="measured, for training")
    for axes in (whole, close):
        axes.plot(future, co2[is_held_out], "r.", markersize=3, label="measured, held out")
        axes.plot(future, result.mean, linewidth=1, label="forecast")
        axes.fill_between(future, low, high, alpha=0.25, label="its 95% band")
        axes.set(xlabel="year", ylabel="CO2 (ppm)")
    whole.legend()
    whole.set_title("The record")
    close.set_title(f"Held out: RMSE {support.rms(result.mean - co2[is_held_out]):.2f} ppm")
    return figure


def main(path: Path | None) -> Figure:
    """Forecasts the end of the record at `path`, or of the one in statsmodels."""
    if path is None:
        print("No file given: using the Mauna Loa record of 1958 to 2001 from statsmodels.")
    years, co2 = monthly_means(*(read_columns(path, COLUMNS) if path else packaged_record()))
    is_held_out = years > years[-1] - HELD_OUT_YEARS + 1 / 24
    count = np.sum(~is_held_out)
    if count < 120:
        raise DataError(f"the fit needs 120 months before the last ten years, but has {count}.")
    print(f"Fitting {count} months, and holding out {np.sum(is_held_out)}.")
    result = forecast(years[~is_held_out], co2[~is_held_out], years[is_held_out])
    print(f"  {'':18} {'guess':>6} {'fitted':>7}  standard error of the logarithm")
    held = support.on_bounds(result.fit)
    for name, guess in START.items():
        value, error = np.exp(float(result.fit.params[name])), float(result.fit.stderr[name])
        remark = "on its bound, so not an estimate" if name in held else f"{error:.2f}"
        print(f"  {name:18} {guess:6.3g} {value:7.3g}  {remark}")
    print(f"On a bound: {', '.join(held) or 'none'}.")
    errors = result.mean - co2[is_held_out]
    covered = np.mean(np.abs(errors) < 1.96 * result.deviation)
    print(f"Held-out RMSE: {support.rms(errors):.2f} ppm, with {covered:.0%} in the 95% band.")
    return plot(years, co2, is_held_out, result)


if __name__ == "__main__":
    support.run(main, __doc__, "co2_forecast.png")
