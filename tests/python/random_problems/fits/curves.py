"""Regressions. The noise is chosen so that the planted parameters are the exact minimum."""

import numpy as np

import pullback as pb
from random_problems.fits.problem import Problem, hold_on_bound, origin_of

T = np.arange(24.0)


def peak(p, exp):
    return p[0] * exp(-0.5 * ((T - p[1]) / p[2]) ** 2) + p[3] + p[4] * T


# Each with typical parameters, and how far from them a start may be.
CURVES = {
    "decay": (lambda p, exp: p[0] * exp(-p[1] * T), [3.0, 0.2], 0.9),
    "decay to a level": (lambda p, exp: p[0] * exp(-p[1] * T) + p[2], [3.0, 0.25, 1.0], 0.6),
    "saturation": (lambda p, exp: p[0] * T / (p[1] + T), [2.0, 5.0], 0.7),
    "growth": (lambda p, exp: p[0] / (1 + exp(-p[1] * (T - p[2]))), [4.0, 0.5, 11.0], 0.3),
    "peak on a slope": (peak, [5.0, 11.0, 2.5, 1.0, 0.1], 0.15),
}


def jacobian(curve, p):
    """By complex steps, which are exact to rounding."""
    return np.stack([curve(p + 1e-30j * e, np.exp).imag / 1e-30 for e in np.eye(len(p))], axis=1)


def planted_noise(rng, slopes, push):
    """Residuals r with J^T r = -push, in errors: a minimum, but for a bound's reaction."""
    basis, triangle = np.linalg.qr(slopes)
    noise = rng.normal(size=len(slopes))
    reaction = np.linalg.solve(triangle.T, push)
    return noise - basis @ (basis.T @ noise + reaction / (np.linalg.norm(reaction) or 1))


def root_diagonal_of_inverse(matrix):
    return np.sqrt(np.diag(np.linalg.inv(matrix)))


def curve(rng):
    name = str(rng.choice(list(CURVES)))
    model, typical, spread = CURVES[name]
    count = len(typical)
    answer, sigma = typical * rng.uniform(0.8, 1.25, count), 10 ** rng.uniform(-6, -1.3)
    slopes = jacobian(model, answer) / sigma
    index, side = rng.integers(count), rng.choice([0, 0, 0, 1, -1])
    noise = planted_noise(rng, slopes, side * np.eye(count)[index])
    data = model(answer, np.exp) - sigma * noise
    bends = [
        noise @ (jacobian(model, answer + h) - jacobian(model, answer - h)) / (2 * h.sum() * sigma)
        for h in 1e-5 * np.diag(answer)
    ]
    problem = Problem(
        name,
        lambda p: (model(p, pb.exp) - data) / sigma,
        answer * (1 + spread * rng.uniform(-1, 1, count)),
        is_squares=True,
        answer=answer,
        errors=root_diagonal_of_inverse(slopes.T @ slopes + bends),
        linear_errors=root_diagonal_of_inverse(slopes.T @ slopes),
        squares=noise @ noise,
        rank=count,
        lower=0.0 if name == "saturation" else -np.inf,  # There are other minima among its poles.
    )
    return hold_on_bound(problem, index, side) if side else problem


def line(rng):
    """a + b x, where x has an origin of its own. The closed forms are in the centred x."""
    origin, centred = origin_of(rng), T - T.mean()
    x, y = origin + T, rng.normal() * centred + rng.normal(0, 5) + rng.normal(size=len(T))
    slope, spread = centred @ y / (centred @ centred), centred @ centred
    side = rng.choice([0, 0, 0, 1, -1])
    slope -= side * rng.uniform(0.1, 3) / np.sqrt(spread)
    errors = np.sqrt([1 / len(T) + x.mean() ** 2 / spread, 1 / spread])
    problem = Problem(
        f"line from {origin:g}",
        lambda p: p[0] + p[1] * x - y,
        rng.choice([0.0, 1.0, 1e-9, -30.0], 2),
        is_squares=True,
        answer=np.array([y.mean() - slope * x.mean(), slope]),
        errors=errors,
        linear_errors=errors,
        squares=np.sum((y - y.mean() - slope * centred) ** 2),
        rank=2,
    )
    return hold_on_bound(problem, 1, side) if side else problem


def redundant_line(rng):
    """Its slope is the sum or the product of two parameters, or a third is not used."""
    y = rng.uniform(0.5, 2) * T + rng.normal(0, 5) + rng.normal(size=len(T))
    design = np.stack([np.ones_like(T), T], axis=1)
    answer, (squares,), *_ = np.linalg.lstsq(design, y)
    errors = root_diagonal_of_inverse(design.T @ design)
    how = str(rng.choice(["sum", "product", "unused"]))
    slope = {"sum": np.add, "product": np.multiply, "unused": lambda a, _: a}[how]
    is_known = np.array([True, how == "unused", False])
    errors = np.where(is_known, np.append(errors, 0), np.inf)
    return Problem(
        f"line with a redundant parameter ({how})",
        lambda p: p[0] + slope(p[1], p[2]) * T - y,
        rng.uniform(0.5, 3, 3),
        is_squares=True,
        answer=np.where(is_known, np.append(answer, 0), np.nan),
        errors=errors,
        linear_errors=errors,
        squares=squares,
        rank=2,
    )


def lost_decay(rng):
    """From a rate at which the curve has vanished before the second sample."""
    model, answer = CURVES["decay"][0], np.array([3.0, 0.2]) * rng.uniform(0.8, 1.25, 2)
    slopes = jacobian(model, answer) / 1e-6
    noise = planted_noise(rng, slopes, np.zeros(2))
    data, errors = model(answer, np.exp) - 1e-6 * noise, root_diagonal_of_inverse(slopes.T @ slopes)
    return Problem(
        "decay from a plateau",
        lambda p: (model(p, pb.exp) - data) / 1e-6,
        np.array([1.0, 10 ** rng.uniform(1.5, 6)]),
        is_squares=True,
        answer=answer,
        errors=errors,
        linear_errors=errors,
        squares=noise @ noise,
        rank=2,
        lower=0.0,
        may_be_lost=True,
    )
