"""The user's function as a search sees it: values, derivatives, and points at which it fails."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from pullback import _tree
from pullback._derivatives import jvp
from pullback._errors import (
    AllocationError,
    DenseError,
    Error,
    HostError,
    InvalidValueError,
    ShapeError,
    TraceError,
    located,
)
from pullback._jit import program_size, unwatched
from pullback._vmap import vmap
from pullback.optim._unknowns import Mask, Matrix, Space, Vector

Function: TypeAlias = Callable[..., Any]

# What a trial point may raise by being a bad point, except what is the program's or the host's
# fault wherever it happens.
_FAILURES = (Error, np.linalg.LinAlgError, ArithmeticError)
_FAULTS = (TypeError, ShapeError, DenseError, AllocationError, HostError)

NOT_FINITE = "its value or its derivative is not finite."


class Failure(Exception):
    """`f` has no finite value or derivative at a point. The text says why."""


def guarded(compute: Function, *args: Any) -> Any:
    """`compute(*args)`, which raises Failure for whatever a bad point makes it raise."""
    try:
        return compute(*args)
    except _FAULTS:
        raise
    except _FAILURES as error:
        raise Failure(str(error)) from None


class Compiled:
    """The first of some equivalent transformations of `f` that works: compiled, or else eagerly.

    `traced` is `f` compiled, whose one trace serves every transformation.
    """

    def __init__(self, f: Function, traced: Function, *ways: Callable[[Function], Function]):
        self._choices = [choice for way in ways for choice in (unwatched(way(traced)), way(f))]

    def __call__(self, *args: Any) -> list[Any]:
        while True:
            try:
                return [np.array(result) for result in _tree.flatten(self._choices[0](*args))[0]]
            except TraceError:
                if len(self._choices) == 1:
                    raise
                del self._choices[0]

    def size(self, *args: Any) -> tuple[float, float, bool]:
        """The `program_size` of a call that has worked, or zeros if it was eager."""
        return program_size(self._choices[0], *args)


def along(gradient: Function) -> Function:
    """The derivatives of `gradient(x, *rest)` along the rows of a matrix."""

    def products(x: Any, directions: Any, *rest: Any) -> Any:
        return vmap(lambda v: jvp(lambda x: gradient(x, *rest), (x,), (v,))[1])(directions)

    return products


@dataclasses.dataclass(frozen=True, eq=False)
class Point:
    """The objective at `x`.

    Attributes:
        inside: Where the derivatives were taken: at `x`, or just inside a bound that has none.
        residuals, jacobian: Those of a sum of squares.
        rounding: What terms that are known to cancel can add to the value.
    """

    x: Vector
    value: float
    gradient: Vector
    inside: Vector
    residuals: Any = None
    jacobian: Any = None
    rounding: float = 0.0

    @property
    def is_finite(self) -> bool:
        """Whether the value and the gradient are."""
        return bool(np.isfinite(self.value) and np.isfinite(self.gradient).all())

    def with_slopes_of(self, near: "Point") -> "Point":
        """This point, with the derivatives of one beside it."""
        return dataclasses.replace(near, x=self.x, value=self.value, residuals=self.residuals)


class Objective(abc.ABC):
    """A scalar function of the free elements.

    Attributes:
        epsilon: The rounding unit of its value.
        unit: Values and derivatives are the user's, divided by the square of this.
        is_dense: Whether a search can afford the whole Hessian.
        errors_need_hessian: Whether the standard errors come from it.
        is_restricted: Whether it is on a surface, where it is no fault that nothing changes it.
    """

    is_dense = True
    errors_need_hessian = is_restricted = False

    def __init__(self, unknowns: Space) -> None:
        self.unknowns, self.epsilon, self.unit = unknowns, unknowns.epsilon, 1.0

    @abc.abstractmethod
    def evaluate(self, x: Vector) -> Point:
        """Whatever `f` gives or raises there."""

    @abc.abstractmethod
    def products(self, point: Point, directions: Matrix) -> Matrix:
        """The Hessian times each column of `directions`."""

    def prefers_differences(self, point: Point) -> bool:
        """Whether to compile `products` would cost far more than a Hessian from gradients.

        It is asked once for each Hessian that is formed.
        """
        return False

    def faded(self, point: Point, is_dead: Mask) -> Mask:
        """Those of the elements without a slope whose effect is known to have underflowed."""
        return np.zeros_like(is_dead)

    def note_dtype(self, dtype: np.dtype[Any]) -> None:
        """Takes that of a result of `f`, which may be narrower than the parameters, or wider."""
        self.epsilon = float(np.finfo(dtype if dtype.kind == "f" else float).eps)
        self.unknowns.epsilon = max(self.unknowns.epsilon, self.epsilon)

    def rescaled(self, point: Point) -> Point:
        """Chooses a `unit` that suits `point`, and returns the point in that unit."""
        return point

    def scale_hint(self, point: Point) -> Vector | None:
        """A length for each element, over which the objective curves by about 1, if one is free."""
        return None

    def start(self) -> Point:
        """The first point, from which there is no step back."""
        point = self._from_inside(self.unknowns.start)
        if not point.is_finite:
            part = "derivative" if np.isfinite(point.value) else "value"
            message = f"{self.unknowns.caller}: the {part} of `f` is not finite at the start."
            raise located(InvalidValueError, f"{message} `debug_nans` finds the operation.")
        return point

    def at(self, x: Vector) -> Point:
        """A finite point. Raises Failure if there is none at `x`."""
        point: Point | None = guarded(self._from_inside, x) if np.isfinite(x).all() else None
        if point is None or not point.is_finite:
            raise Failure(NOT_FINITE)
        return point

    def _from_inside(self, x: Vector) -> Point:
        """On a bound only the one-sided derivative matters, which a formula often gives as NaN."""
        point = self.evaluate(x)
        if point.is_finite or not np.isfinite(point.value):
            return point
        inside = self.unknowns.just_inside(x)
        if np.array_equal(inside, x):
            return point
        return point.with_slopes_of(self.evaluate(inside))
