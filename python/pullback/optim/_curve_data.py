"""The data of `curve_fit`, checked and weighted as SciPy's are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback import _core, linalg
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located
from pullback._options import flag
from pullback.optim._bounds import as_real
from pullback.optim._unknowns import Vector

_POLICIES = ("omit", "propagate", "raise")


def refuse(message: str) -> InvalidValueError:
    """The error for a bad argument of `curve_fit`."""
    return located(InvalidValueError, f"curve_fit: {message}")


def inexact(name: str, given: object, check_finite: bool = False) -> NDArray[Any]:
    """An argument of `curve_fit` as float64 or complex128."""
    try:
        array = np.asarray(given)
        if array.dtype.kind in "mM" and name != "xdata":  # SciPy's users fit against dates.
            raise TypeError("divide times by their unit")
        array = array.astype(complex if np.iscomplexobj(array) else float)
    except (TypeError, ValueError) as error:
        raise refuse(f"`{name}` must be numbers, but is {given!r:.60}: {error}.") from None
    if check_finite and not np.isfinite(array).all():
        raise refuse(f"array must not contain infs or NaNs, but `{name}` does.")
    return array


def floats(name: str, given: object, check_finite: bool = False) -> Vector:
    """The same, for one that must be real."""
    array = inexact(name, given, check_finite)
    if np.iscomplexobj(array):
        raise refuse(f"`{name}` is complex, but must be real.")
    return array


class CurveData:
    """The points to fit.

    Attributes:
        x: As the model gets it. Lists, tuples and arrays become float64 or complex128.
        y: An array.
    """

    def __init__(
        self, xdata: Any, ydata: Any, sigma: Any, check_finite: bool | None, nan_policy: str | None
    ) -> None:
        if not (nan_policy is None or (isinstance(nan_policy, str) and nan_policy in _POLICIES)):
            raise refuse("`nan_policy` must be one of {None, 'raise', 'omit'}.")
        checks = (
            nan_policy is None
            if check_finite is None
            else flag("curve_fit", "check_finite", check_finite)
        )
        self.y = inexact("ydata", ydata, checks)
        is_array = isinstance(xdata, list | tuple | np.ndarray | Array)
        self.x = inexact("xdata", xdata, checks) if is_array else xdata
        self._sigma = None if sigma is None else floats("sigma", sigma)
        if self.y.size == 0:
            raise refuse("`ydata` must not be empty!")
        if not checks and nan_policy is not None:
            self._apply(nan_policy)
        self._factor = self._covariance_factor()

    def residuals(self, predicted: Any) -> Array:
        """As a vector, each in units of its error. A complex one is its two parts in turn."""
        if predicted is None:
            raise located(InvalidTypeError, "curve_fit: `f` returned None. Is a `return` missing?")
        model = _core.asarray(predicted)
        model = _core.astype(model, np.complex128 if model.dtype.kind == "c" else np.float64)
        # A column less a row would be a table of every pair.
        if self.y.size > 1 and model.ndim > self.y.ndim and model.size != 1:
            message = f"curve_fit: `f` returned shape {model.shape}, but `ydata` has"
            raise located(ShapeError, f"{message} {self.y.shape}.")
        misfit = (model - self.y).ravel()
        if self._factor is not None:
            return linalg.solve_triangular(self._factor, as_real(misfit), lower=True).ravel()
        return as_real(misfit if self._sigma is None else misfit / self._sigma.ravel()).ravel()

    def _apply(self, nan_policy: str) -> None:
        if nan_policy == "propagate":
            raise refuse("`nan_policy='propagate'` is not supported by this function.")
        x = inexact("xdata", self.x) if hasattr(self.x, "__array__") else None
        if not (np.isnan(self.y).any() or (x is not None and np.isnan(x).any())):
            return
        if nan_policy == "raise":
            raise refuse("The input contains nan values.")
        if x is None or x.shape[-1:] != self.y.shape:
            raise refuse("To omit NaNs, `xdata` must be an array whose last axis is like `ydata`.")
        kept = ~(np.isnan(x).reshape(-1, self.y.size).any(axis=0) | np.isnan(self.y))
        if not kept.any():
            raise refuse("Every point has a NaN, so none is left to fit.")
        if self._sigma is not None and self._sigma.shape in (kept.shape, kept.shape * 2):
            self._sigma = self._sigma[np.ix_(*[kept] * self._sigma.ndim)]
        self.x, self.y = x[..., kept], self.y[kept]

    def _covariance_factor(self) -> Vector | None:
        """L, if `sigma` is a matrix L L^T."""
        sigma, count = self._sigma, self.y.size
        if sigma is None:
            return None
        if sigma.size == 1 or sigma.shape == (count,):
            if np.isnan(sigma).any() or not sigma.all():
                raise refuse("`sigma` must not be zero or NaN.")
            return None
        if sigma.shape != (count, count):
            raise refuse(f"`sigma` has incorrect shape. It is {sigma.shape} for {count} points.")
        try:
            return np.linalg.cholesky(floats("sigma", sigma, check_finite=True)).astype(float)
        except np.linalg.LinAlgError:
            raise refuse("`sigma` must be positive definite.") from None
