"""Minimisation by SciPy's drivers, checked and finished by Newton's method."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pullback._core import Array
from pullback._typing import Tree
from pullback.optim._arguments import check_call, explaining_misfits
from pullback.optim._constraints import Constraint, constraints_of
from pullback.optim._covariance import Covariance, inverse_hessian
from pullback.optim._fit import Fit, announced
from pullback.optim._lbfgs import descend
from pullback.optim._outcome import Outcome
from pullback.optim._problem import Problem
from pullback.optim._profile import Profiler
from pullback.optim._program import Scalar
from pullback.optim._progress import Progress, reporting
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Unknowns
from pullback.optim._verdict import model_at


def _covariance(outcome: Outcome) -> Covariance:
    """That of the whole vector of coordinates."""
    unknowns, search, chart = outcome.unknowns, outcome.search, outcome.chart
    is_shaped = unknowns.is_shaped[unknowns.free]
    if search is None or outcome.survey is None:
        known = Covariance.exact if outcome.ok else Covariance.unknown
        return known(len(is_shaped)).within(unknowns.free)
    survey = outcome.survey
    if not search.objective.is_dense:
        survey = Survey(search, *model_at(search, is_dense=True))
    if chart is None:
        covariance, lost = inverse_hessian(survey, is_shaped)
    else:
        covariance, lost = inverse_hessian(survey, chart.coordinates_of(is_shaped, rows=True))
        covariance = covariance.mapped(lambda steps: chart.tangents(search.point, steps))
        lost = chart.elements_of(lost)
    return covariance.without(lost).within(unknowns.free)


@explaining_misfits
def minimize(
    f: Callable[..., Any],
    params: Tree,
    *,
    args: Sequence[Any] = (),
    bounds: Tree = None,
    max_steps: int = 2000,
    progress: Progress = None,
    constraints: Sequence[Constraint] = (),
) -> Fit:
    """Finds a local minimum of `f(params, *args)`. If it finds none, it gives a FitWarning.

    The search steps back from a trial point at which a solve, a factorisation or `root` fails, or
    at which `f` or its derivative is not finite. Beyond 200 parameters, and without constraints, it
    uses only products with the Hessian, and forms that when `stderr` or `covariance` is read.

    Args:
        f: Returns a scalar. It is compiled if it can be traced, and otherwise runs eagerly.
        params: The start: a tree of arrays and numbers. Integers become float64.
        args: Further arguments of `f`, which it gets as they are.
        bounds: A pair (lower, upper) of trees like `params`, or for a dict, a dict of such pairs.
            One number serves a whole subtree, and None or a missing key is no bound. Equal bounds
            fix a parameter. A list of tuples is a pair for each entry, as in SciPy. In place
            of a pair may stand "simplex", "ordered", "covariance" or "correlation_cholesky".
        constraints: A list of (function, lower, upper). A function takes what `f` takes, and
            returns a number or an array. None is no limit, and equal limits make an equality. The
            start need not meet them, and `f` may be called where they are not met.
        max_steps: The search ends after this many.
        progress: Whether to show a bar. None shows one on a terminal, after two seconds. A
            function is called instead, with the step count and the value.

    Raises:
        ValueError: `bounds` does not fit `params`, the start is outside them, or `f` is not finite
            there. A solve or a factorisation that fails at the start raises its own error.
        TraceError: `f` cannot be differentiated.
    """
    check_call("minimize", f, args, max_steps)
    unknowns = Unknowns("minimize", params, bounds)

    def objective(whole: Array) -> Array:
        return f(unknowns.unravel(whole), *args)

    with reporting("minimize", progress) as report, np.errstate(all="ignore"):
        limits = constraints_of(constraints, unknowns, args)
        problem = Problem(Scalar(objective, unknowns, limits is not None), descend, limits)
        outcome = problem.solve(max_steps, report)
        covariance = functools.cache(lambda: _covariance(outcome))
        profiler = Profiler(problem, outcome, covariance, max_steps)
        fit = Fit(outcome, covariance, profiler)
    return announced("minimize", fit)
