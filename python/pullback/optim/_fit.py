"""The result of `minimize` and `least_squares`."""

from collections.abc import Callable

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._errors import warn
from pullback._typing import Tree
from pullback.optim._covariance import Covariance
from pullback.optim._search import Search
from pullback.optim._unknowns import Unknowns
from pullback.optim._verdict import Verdict


class FitWarning(RuntimeWarning):
    """A fit did not end at a minimum, so its `ok` is false."""


def _errors(unknowns: Unknowns, of_free: Covariance) -> tuple[Tree, Array]:
    free, scale = unknowns.free, of_free.scale
    stderr, covariance = np.zeros(len(free)), np.zeros((len(free),) * 2)
    with np.errstate(over="ignore", under="ignore"):
        stderr[free] = scale * np.sqrt(np.diag(of_free.scaled))
        covariance[np.ix_(free, free)] = scale[:, None] * of_free.scaled * scale
    return unknowns.unravel(stderr), _core.asarray(covariance)


class Fit:
    """The best point that a fit found, converged or not.

    Attributes:
        params: A tree like the start.
        value: `f` there, or for `least_squares` half the sum of the squared residuals.
        ok: Whether it is a local minimum.
        message: Why the search ended.
        steps: How many steps it took.
    """

    def __init__(
        self,
        search: Search,
        verdict: Verdict,
        covariance: Covariance | Callable[[], Covariance],
    ) -> None:
        unknowns = search.unknowns
        self.params = unknowns.unravel(unknowns.whole(search.point.x))
        self.value = search.value
        self.ok, self.message = verdict.ok, verdict.message
        self.steps = search.steps
        self._errors: tuple[Tree, Array] | Callable[[], tuple[Tree, Array]] = (
            (lambda: _errors(unknowns, covariance()))
            if callable(covariance)
            else _errors(unknowns, covariance)
        )

    @property
    def stderr(self) -> Tree:
        """The standard errors, as a tree like `params`. See `covariance`."""
        return self._known_errors()[0]

    @property
    def covariance(self) -> Array:
        """The covariance of the parameters, in the order of `tree.ravel`.

        A complex number has two rows: for its real part, and then for its imaginary one.

        It assumes independent residuals of one variance or, for `minimize`, that `f` is a negative
        log-likelihood. It is infinite for a parameter that the data do not determine and zero for
        one that equal bounds fix. Other bounds do not enter it, unless `f` does not curve upward
        across one that holds a parameter: the other errors are then for that parameter fixed.
        """
        return self._known_errors()[1]

    def __repr__(self) -> str:
        shown = ("params", "value", "ok", "message", "steps")
        return f"Fit({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def _known_errors(self) -> tuple[Tree, Array]:
        if callable(self._errors):
            self._errors = self._errors()
        return self._errors


def announced(caller: str, fit: Fit) -> Fit:
    """`fit`, after a warning at the user's line unless it is `ok`."""
    if not fit.ok:
        warn(f"{caller}: {fit.message}", FitWarning)
    return fit
