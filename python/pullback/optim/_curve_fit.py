"""SciPy's `curve_fit`, on `least_squares`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _forks
from pullback._errors import FitError, InvalidTypeError, located, warn
from pullback._flat import require_function
from pullback._options import flag, is_real
from pullback._traceable import as_model
from pullback.optim._covariance import Design
from pullback.optim._curve_data import CurveData, floats, inexact, refuse
from pullback.optim._losses import Loss
from pullback.optim._outcome import FitWarning, Outcome
from pullback.optim._problem import Problem
from pullback.optim._progress import silent
from pullback.optim._squares import Squares
from pullback.optim._trust_region import descend_squares
from pullback.optim._unknowns import Matrix, Unknowns, Vector
from pullback.optim._verdict import STALLED

# They steer SciPy's drivers, and leave the minimum where it is.
_HINTS = frozenset(
    "col_deriv diag diff_step epsfcn factor ftol gtol jac_sparsity tr_options "  # noqa: SIM905
    "tr_solver verbose workers x_scale xtol".split()
)
_DEFAULT_STEPS = 2000


def _step_limit(options: dict[str, Any]) -> int:
    """From the further keywords, of which none may change the answer."""
    if "args" in options:
        raise refuse("'args' is not a supported keyword argument.")
    for name, value in options.items():
        is_default = name == "callback" and not value
        if not (name in _HINTS or name in ("maxfev", "max_nfev") or is_default):
            raise located(InvalidTypeError, f"curve_fit: the keyword `{name}` is not supported.")
    limit = options.get("max_nfev") or options.get("maxfev") or _DEFAULT_STEPS
    if not is_real(limit) or not limit >= 1:
        raise refuse(f"`maxfev` or `max_nfev` must be a positive number, but is {limit!r:.60}.")
    return int(min(limit, 2**62))


def _parameter_count(f: Callable[..., Any]) -> int:
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except ValueError:  # A built-in may have no signature.
        parameters = []
    count = sum(each.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for each in parameters) - 1
    if count < 1:
        raise refuse("Unable to determine number of fit parameters. Give `p0`.")
    return count


def _require_takes(f: Callable[..., Any], count: int) -> None:
    try:
        inspect.signature(f, follow_wrapped=False).bind(*range(1 + count))
    except TypeError as error:
        message = (
            f"curve_fit: `f` cannot take the data and the {count} parameters of `p0`: {error}."
        )
        raise located(InvalidTypeError, message) from None
    except ValueError:  # A built-in may have no signature.
        pass


def _limits(bounds: Any, count: int) -> tuple[Vector, Vector]:
    pair = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    sides = [floats("bounds", side) for side in pair] if np.iterable(pair) else []
    if len(sides) != 2:
        raise refuse("`bounds` must contain 2 elements.")
    if any(side.shape not in ((), (1,), (count,)) for side in sides):
        raise refuse(f"Inconsistent shapes between bounds and the {count} parameters.")
    lower, upper = (np.broadcast_to(side, count) for side in sides)
    if not np.all(lower < upper):
        raise refuse("Each lower bound must be strictly less than each upper bound.")
    return lower, upper


def _feasible_start(lower: Vector, upper: Vector) -> Vector:
    """SciPy's: midway between two bounds, 1 inside a single one, and 1 with none."""
    has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
    low, high = np.where(has_lower, lower, 0), np.where(has_upper, upper, 0)
    cases = [has_lower & has_upper, has_lower, has_upper]
    return np.select(cases, [(low + high) / 2, low + 1, high - 1], 1.0)


def _complex_unknowns(p0: Any, lower: Vector, upper: Vector) -> Unknowns:
    """Those entries of `p0` that are real stay so."""
    start = [complex(x) if np.iscomplexobj(x) else float(x) for x in np.array(p0, object).flat]
    if any(type(x) is complex for x in np.array(start, object)[np.isfinite([lower, upper]).any(0)]):
        raise refuse("A complex parameter takes no bounds here. `least_squares` bounds its parts.")
    return Unknowns("curve_fit", tuple(start), (tuple(lower), tuple(upper)))


def _unknowns(f: Callable[..., Any], p0: Any, bounds: Any, method: Any, points: int) -> Unknowns:
    start = None if p0 is None else inexact("p0", p0).ravel()
    count = _parameter_count(f) if start is None else start.size
    _require_takes(f, count)
    lower, upper = _limits(bounds, count)
    is_bounded = np.isfinite(lower).any() or np.isfinite(upper).any()
    if not (method is None or (isinstance(method, str) and method in ("lm", "trf", "dogbox"))):
        raise refuse(f"`method` must be 'trf', 'dogbox' or 'lm', but is {method!r}.")
    if method == "lm" and is_bounded:
        message = "Method 'lm' only works for unconstrained problems."
        raise refuse(f"{message} Use 'trf' or 'dogbox' instead.")
    if method in (None, "lm") and not is_bounded and 1 < points < count:
        message = f"curve_fit: The number of func parameters={count} must not exceed the number"
        raise located(InvalidTypeError, f"{message} of data points={points}.")
    if start is not None and np.iscomplexobj(start):
        return _complex_unknowns(p0, lower, upper)
    if start is not None and np.any((start < lower) | (start > upper)):
        raise refuse("Initial guess is outside of provided bounds.")
    return Unknowns(
        "curve_fit", _feasible_start(lower, upper) if start is None else start, (lower, upper)
    )


def _covariance(objective: Squares, outcome: Outcome, absolute_sigma: bool) -> Matrix:
    """SciPy's, which weights each row of the Jacobian by the curvature of the loss."""
    point, epsilon = outcome.point, outcome.unknowns.epsilon
    jacobian, freedom = point.jacobian, len(point.residuals) - len(point.x)
    if objective.loss.is_robust:
        curvatures = objective.loss.derivatives(objective.plain_residuals(point.x))[1]
        weights = np.sqrt(np.maximum(curvatures, np.finfo(float).eps))
        jacobian = weights[:, None] * objective.plain_jacobian(point.inside)
    scatter = np.sqrt(2 * point.value / freedom) if freedom > 0 else np.inf
    design = Design(jacobian, epsilon, outcome.is_definite)
    return design.covariance(1 / objective.unit if absolute_sigma else scatter).matrix()


def curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = (-np.inf, np.inf),
    method: str | None = None,
    jac: Any = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """`scipy.optimize.curve_fit`, by `least_squares` and with exact derivatives.

    It fits `f(xdata, *params)` to `ydata`, and returns the parameters and their covariance as NumPy
    arrays. `f` is plain Python, as `traceable` takes it, and may call `ode.solve_ivp` or
    `ode.odeint`. The arguments mean what they do in SciPy, except that `method`, `jac` and the
    drivers' tolerances are unused, and that `maxfev` or `max_nfev` limits the steps. Under a
    `loss` the covariance is SciPy's too, which outliers inflate: `least_squares` has a better one.

    The data and the entries of `p0` may be complex. Each part then counts as a real number: it has
    a row in the covariance or an entry in `fvec`, and `sigma` is the error of either part.

    With `full_output` it also returns a dict of `nfev` and `fvec`, a message, and the flag 1.

    Raises:
        RuntimeError: No minimum was found.
        TypeError: A keyword that could change the answer, such as `callback`, is not supported.
        ValueError: An argument makes no sense, as in SciPy.

    Warns:
        OptimizeWarning: SciPy's, if the covariance of some parameter is infinite.
        FitWarning: No step descends, but the gradient is not zero, as at a kink of `f`.
    """
    del jac
    require_function(f, "curve_fit")
    absolute_sigma = flag("curve_fit", "absolute_sigma", absolute_sigma)
    full_output = flag("curve_fit", "full_output", full_output)
    loss = Loss("curve_fit", kwargs.pop("loss", "linear"), kwargs.pop("f_scale", 1.0))
    max_steps = _step_limit(kwargs)
    data = CurveData(xdata, ydata, sigma, check_finite, nan_policy)
    points = data.y.size * (2 if np.iscomplexobj(data.y) else 1)
    unknowns, model = _unknowns(f, p0, bounds, method, points), as_model(f)
    residuals = lambda whole: data.residuals(model(data.x, *unknowns.unravel(whole)))
    with np.errstate(all="ignore"):
        objective = Squares(residuals, unknowns, loss)
        outcome = Problem(objective, descend_squares).solve(max_steps, silent)
        if not outcome.ok and outcome.verdict != STALLED:
            reason = outcome.verdict.replace("max_steps", "maxfev")
            raise located(FitError, f"curve_fit: Optimal parameters not found: {reason}")
        params = np.array(unknowns.unravel(outcome.whole))
        found = params, _covariance(objective, outcome, absolute_sigma)
    if not outcome.ok:
        warn(f"curve_fit: {outcome.message}", FitWarning)
    if np.isinf(found[1]).any():
        category = _forks.imported("scipy.optimize").OptimizeWarning
        warn("Covariance of the parameters could not be estimated", category)
    if not full_output:
        return found
    details = {"nfev": objective.evaluations, "fvec": objective.plain_residuals(outcome.point.x)}
    return *found, details, outcome.message, 1
