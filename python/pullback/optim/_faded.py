"""Telling a parameter whose effect has underflowed from one that has none.

No walk is sure to find a narrow peak that is far from the data. But derivatives know a zero that
was computed from one that is there by structure: only the first gives NaN beside an infinite slope.
"""

import contextlib

import numpy as np

from pullback import _core
from pullback._derivatives import grad, jvp
from pullback._errors import TraceError
from pullback.optim._objective import Failure, Function, Point, guarded
from pullback.optim._unknowns import Mask, Unknowns, generic

# Each element that is examined costs a derivative.
_MOST_EXAMINED = 32


def faded(f: Function, unknowns: Unknowns, point: Point, is_dead: Mask) -> Mask:
    """Those of the elements without a slope that `f` uses, and whose terms do not just cancel."""
    found = np.zeros_like(is_dead)
    if not is_dead.any():
        return found
    # Just beside the point, because an exact fit multiplies every slope by zero.
    beside = point.inside * (1 + unknowns.epsilon**0.5 * generic(len(is_dead)))
    whole, places = unknowns.whole(unknowns.feasible(beside)), np.flatnonzero(unknowns.free)
    total = lambda x: _core.sum(f(x))
    with contextlib.suppress(Failure, TraceError):
        slopes = guarded(grad(lambda s: total(whole + _core.sqrt(s))), np.zeros_like(whole))
        is_computed = is_dead & np.isnan(np.asarray(slopes)[places])
        for i in np.flatnonzero(is_computed)[:_MOST_EXAMINED]:
            # Terms that cancel give inf - inf. A factor that has underflowed gives 0.
            tangent = np.zeros_like(whole)
            tangent[places[i]] = np.inf
            found[i] = guarded(jvp, total, (whole,), (tangent,))[1] == 0
    return found
