"""Polynomials, interpolators, integrals and distances, in every mode."""

import numpy as np
import scipy

import pullback as pb
from checker import Arg, Case, Failure, against, check_each


def knots(size):
    """From about 0 to about 1."""

    def make(rng, shape):
        return np.linspace(0, 1, shape[0]) + rng.uniform(-0.2, 0.2, shape) / shape[0]

    return Arg(size, make=make)


def inside(*shape):
    return Arg(*shape, low=0.15, high=0.85)


def clipped_wave(p, b):
    return pb.integrate.quad(lambda x: pb.where(x < p[0], pb.cos(p[1] * x), 0), 0, 1 + b)[0]


def on_grid(xp, x, y, table, points):
    return xp.interpolate.RegularGridInterpolator((x, y), table)(points)


FIRST = {"order": 1, "lengths": (2, 5)}
CASES = [
    against(
        np,
        "polynomials",
        lambda xp, p, q: [xp.vander(p), xp.polyder(xp.polyint(xp.polysub(p, q), 2, 1.5))],
        [Arg("n"), Arg("m")],
        **FIRST,
    ),
    against(
        np,
        "polyfit",
        lambda xp, x, y, w: xp.polyfit(x, y, 1, w=w, cov=True),
        [knots("m"), Arg("m"), inside("m")],
        **FIRST,
    ),
    against(
        scipy,
        "simpson",
        lambda xp, y, x: xp.integrate.simpson(y, x),
        [Arg(2, "n"), knots("n")],
        lengths=(1, 2, 3, 6),
        order=1,
    ),
    Case(
        "quad",
        clipped_wave,
        [inside(2), inside()],
        lambda p, b: np.sin(p[0] * p[1]) / p[1],
        failures=[Failure((np.ones(2), np.array(np.nan)), ValueError, "NaN")],
    ),
    against(
        scipy,
        "CubicSpline",
        lambda xp, x, y, t: xp.interpolate.CubicSpline(x, y, bc_type=("natural", "not-a-knot"))(t),
        [knots("m"), Arg("m"), inside(2)],
        lengths=(0, 1, 4),
        order=1,
    ),
    against(
        scipy,
        "PchipInterpolator",
        lambda xp, x, y, t: xp.interpolate.PchipInterpolator(x, y)(t),
        [knots("m"), Arg("m"), inside(2)],
        lengths=(0, 4),
        order=1,
    ),
    against(
        scipy,
        "BSpline",
        lambda xp, t, c, x: xp.interpolate.BSpline(t, c, 2)(x),
        [knots(7), Arg(4), inside("n")],
        **FIRST,
    ),
    against(
        scipy,
        "RegularGridInterpolator",
        on_grid,
        [knots(7), knots("m"), Arg(7, "m"), inside("n", 2)],
        lengths=(0, 1, 5),
    ),
    against(
        scipy,
        "cdist",
        lambda xp, a, b: xp.spatial.distance.cdist(a, b),
        [Arg("n", 3), Arg("m", 3)],
        lengths=(0, 1, 9),
    ),
    against(
        scipy,
        "pdist",
        lambda xp, x: xp.spatial.distance.squareform(xp.spatial.distance.pdist(x, "cosine")),
        [Arg("n", 3)],
        lengths=(1, 5),
        order=1,
    ),
]
test_operation = check_each(CASES)
