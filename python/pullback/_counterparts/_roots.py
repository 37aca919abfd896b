"""`scipy.optimize`'s root finders, by `root`.

The root is right to rounding, so it meets any tolerance, and derivatives that are given are not
needed. Where SciPy warns and returns its last try, these raise RootError. Of several roots in a
bracket or near a start, the two may find different ones.
"""

import dataclasses
import sys
from typing import Any

import pullback as pb
from pullback._checks import raise_if
from pullback._core import Array
from pullback._counterparts._calculus import as_arguments
from pullback._counterparts._registry import (
    Function,
    converts,
    floats,
    inexact,
    require,
    require_unset,
)
from pullback.interpolate._fields import static

_MODULE = "scipy.optimize"
_BRACKETING = ("bisect", "brenth", "brentq", "ridder")
_STEPS = 100  # The default of `root`. SciPy's own limits count the steps of other methods.


@dataclasses.dataclass(frozen=True, eq=False)
class RootResults:
    """What `root_scalar` returns. A search that fails raises."""

    root: Array
    converged: bool = static(True)
    flag: str = static("converged")


@converts(_MODULE)
def _fsolve(
    func: Function,
    x0: Any,
    args: Any = (),
    fprime: Function | None = None,
    full_output: int = 0,
    col_deriv: int = 0,
    xtol: float = 1.49012e-8,
    maxfev: int = 0,
    band: Any = None,
    epsfcn: float | None = None,
    factor: float = 100,
    diag: Any = None,
) -> Array:
    require_unset(full_output=full_output)
    residuals = lambda x, _: floats(func(x, *as_arguments(args))).ravel()
    return pb.root(residuals, floats(x0).ravel(), max_steps=max(maxfev, _STEPS))


@converts(_MODULE, *_BRACKETING)
def _bracketed(
    f: Function,
    a: Any,
    b: Any,
    args: Any = (),
    xtol: float = 2e-12,
    rtol: float | None = None,
    maxiter: int = 100,
    full_output: bool = False,
    disp: bool = True,
) -> Array:
    require_unset(full_output=full_output)
    require(disp, "with `disp=False`")
    residual = lambda x, _: floats(f(x, *as_arguments(args))).reshape(())
    a, b = (pb.stop_gradient(floats(end)).reshape(()) for end in (a, b))
    signs = pb.sign(residual(a, None)) * pb.sign(residual(b, None))
    raise_if(signs > 0, ValueError("f(a) and f(b) must have different signs"))
    bracket = pb.minimum(a, b), pb.maximum(a, b)
    return pb.root(residual, a / 2 + b / 2, bracket=bracket, max_steps=max(maxiter, _STEPS))


@converts(_MODULE)
def _newton(
    func: Function,
    x0: Any,
    fprime: Function | None = None,
    args: Any = (),
    tol: float = 1.48e-8,
    maxiter: int = 50,
    fprime2: Function | None = None,
    x1: Any = None,
    rtol: float = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Array:
    require_unset(full_output=full_output)
    require(x1 is None, "with `x1`")
    require(disp, "with `disp=False`")
    residuals = lambda x, _: inexact(func(x, *args)).reshape(x.shape)
    start = inexact(x0)
    if start.dtype.kind != "c":  # SciPy's first step leaves the real line if `func` is complex.
        start = start.astype(residuals(start, None).dtype)
    return pb.root(residuals, start, max_steps=max(maxiter, _STEPS))


@converts(_MODULE)
def _root_scalar(
    f: Function,
    args: Any = (),
    method: str | None = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Any = None,
    x1: Any = None,
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    options: Any = None,
) -> RootResults:
    require_unset(options=options)
    require(fprime is not True and fprime2 is not True, "where `f` also returns its derivatives")
    args, steps = as_arguments(args), maxiter or _STEPS
    if method in (*_BRACKETING, "toms748") or (method is None and bracket is not None):
        require(bracket is not None, f"with `method={method!r}` and no `bracket`")
        return RootResults(_bracketed(f, bracket[0], bracket[1], args, maxiter=steps))
    require(method in (None, "halley", "newton", "secant"), f"with `method={method!r}`")
    require(x0 is not None, "with neither `x0` nor `bracket`")
    return RootResults(_newton(f, x0, args=args, maxiter=steps, x1=x1))


@converts(_MODULE)
def _root(
    fun: Function,
    x0: Any,
    args: Any = (),
    method: str = "hybr",
    jac: Any = None,
    tol: float | None = None,
    callback: Function | None = None,
    options: Any = None,
) -> Any:
    require_unset(callback=callback, options=options)
    require(method == "hybr", f"with `method={method!r}`")
    residuals = (lambda *given: fun(*given)[0]) if jac and not callable(jac) else fun
    x = _fsolve(residuals, x0, args)
    left = floats(residuals(x, *as_arguments(args))).ravel()
    fields = {"success": True, "status": 1, "message": "The solution converged."}
    return sys.modules[_MODULE].OptimizeResult(x=x, fun=left, **fields)
