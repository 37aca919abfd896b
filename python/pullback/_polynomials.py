"""NumPy's polynomials: vectors of coefficients, from the highest power down."""

from typing import Any, Literal

import numpy as np

from pullback import _core
from pullback._core import poly, polyadd, polyder, polyint, polymul, polysub, roots, vander
from pullback._errors import InvalidValueError, TraceError, located, warn
from pullback._options import choose, flag, to_number
from pullback._typing import ArrayLike

__all__ = [
    "poly",
    "polyadd",
    "polyder",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "roots",
    "vander",
]


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """The coefficients of the least-squares polynomial, from the highest power down.

    It is differentiable in `x`, `y` and `w`. Where the points do not determine it, the result is
    NumPy's, with NumPy's `RankWarning` unless the numbers are unknown, as under `jit`.

    Args:
        x: A vector.
        y: A value for each of `x`, or a row of them to fit each column by itself.
        deg: The degree.
        rcond: Smaller singular values, relative to the largest, count as zero.
        full: Returns `(coefficients, residuals, rank, singular_values, rcond)`.
        w: Weights of the residuals before they are squared: 1 / sigma for errors of size sigma.
        cov: Returns `(coefficients, covariance)`. With "unscaled" the size of the errors comes from
            `w`, and otherwise from the residuals.

    Raises:
        TypeError: The shapes do not fit, as in NumPy.
        LinAlgError: The data are not finite, or a covariance is wanted without full rank.
    """
    scaled = choose("polyfit", "cov", cov, {False: None, True: True, "unscaled": False})
    if not abs(number := to_number("polyfit", "deg", deg)) < 2**31:
        raise located(InvalidValueError, f"polyfit: `deg` is {deg}, which is no degree.")
    degree, full = int(number), flag("polyfit", "full", full)
    found = _core.polyfit(x, y, degree, w, rcond, None if full else scaled)
    coefficients, residuals, rank, singular_values, bound, covariance = found
    try:
        is_deficient = int(rank) <= degree
    except TraceError:
        is_deficient = False
    if full:
        count = _core.asarray(x).shape[0]
        is_exact = is_deficient or (isinstance(count, int) and count <= degree + 1)
        residuals = residuals.ravel()
        return coefficients, residuals[:0] if is_exact else residuals, rank, singular_values, bound
    if is_deficient:
        warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning)
    return coefficients if scaled is None else (coefficients, covariance)
