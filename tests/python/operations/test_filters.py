"""Convolutions of any rank, recursive filters, and the functions of images."""

import numpy as np
import scipy.ndimage
import scipy.signal

from checker import Arg, Failure, against, check_each


def filters(xp, b, a, x, zi):
    return xp.signal.lfilter(b, a, x, 0, zi)


def complex_filter(xp, a, x):
    y = xp.signal.lfilter([1.0, 0.5], a * np.array([2, 0.5j, 0.3 + 0.2j]), x)
    return y.real, y.imag


CASES = [
    against(
        scipy,
        "convolve",
        lambda xp, a, v: [xp.signal.convolve(a, v), xp.signal.correlate2d(a, v, "same", "symm")],
        [Arg("n", "m"), Arg(2, "k")],
        lengths=(1, 2, 60),
        n=2,
        failures=[Failure((np.ones((0, 2)), np.ones((2, 2))), ValueError, "an array is empty")],
    ),
    against(
        scipy,
        "lfilter",
        filters,
        [
            Arg(2),
            Arg(3, make=lambda rng, _: rng.uniform(0.5, 1, 3) * [2, -1, 0.5]),
            Arg("n", 2),
            Arg(2, 2),
        ],
        lengths=(1, 2, 9),
        failures=[
            Failure(
                (np.ones(2), np.zeros(3), np.ones((4, 2)), np.ones((2, 2))), ValueError, "is zero"
            )
        ],
    ),
    against(
        scipy,
        "complex lfilter",
        complex_filter,
        [Arg(3, low=0.5), Arg("n")],
        lengths=(1, 9),
        float32=False,
    ),
    against(
        scipy,
        "gaussian_filter",
        lambda xp, x, sigma: xp.ndimage.gaussian_filter(x, sigma, (0, 1), radius=2),
        [Arg("n", 4), Arg(2, low=0.7, high=1.5)],
        lengths=(0, 1, 9),
    ),
    against(
        scipy,
        "map_coordinates",
        lambda xp, x, at: xp.ndimage.map_coordinates(x, at, mode="mirror"),
        [Arg("m"), Arg(1, "n", low=-2, high=6)],
        lengths=(0, 1, 9),
    ),
]

test_operation = check_each(CASES)
