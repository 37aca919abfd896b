"""The delta method: the standard errors of a function of the parameters."""

from collections.abc import Callable

import numpy as np

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, TraceError, located
from pullback._flat import is_numeric, require_function
from pullback._jacobians import jacfwd, jacrev
from pullback._typing import Tree
from pullback.optim._covariance import Covariance, Times
from pullback.optim._layout import Layout
from pullback.optim._unknowns import Matrix, Vector

# Derivatives are taken in so many directions at a time as give about 32 MB, but at least 16.
_BLOCK_ELEMENTS, _LEAST_WIDTH = 4_000_000, 16


def linearised(f: Callable[[Array], Array], x: Vector, count: int) -> Times:
    """Products with the Jacobian of `f`, which has `count` results, in the mode that costs less."""
    jacobian = np.array(jacrev(f)(x), dtype=float) if 4 * count <= len(x) else None

    def times(directions: Matrix) -> Matrix:
        nonlocal jacobian
        if not directions.size:
            return np.zeros((count, 0))
        # An element that cannot vary may be where `f` has no derivative.
        moves = directions.any(axis=1)
        if jacobian is None:
            along = lambda u: f(_core.where(moves, x + directions @ u, x))
            try:
                return np.array(jacfwd(along)(np.zeros(directions.shape[1])), dtype=float)
            except TraceError:  # It has only a reverse rule.
                jacobian = np.array(jacrev(f)(x), dtype=float)
        return np.asarray(jacobian[:, moves] @ directions[moves])

    return times


def derived(g: Callable[[Tree], Tree], params: Tree, covariance: Covariance) -> tuple[Tree, Tree]:
    """`g(params)`, and a tree like it of standard errors."""
    require_function(g, "Fit.derived")
    layout, value = Layout(params), g(params)
    leaves = _tree.flatten(value)[0]
    if not leaves or not all(map(is_numeric, leaves)):
        message = f"Fit.derived: `g` must return arrays, but returned {value!r:.60}."
        raise located(InvalidTypeError, message)
    results = Layout(value)
    count, x = results.vector.size, np.array(layout.vector, dtype=float)
    times = linearised(lambda x: Layout(g(layout.unravel(x))).vector, x, count)
    width = max(_BLOCK_ELEMENTS // max(count, 1), _LEAST_WIDTH)
    with np.errstate(all="ignore"):
        return value, results.unravel(covariance.stderr_of(times, count, width))
