"""The result of `minimize` and `least_squares`."""

import copy
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._errors import FitError, located, warn
from pullback._typing import Tree
from pullback.optim._covariance import Covariance
from pullback.optim._derived import derived, linearised
from pullback.optim._layout import Layout
from pullback.optim._outcome import FitWarning, Outcome
from pullback.optim._profile import Profiler
from pullback.optim._stored_fits import FORMAT, upgraded
from pullback.optim._unknowns import Unknowns, Vector


def _of_elements(unknowns: Unknowns, whole: Vector, of_whole: Covariance) -> Covariance:
    if not unknowns.is_shaped.any():
        return of_whole
    return of_whole.mapped(linearised(unknowns.elements, whole, len(whole)))


class Fit:
    """The best point that a fit found, converged or not. It can be pickled, without `f`.

    Attributes:
        params: A tree like the start.
        value: `f` there, or for `least_squares` half the sum of the squared residuals, or of their
            losses.
        ok: Whether it is a local minimum.
        message: Why the search ended, which parameters are on a bound, and which constraints are
            active.
        steps: How many steps it took.
        at_bound: A tree like `params` of bools: which are on a bound, or on the edge of a shape.
            One that equal bounds fix is not. It is None in a fit that was stored without it.
    """

    def __init__(
        self, outcome: Outcome, covariance: Callable[[], Covariance], profiler: Profiler
    ) -> None:
        unknowns, whole = outcome.unknowns, outcome.whole
        self.params = unknowns.unravel(whole)
        self.value = outcome.value_in(1.0)
        self.ok, self.message = outcome.ok, outcome.message
        self.steps = outcome.steps
        self.at_bound: Tree = unknowns.layout.flags(unknowns.at_bound(whole))
        self._profiler: Profiler | None = profiler
        self._errors: Covariance | Callable[[], Covariance] = lambda: _of_elements(
            unknowns, whole, covariance()
        )
        if outcome.objective.is_dense:
            self._known_errors()

    @functools.cached_property
    def stderr(self) -> Tree:
        """The standard errors, as a tree like `params`. See `covariance`."""
        return Layout(self.params).unravel(self._known_errors().stderr())

    @functools.cached_property
    def covariance(self) -> Array:
        """The covariance of the parameters, in the order of `tree.ravel`.

        A complex number has two rows: for its real part, and then for its imaginary one.

        It assumes independent residuals of one variance or, for `minimize`, that `f` is a negative
        log-likelihood. It is infinite for a parameter that the data do not determine and zero for
        one that equal bounds fix. Other bounds do not enter it, unless `f` does not curve upward
        across one that holds a parameter: the other errors are then for that parameter fixed. On an
        active constraint or the edge of a shape, it is that of a fit which stays there.
        """
        return _core.asarray(self._known_errors().matrix())

    def derived(self, g: Callable[[Tree], Tree]) -> tuple[Tree, Tree]:
        """`g(params)` and its standard errors, by the delta method.

        `g` returns an array or a tree, and the errors are like it. One is infinite if the data do
        not determine that quantity, and finite if they do, even if not each of its parameters.
        """
        return derived(g, self.params, self._known_errors())

    def profile(self, path: Any, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval of one number, from fits that hold it at other values.

        An end that the data do not give is the bound, or infinite. One that failing fits hide is
        NaN, with a FitWarning.

        Args:
            path: The keys and indices that lead to it, such as "rate", ("b", 0) or 2. Or a function
                of the parameters that returns it.
            level: The confidence, between 0 and 1.

        Raises:
            RuntimeError: It came upon a lower minimum, or this fit has been through a pickle.
        """
        if self._profiler is None:
            message = "Fit.profile: a pickled fit does not keep `f`. Fit again from `fit.params`."
            raise located(FitError, message)
        with np.errstate(all="ignore"):
            return self._profiler.interval(path, level)

    def __repr__(self) -> str:
        shown = ("params", "value", "ok", "message", "steps")
        return f"Fit({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def __getstate__(self) -> dict[str, Any]:
        errors = vars(self._known_errors())
        return vars(self) | {"_format": FORMAT, "_errors": errors, "_profiler": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        vars(self).update(state, _errors=Covariance(**state["_errors"]), _profiler=None)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = copy.copy(self)
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        vars(other).update(copy.deepcopy(public, memo))
        return other

    def _known_errors(self) -> Covariance:
        if callable(self._errors):
            with np.errstate(all="ignore"):
                self._errors = self._errors()
        return self._errors


def announced(caller: str, fit: Fit) -> Fit:
    """`fit`, after a warning at the user's line unless it is `ok`."""
    if not fit.ok:
        warn(f"{caller}: {fit.message}", FitWarning)
    return fit
