"""What the twin says of a program: its values, its derivatives, and when it cannot say."""

from typing import NamedTuple

import numpy as np

from random_programs.modes import floats, is_float
from random_programs.twin import TWIN, Namespace
from random_programs.twin.solves import UnsolvedError

# A later step is tried where an earlier one crosses a kink or meets too much curvature.
STEPS = (1e-3, 1e-4, 1.5e-5)
# Of a derivative, relative to 1 or to the largest: less certain than this, it proves nothing.
LARGEST_ERROR = 1e-4
GOOD_ERROR = 1e-6
JITTER = 1e-11

# Weights on seven samples: the two derivatives to sixth order, and the two highest differences.
_SLOPE = np.array([-1, 9, -45, 0, 45, -9, 1]) / 60
_CURVATURE = np.array([2, -27, 270, -490, 270, -27, 2]) / 180
_ROUGHNESS = np.array([[-1, 4, -5, 0, 5, -4, 1], [1, -6, 15, -20, 15, -6, 1]])


class InconclusiveError(Exception):
    """The reference cannot tell right from wrong here."""


def values(subject, x, xp=TWIN):
    try:
        with np.errstate(all="ignore"):
            ys = [np.asarray(y) for y in subject.function(xp, *x)]
    except (UnsolvedError, np.linalg.LinAlgError) as error:
        raise InconclusiveError("the twin found no solution") from error
    if not all(np.isfinite(y).all() for y in ys):
        raise InconclusiveError("a result overflows")
    return ys


def flat(arrays):
    return np.concatenate([np.zeros(0), *(np.ravel(np.asarray(x, float)) for x in arrays)])


def scale(x):
    return max(1.0, np.abs(x).max(initial=0))


class Estimate(NamedTuple):
    value: np.ndarray
    error: np.ndarray

    def is_within(self, error):
        return self.error.max(initial=0) <= error * scale(self.value)

    def or_better(self, other):
        better = other.error < self.error
        return Estimate(np.where(better, other.value, self.value), np.fmin(other.error, self.error))


def _differences(along, centre, step):
    """A kink, a jump, noise and truncation all show in the highest differences."""
    samples = np.array([along(k * step) if k else centre for k in range(-3, 4)])
    rounding = 8 * np.finfo(float).eps * np.abs(samples).max(axis=0)
    roughness = np.abs(_ROUGHNESS @ samples).sum(axis=0) + rounding
    return (
        Estimate(_SLOPE @ samples / step, roughness / step),
        Estimate(_CURVATURE @ samples / step**2, roughness / step**2),
    )


def _along(subject, x, centre, direction):
    def along(t):
        moved = [a + t * d if is_float(a) else a for a, d in zip(x, direction, strict=True)]
        return flat(floats(values(subject, moved)))

    slope, curvature = _differences(along, centre, STEPS[0])
    for step in STEPS[1:]:
        if not (slope.is_within(GOOD_ERROR) and curvature.is_within(GOOD_ERROR)):
            finer = _differences(along, centre, step)
            slope, curvature = slope.or_better(finer[0]), curvature.or_better(finer[1])
    return slope, curvature


def derivatives(subject, point):
    """Estimates of J v and of the second derivative along v and w, for all the float results."""
    centre = flat(floats(values(subject, point.x)))
    v, w = ([0 if d is None else d for d in direction] for direction in (point.v, point.w))
    directions = ([(a + sign * b) / 2 for a, b in zip(v, w, strict=True)] for sign in (1, -1))
    (a1, a2), (b1, b2) = (_along(subject, point.x, centre, d) for d in directions)
    return (
        Estimate(a1.value + b1.value, a1.error + b1.error),
        Estimate(a2.value - b2.value, a2.error + b2.error),
    )


class _Jittered:
    """The twin, with noise on the floats that each function is given."""

    def __init__(self, namespace, size):
        self._namespace, self._size = namespace, size

    def __getattr__(self, name):
        f = getattr(self._namespace, name)
        if isinstance(f, Namespace):
            return _Jittered(f, self._size)
        if not callable(f):
            return f
        return lambda *args, **options: f(*map(self._noisy, args, range(len(args))), **options)

    def _noisy(self, x, place):
        """The same at each call, so that a solver still sees a smooth function."""
        if not (isinstance(x, np.ndarray | np.floating) and x.dtype == float):
            return x
        noise = np.sin(1 + place + 2.3 * np.arange(x.size) ** 1.5).reshape(x.shape)
        return x + self._size * noise * (1 + np.abs(x))


def require_stability(subject, x, jitter):
    """Raises if rounding could change the results: at a jump, or where they are ill conditioned."""
    plain = values(subject, x)
    for size in (jitter, -jitter):
        for y, noisy in zip(plain, values(subject, x, _Jittered(TWIN, size)), strict=True):
            response = np.abs(flat([y]) - flat([noisy])).max(initial=0) / scale(flat([y]))
            if response > min(1e5 * jitter, 1e-3):
                raise InconclusiveError("rounding decides a result")
