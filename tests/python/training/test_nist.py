"""The 27 nonlinear regressions of NIST's Statistical Reference Datasets, with default settings."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

DATA = Path(__file__).parents[4] / "shared" / "data" / "nist"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason=f"NIST's files are not in {DATA}")


def saturation(b, x):
    return b[0] * (1 - pb.exp(-b[1] * x))


def chwirut(b, x):
    return pb.exp(-b[0] * x) / (b[1] + b[2] * x)


def rational(b, x):
    degree = len(b) // 2
    powers = x[:, None] ** np.arange(degree + 1)
    return powers @ b[: degree + 1] / (1 + powers[:, 1:] @ b[degree + 1 :])


def peaks(b, x):
    bumps = sum(b[i] * pb.exp(-(((x - b[i + 1]) / b[i + 2]) ** 2)) for i in (2, 5))
    return b[0] * pb.exp(-b[1] * x) + bumps


def decays(b, x):
    return sum(b[i] * pb.exp(-b[i + 1] * x) for i in (0, 2, 4))


def cycles(b, x):
    angles = [(1, 2 * np.pi * x / 12), (4, 2 * np.pi * x / b[3]), (7, 2 * np.pi * x / b[6])]
    return b[0] + sum(b[i] * pb.cos(angle) + b[i + 1] * pb.sin(angle) for i, angle in angles)


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": saturation,
    "Chwirut1": chwirut,
    "Chwirut2": chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": cycles,
    "Eckerle4": lambda b, x: b[0] / b[1] * pb.exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": peaks,
    "Gauss2": peaks,
    "Gauss3": peaks,
    "Hahn1": rational,
    "Kirby2": rational,
    "Lanczos1": decays,
    "Lanczos2": decays,
    "Lanczos3": decays,
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * pb.exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * pb.exp(-x * b[3]) + b[2] * pb.exp(-x * b[4]),
    "Misra1a": saturation,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, time, heat: b[0] - b[1] * time * pb.exp(-b[2] * heat),
    "Rat42": lambda b, x: b[0] / (1 + pb.exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + pb.exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - pb.atan(b[2] / (x - b[3])) / np.pi,
    "Thurber": rational,
}


def read(name):
    """The residuals, and the table's columns: two starts, the values and their deviations."""
    text = (DATA / f"{name}.dat").read_text()
    table = np.loadtxt(re.findall(r"^ +b\d+ *=(.*)$", text, re.M))
    y, *predictors = np.loadtxt(text.splitlines()[60:]).T
    observed = np.log(y) if name == "Nelson" else y
    return lambda b: MODELS[name](b, *predictors) - observed, table.T


@pytest.mark.parametrize("start", [1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_certified_values(name, start):
    residuals, (*starts, values, deviations) = read(name)
    fit = pb.optim.least_squares(residuals, starts[start - 1])
    assert fit.ok, fit.message
    assert_allclose(fit.params, values, rtol=1e-6)
    # Lanczos1's residuals are 1e-13 of its data, so float64 holds three digits of them.
    assert_allclose(fit.stderr, deviations, rtol=3e-3 if name == "Lanczos1" else 1e-6)
