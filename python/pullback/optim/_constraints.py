"""The constraints of `minimize`: their form, their values and their derivatives."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from pullback import _core, _tree
from pullback._core import Array
from pullback._derivatives import grad
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located
from pullback._flat import is_numeric
from pullback._jacobians import jacfwd, jacrev
from pullback._jit import unwatched
from pullback.optim._layout import listed, subscript
from pullback.optim._objective import Compiled, Failure, Function, along, guarded
from pullback.optim._program import in_batches
from pullback.optim._unknowns import Mask, Matrix, Unknowns, Vector

Constraint: TypeAlias = tuple[Callable[..., Any], Any, Any]

_NOT_FINITE = "a constraint or its derivative is not finite."


class Quantities:
    """A compiled function from the whole vector of coordinates to a vector of `count` rows."""

    def __init__(self, f: Function, unknowns: Unknowns, name: Callable[[int], str]) -> None:
        traced, whole, self.name = unwatched(f), unknowns.whole(unknowns.start), name
        self._values = Compiled(f, traced, lambda f: f)
        (first,) = self._values(whole)
        self.count, self.epsilon = len(first), float(np.finfo(first.dtype).eps)
        # A reverse pass costs about three forward ones.
        modes = (jacfwd, jacrev) if 3 * self.count >= len(whole) else (jacrev,)
        self._jacobian = Compiled(f, traced, *modes)
        weighted = lambda f: along(grad(lambda x, weights: _core.sum(weights * f(x))))
        self._second_order = Compiled(f, traced, weighted)

    def values(self, whole: Vector) -> Vector:
        """Whatever the function gives or raises there."""
        (values,) = self._values(whole)
        if len(values) != self.count:
            message = f"minimize: the constraints had {self.count} values and then {len(values)}."
            raise located(ShapeError, message)
        return np.asarray(values, dtype=float)

    def jacobian(self, whole: Vector) -> Matrix:
        """In all the coordinates."""
        return np.asarray(self._jacobian(whole)[0], dtype=float)

    def second_order(self, whole: Vector, directions: Matrix, weights: Vector) -> Matrix:
        """The Hessian of a weighted sum of the rows, times each row of `directions`."""
        return np.asarray(self._second_order(whole, directions, weights)[0])


@dataclasses.dataclass(frozen=True, eq=False)
class Linear:
    """The values of the constraints at `x`, and their Jacobian, which was taken at `inside`."""

    x: Vector
    values: Vector
    jacobian: Matrix
    inside: Vector

    def magnitudes(self, sizes: Vector | float = 0.0) -> Vector:
        """Of the terms in each row, whose rounding is the row's, for elements at least so large."""
        return np.abs(self.values) + np.abs(self.jacobian) @ np.maximum(np.abs(self.x), sizes)


@dataclasses.dataclass(eq=False)
class Constraints:
    """lower <= c(x) <= upper, row by row, for the free coordinates x of `unknowns`."""

    parts: list[Quantities]
    lower: Vector
    upper: Vector
    unknowns: Unknowns

    @functools.cached_property
    def first_terms(self) -> Vector:
        """The size of each row's terms at the start."""
        return self.at(self.unknowns.start).magnitudes(self.unknowns.sizes(self.unknowns.start))

    @property
    def is_equality(self) -> Mask:
        """Which rows have equal limits."""
        return np.asarray(self.lower == self.upper)

    @property
    def epsilon(self) -> float:
        """The rounding unit of the narrowest number involved."""
        return max(self.unknowns.epsilon, *(part.epsilon for part in self.parts))

    def over(self, unknowns: Unknowns) -> Self:
        """The same with other coordinates free."""
        return dataclasses.replace(self, unknowns=unknowns)

    def joined(self, other: "Constraints") -> "Constraints":
        """The rows of both."""
        lower, upper = np.append(self.lower, other.lower), np.append(self.upper, other.upper)
        return Constraints(self.parts + other.parts, lower, upper, other.unknowns)

    def values(self, x: Vector) -> Vector:
        """Raises Failure unless they are finite."""
        whole = self.unknowns.whole(x)
        if not np.isfinite(x).all():
            raise Failure(_NOT_FINITE)
        values = np.concatenate([guarded(part.values, whole) for part in self.parts])
        if not np.isfinite(values).all():
            raise Failure(_NOT_FINITE)
        return values

    def at(self, x: Vector, values: Vector | None = None) -> Linear:
        """Raises Failure unless the derivatives are finite too, in the rows that are at a limit."""
        values = self.values(x) if values is None else values
        is_slack = (self.lower < values) & (values < self.upper)
        for inside in (x, self.unknowns.just_inside(x)):
            whole = self.unknowns.whole(inside)
            rows = np.concatenate([guarded(part.jacobian, whole) for part in self.parts])
            rows = rows[:, self.unknowns.free]
            is_finite = np.isfinite(rows).all(axis=1)
            if (is_finite | is_slack).all():
                return Linear(x, values, np.where(is_finite[:, None], rows, 0.0), inside)
        raise Failure(_NOT_FINITE)

    def products(self, x: Vector, directions: Matrix, weights: Vector, width: int) -> Matrix:
        """The Hessian of a weighted sum of the rows, times each column of `directions`."""
        whole, total = self.unknowns.whole(x), np.zeros_like(directions)
        ends = np.cumsum([part.count for part in self.parts])
        for part, own in zip(self.parts, np.split(weights, ends[:-1]), strict=True):
            if own.any():
                times = lambda rows, part=part, own=own: part.second_order(whole, rows, own)
                total += in_batches(times, self.unknowns.free, directions, width)
        return total

    def excess(self, values: Vector) -> Vector:
        """How far each is above its upper limit, or as a negative number, below its lower one."""
        return values - np.clip(values, self.lower, self.upper)

    def name(self, row: int) -> str:
        """As the user would write it."""
        for part in self.parts:
            if row < part.count:
                break
            row -= part.count
        return part.name(row)

    def names(self, rows: Mask) -> str:
        """Every constraint that has some of these rows, and the first few of each."""
        groups: dict[str, list[str]] = {}
        for name in map(self.name, np.flatnonzero(rows).tolist()):
            groups.setdefault(name.partition("]")[0], []).append(name)
        return ", ".join(listed(names[:4], len(names)) for names in groups.values())


def constraints_of(given: Any, unknowns: Unknowns, args: Sequence[Any]) -> Constraints | None:
    """From the argument of `minimize`. One program computes them all, and so shares their work."""
    triples = _triples(given)
    if not triples:
        return None
    shapes: list[tuple[int, ...]] = []

    def rows(whole: Array) -> Array:
        params = unknowns.unravel(whole)
        results = [_result(i, each[0](params, *args)) for i, each in enumerate(triples)]
        shapes[:] = [result.shape for result in results]
        return _core.concat([result.ravel() for result in results])

    def name(row: int) -> str:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        i = int(np.searchsorted(ends, row, side="right"))
        index = np.unravel_index(row - (ends[i - 1] if i else 0), shapes[i])
        return f"constraints[{i}]{subscript(index)}"

    quantities = Quantities(rows, unknowns, name)
    lower, upper = (
        np.concatenate([_limit(i, each[side], shapes[i], absent) for i, each in enumerate(triples)])
        for side, absent in ((1, -np.inf), (2, np.inf))
    )
    if (is_empty := ~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)).any():
        row = int(np.argmax(is_empty))
        message = f"minimize: {name(row)} is infeasible: no number is within its limits,"
        raise located(InvalidValueError, f"{message} [{lower[row]:g}, {upper[row]:g}].")
    constraints = Constraints([quantities], lower, upper, unknowns)
    try:
        constraints.at(unknowns.start)
    except Failure:
        whole = unknowns.whole(unknowns.start)
        numbers = np.c_[quantities.values(whole), quantities.jacobian(whole)[:, unknowns.free]]
        names = constraints.names(~np.isfinite(numbers).all(axis=1))
        message = f"minimize: the value or the derivative of {names} is not finite at the start."
        raise located(InvalidValueError, message) from None
    return constraints if quantities.count else None


def _triples(given: Any) -> list[Constraint]:
    if given is None:
        return []
    is_triple = lambda x: isinstance(x, tuple | list) and len(x) == 3 and callable(x[0])
    if not (isinstance(given, tuple | list) and all(map(is_triple, given))):
        message = (
            "minimize: `constraints` must be a list of (function, lower, upper), but is"
            f" {given!r:.80}. SciPy's 'eq' is (function, 0, 0), and its 'ineq' (function, 0, None)."
        )
        raise located(InvalidTypeError, message)
    return list(given)


def _result(i: int, result: Any) -> Array:
    leaves = _tree.flatten(result)[0]
    if leaves and all(map(is_numeric, leaves)):
        arrays = [_core.asarray(leaf) for leaf in leaves]
        if all(x.dtype.kind == "f" for x in arrays):
            is_leaf = leaves[0] is result
            return arrays[0] if is_leaf else _core.concat([x.ravel() for x in arrays])
    message = (
        f"minimize: the function of constraints[{i}] must return real floating numbers, to compare"
        f" with its limits, but returned {result!r:.60}."
    )
    raise located(InvalidTypeError, message)


def _limit(i: int, limit: Any, shape: tuple[int, ...], absent: float) -> Vector:
    given = np.asarray(limit, dtype=object)
    numbers = np.array(np.where(np.equal(given, np.array(None)), absent, given).tolist())
    if numbers.dtype.kind not in "iuf":
        message = f"minimize: a limit of constraints[{i}] must be real numbers or None, but is"
        raise located(InvalidTypeError, f"{message} {limit!r:.60}.")
    try:
        return np.broadcast_to(numbers, shape).astype(float).ravel()
    except ValueError:
        message = (
            f"minimize: constraints[{i}] has shape {shape}, but its limit has {numbers.shape}."
        )
        raise located(ShapeError, message) from None
