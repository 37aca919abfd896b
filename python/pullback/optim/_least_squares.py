"""Nonlinear least squares, plain or robust."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pullback import _core, tree
from pullback._core import Array
from pullback._options import flag
from pullback._typing import Tree
from pullback.optim._arguments import check_call, explaining_misfits
from pullback.optim._bounds import as_real
from pullback.optim._covariance import Covariance, Design
from pullback.optim._fit import Fit, announced
from pullback.optim._losses import Loss, bandwidth
from pullback.optim._outcome import Outcome
from pullback.optim._problem import Problem
from pullback.optim._profile import Profiler, Scatter
from pullback.optim._progress import Progress, reporting
from pullback.optim._squares import Squares
from pullback.optim._trust_region import descend_squares
from pullback.optim._unknowns import Unknowns, length


def _errors(outcome: Outcome, absolute_sigma: bool) -> tuple[Covariance, Scatter]:
    """Huber's K^2 [sum psi^2 / (n - p)] / [mean psi']^2 (J^T J)^-1, for the whole vector.

    K = 1 + (p / n) var psi' / [mean psi']^2. Plain squares have psi = r, which leaves s^2.
    A residual that is zero whatever the parameters, as one masked by `where`, is no observation.
    """
    objective, point, unknowns = outcome.objective, outcome.point, outcome.unknowns
    assert isinstance(objective, Squares)
    loss, unit = objective.loss, objective.unit
    jacobian = objective.plain_jacobian(point.inside) if loss.is_robust else point.jacobian
    is_observed = (point.residuals != 0) | jacobian.any(axis=1)
    varies = unknowns.free.copy()
    varies[unknowns.free] = ~(unknowns.is_shaped[unknowns.free] & (point.x == unknowns.lower))
    design = Design(jacobian[:, varies[unknowns.free]], unknowns.epsilon, outcome.is_definite)
    psi, curvatures = point.residuals, np.ones(is_observed.sum())
    if loss.is_robust:
        residuals = objective.plain_residuals(point.x)[is_observed]
        width = bandwidth(residuals, design.rank)
        if loss.is_too_narrow(width):
            outcome.verdict += (
                " The errors are infinite, because `f_scale` is too small for this loss: the median"
                f" size of a residual is {np.median(np.abs(residuals)):.3g}."
            )
            return design.covariance(np.inf).within(varies), Scatter(np.inf)
        psi, curvatures = loss.derivatives(residuals)[0] / unit, loss.curvatures(residuals, width)
    freedom = np.inf if absolute_sigma else len(curvatures) - design.rank
    if absolute_sigma:
        spread, curvature = loss.of_standard_normal()
        deviation = spread / curvature / unit
    elif freedom > 0 and (curvature := float(curvatures.mean())) > 0:
        correction = 1 + design.rank / len(curvatures) * curvatures.var() / curvature**2
        deviation = correction * length(psi) / np.sqrt(freedom) / curvature
    else:
        deviation, curvature = np.inf, 1.0
    scatter = Scatter(deviation * deviation * curvature, freedom)
    return design.covariance(deviation).within(varies), scatter


@explaining_misfits
def least_squares(
    f: Callable[..., Tree],
    params: Tree,
    *,
    args: Sequence[Any] = (),
    bounds: Tree = None,
    max_steps: int = 2000,
    progress: Progress = None,
    loss: str = "linear",
    f_scale: float = 1.0,
    absolute_sigma: bool = False,
) -> Fit:
    """Finds a local minimum of the sum of the squares of `f(params, *args)`, or of a robust loss.

    The other arguments, the errors, the warning and the step back from a failed trial point are
    those of `minimize`.

    Args:
        f: Returns the residuals: an array, or a tree of them. A complex one counts as its two
            parts. The Jacobian is dense.
        params, args, bounds, max_steps, progress: See `minimize`.
        loss: SciPy's "linear", "soft_l1", "huber", "cauchy" or "arctan".
        f_scale: The size of residual at which a robust loss leaves the square.
        absolute_sigma: Whether `f` has divided each residual by its known standard deviation.
            Otherwise one deviation for them all is estimated from the fit.
    """
    check_call("least_squares", f, args, max_steps)
    cost = Loss("least_squares", loss, f_scale)
    absolute_sigma = flag("least_squares", "absolute_sigma", absolute_sigma)
    unknowns = Unknowns("least_squares", params, bounds)

    def residuals(whole: Array) -> Array:
        parts = tree.leaves(f(unknowns.unravel(whole), *args))
        return tree.ravel([as_real(_core.asarray(x)) for x in parts])[0]

    with reporting("least_squares", progress) as report, np.errstate(all="ignore"):
        problem = Problem(Squares(residuals, unknowns, cost), descend_squares)
        outcome = problem.solve(max_steps, report)
        covariance, scatter = _errors(outcome, absolute_sigma)
        profiler = Profiler(problem, outcome, lambda: covariance, max_steps, scatter)
        fit = Fit(outcome, lambda: covariance, profiler)
    return announced("least_squares", fit)
