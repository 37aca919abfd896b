"""The likelihood of a mean beat under the heart model, its maximum, and what it determines.

    mean beat = the model's settled beat + the model's own error + what varies between beats

The model's own error is the same in every beat, so a longer recording does not reduce it. It is a
smooth periodic Gaussian process, plus errors of timing, which matter where the pressure is steep.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.stats

import heart_model
import pullback as pb
from csv_columns import DataError
from heart_beats import EDGES, PHASES, Beats

# What is fitted: its start, and the factor by which it may move.
FREE = {
    "left_ventricle.active_elastance": (2.75, 4.0),
    "ventricles.contraction": (0.34, 1.8),
    "systemic_arteries.resistance": (0.8, 4.0),
    "systemic_arteries.compliance": (1.2, 4.0),
    "aorta.impedance": (0.08, 10.0),
}
# The model's own error: a start and bounds.
ERROR = {
    "error.size": (1.0, (0.01, 100.0)),  # mmHg.
    "error.timing_variance": (1e-5, (0.0, 1e-2)),  # Cycles squared.
}
# Over how much of a cycle it is correlated. One beat shows how rough the error is, but not how much
# of it is slow enough to pass for a change in the parameters. So this is assumed, and is generous.
ERROR_LENGTH = 0.25
# These do not change with the scale of the flow.
PRODUCTS = {
    "resistance x compliance": ("systemic_arteries.resistance", "systemic_arteries.compliance"),
    "impedance x compliance": ("aorta.impedance", "systemic_arteries.compliance"),
    "elastance x compliance": ("left_ventricle.active_elastance", "systemic_arteries.compliance"),
}
# About a standard error of each of the `coordinates` on a real recording.
STEPS = np.array([0.04, 0.01, 0.04, 0.04, 0.04, 0.004])
# By how much the negative log likelihood rises at the ends of a 95% interval.
RISE = scipy.stats.chi2.ppf(0.95, 1) / 2

Parameters = dict[str, Any]


def coordinates(p: Parameters) -> pb.Array:
    """The logarithms of `FREE`, and then the shift of phase."""
    return pb.stack([*(pb.log(p[name]) for name in FREE), p["phase"]])


@pb.jit
def model_beat(x: Any, period: Any) -> pb.Array:
    """The settled beat at `PHASES`, for the `coordinates` x."""
    changes = {name: pb.exp(x[i]) for i, name in enumerate(FREE)} | {"period": period}
    return heart_model.settled_pressure(changes, (EDGES + x[-1]) * period)


model_jacobian = pb.jit(pb.jacfwd(model_beat))


@dataclass
class Expansion:
    """`model_beat` to second order about `centre`.

    A Hessian through the periodic state costs 50 Jacobians, and the profiles need about a hundred.
    """

    centre: np.ndarray
    value: np.ndarray
    slopes: np.ndarray
    curvature: np.ndarray

    def __call__(self, p: Parameters) -> pb.Array:
        """The beat for the parameters `p`."""
        move = coordinates(p) - self.centre
        return self.value + (self.slopes + self.curvature @ move / 2) @ move


def expand(x: np.ndarray, period: float) -> Expansion:
    """The curvature is the mean over `STEPS`, since it jumps when a valve's time passes an edge."""
    slopes = lambda x: np.asarray(model_jacobian(x, period))
    changes = np.stack([slopes(x + step) - slopes(x - step) for step in np.diag(STEPS)], axis=-1)
    return Expansion(x, np.asarray(model_beat(x, period)), slopes(x), changes / (2 * STEPS))


def own_error(p: Parameters, beats: Beats) -> pb.Array:
    """The covariance of the model's own error. Its smooth part is Matern 3/2, round a circle."""
    distance = np.abs(np.sin(np.pi * (PHASES[:, None] - PHASES))) / np.pi / ERROR_LENGTH
    steepness = (np.roll(beats.mean, -1) - np.roll(beats.mean, 1)) * len(PHASES) / 2
    smooth = p["error.size"] ** 2 * (1 + distance) * pb.exp(-distance)
    return smooth + p["error.timing_variance"] * np.diag(steepness**2)


def factor(p: Parameters, beats: Beats) -> pb.Array:
    """The Cholesky factor of the covariance of the residuals."""
    return pb.linalg.cholesky(own_error(p, beats) + beats.covariance_of_mean())


def whitened(p: Parameters, beats: Beats, model: Any) -> pb.Array:
    """The residuals, made independent and standard normal if the noise is as assumed."""
    return pb.linalg.solve_triangular(factor(p, beats), beats.mean - model, lower=True)


def negative_log_likelihood(p: Parameters, beats: Beats, model: Any) -> pb.Array:
    """That of the mean beat, where the model gives `model`, up to a constant."""
    return pb.sum(whitened(p, beats, model) ** 2 / 2 + pb.log(pb.diagonal(factor(p, beats))))


def restricted(beats: Beats, model: Expansion, p: Parameters) -> pb.Array:
    """What is minimised: the likelihood with the adjustment of REML.

    The parameters absorb the slow part of the error. In simulations from the real recording's fit,
    95% intervals cover 94% of the time. With no adjustment and a fitted length they cover 88%.
    """
    slopes = pb.linalg.solve_triangular(factor(p, beats), model.slopes, lower=True)
    absorbed = pb.sum(pb.log(pb.diagonal(pb.linalg.cholesky(slopes.T @ slopes))))
    return negative_log_likelihood(p, beats, model(p)) + absorbed


@dataclass
class Calibration:
    """The maximum of the likelihood, and the model about it."""

    beats: Beats
    fit: pb.optim.Fit
    model: Expansion

    def interval(self, name: str) -> tuple[float, float]:
        """The 95% profile interval, in which the error's parameters are fitted again too.

        It is found on the expansion. Each end then moves by what the model itself gives there, or
        is NaN if the two are far apart.
        """
        best, unravel = pb.tree.ravel(self.fit.params)
        place = pb.tree.leaves({key: key == name for key in self.fit.params}).index(True)
        column = np.nan_to_num(np.asarray(self.fit.covariance)[place], posinf=0, neginf=0)
        estimate, ends = float(best[place]), []
        for end in self.fit.profile(name):
            if end not in bounds()[name] and column[place] > 0:
                moved = unravel(best + column / column[place] * (end - estimate))
                p = moved | {key: self.fit.params[key] for key in ERROR}
                exact, expanded = (
                    float(negative_log_likelihood(p, self.beats, model))
                    for model in (model_beat(coordinates(p), self.beats.period), self.model(p))
                )
                rise = 1 + (exact - expanded) / RISE
                end = estimate + (end - estimate) / np.sqrt(rise) if 1 / 3 < rise < 3 else np.nan
            ends.append(float(np.clip(end, *bounds()[name])))
        return ends[0], ends[1]

    def residual_error(self) -> np.ndarray:
        """The standard deviation of each residual: the noise, less what the fit has absorbed."""
        lower = np.asarray(factor(self.fit.params, self.beats))
        left_over = scipy.linalg.null_space(np.linalg.solve(lower, self.model.slopes).T)
        return np.asarray(np.linalg.norm(lower @ left_over, axis=1))

    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """Where 95% of single beats should lie at each phase, about the fitted model."""
        beat = np.asarray(self.model(self.fit.params))
        reach = 1.96 * np.hypot(self.residual_error(), self.beats.pressures.std(axis=0, ddof=1))
        return beat - reach, beat + reach


def bounds() -> dict[str, tuple[float, float]]:
    """Those of the fit."""
    free = {name: (start / reach, start * reach) for name, (start, reach) in FREE.items()}
    return free | {name: limits for name, (_, limits) in ERROR.items()}


def first_guess(beats: Beats) -> Parameters:
    """Aligns the model with the mean beat, and then minimises the plain squared error."""
    x, reach = np.append(np.log(list(FREE.values())), [[0, 0.25]], axis=0).T
    unshifted = np.asarray(model_beat(x, beats.period))
    shifted = np.array([np.roll(unshifted, -shift) for shift in range(len(PHASES))])
    x[-1] = EDGES[np.argmax(shifted @ beats.mean)]
    x = scipy.optimize.least_squares(  # It takes no second derivatives.
        lambda x: np.asarray(model_beat(x, beats.period)) - beats.mean,
        x,
        lambda x: np.array(model_jacobian(x, beats.period)),
        bounds=(x - 0.99 * reach, x + 0.99 * reach),
        ftol=1e-3,
    ).x
    error = {name: start for name, (start, _) in ERROR.items()}
    return dict(zip(FREE, np.exp(x[:-1]), strict=True)) | {"phase": x[-1]} | error


def calibrate(beats: Beats) -> Calibration:
    """Maximises the likelihood of an expansion about the last maximum, until that stays put."""
    p = first_guess(beats)
    for _ in range(12):
        model = expand(np.asarray(coordinates(p)), beats.period)
        fit = pb.optim.minimize(partial(restricted, beats, model), p, bounds=bounds())
        p = fit.params
        if np.all(np.abs(np.asarray(coordinates(p)) - model.centre) < 0.2 * STEPS):
            return Calibration(beats, fit, model)
    raise DataError("the fit does not settle. Is this a recording of arterial pressure?")


def uncertain_factors(calibration: Calibration, priors: list[float]) -> dict[str, np.ndarray]:
    """To within what factor the record gives each of the model's parameters, if none is held.

    Before the record, each is known to within a factor: there is a result for each of `priors`.
    All are 95% limits, with the model taken as linear in the logarithms. `PRODUCTS` come last.
    """
    beats, p = calibration.beats, calibration.fit.params
    values = heart_model.DEFAULTS | {name: p[name] for name in FREE} | {"blood_volume": 1.0}
    del values["period"]

    def beat(logs: pb.Array) -> pb.Array:
        changes = {name: value * pb.exp(logs[i]) for i, (name, value) in enumerate(values.items())}
        start = heart_model.INITIAL_STATE * changes.pop("blood_volume")
        edges = (EDGES + p["phase"] + logs[-1]) * beats.period
        return heart_model.settled_pressure(changes | {"period": beats.period}, edges, start)

    slopes = pb.jacfwd(beat)(np.zeros(len(values) + 1))
    slopes = np.asarray(pb.linalg.solve_triangular(factor(p, beats), slopes, lower=True))
    rows = dict(zip(values, np.eye(len(values) + 1), strict=False))
    rows |= {name: rows[first] + rows[second] for name, (first, second) in PRODUCTS.items()}
    has_prior = np.diag([1] * len(values) + [0])  # The phase has none.
    covariances = np.linalg.inv(
        [slopes.T @ slopes + has_prior * (1.96 / np.log(prior)) ** 2 for prior in priors]
    )
    return {name: np.exp(1.96 * np.sqrt(row @ covariances @ row)) for name, row in rows.items()}
