"""An objective that is a compiled function of the whole vector of coordinates."""

import abc
import copy
import itertools
from collections.abc import Callable
from typing import Self

import numpy as np

from pullback._derivatives import grad, value_and_grad
from pullback._jit import unwatched
from pullback.optim._faded import faded
from pullback.optim._objective import Compiled, Function, Objective, Point, along
from pullback.optim._unknowns import Mask, Matrix, Unknowns, Vector

# A Hessian costs about a gradient for each parameter. Up to here that is no more than the search.
_DENSE_LIMIT = 200
# The batch in which a larger one is formed, where constraints make the algebra dense anyway.
_WIDE_BATCH = 32
# The products of a gradient with this many operations take about a second to compile.
_LONG_PROGRAM = 1000
# In the time that each operation adds to that, a program works out about this many elements.
_ELEMENTS_PER_OPERATION = 2e6
_GRADIENTS_PER_COLUMN = 3
# A fit forms about this many Hessians, and a profile dozens.
_HESSIANS_OF_A_FIT = 5


def in_batches(
    times: Callable[[Matrix], Matrix], free: Mask, directions: Matrix, width: int
) -> Matrix:
    """Products in the `free` elements, from `times` of rows that have all elements.

    Batches have one width, so that one program serves them all.
    """
    count, places = directions.shape[1], slice(None) if free.all() else free
    batches = np.zeros((-(-count // width), width, len(free)))
    batches.reshape(-1, len(free))[:count, places] = directions.T
    return np.concatenate([times(batch) for batch in batches])[:count, places].T


class Program(Objective):
    """The user's `f`, compiled once for every search that a fit and its profiles make.

    Attributes:
        width: How many products with the Hessian are taken at once.
    """

    unknowns: Unknowns

    def __init__(self, f: Function, unknowns: Unknowns) -> None:
        super().__init__(unknowns)
        self._f, self.width = f, len(unknowns.start)

    @abc.abstractmethod
    def second_order(self, whole: Vector, directions: Matrix) -> Matrix:
        """The Hessian in all the coordinates, times each row of `directions`."""

    def over(self, unknowns: Unknowns) -> Self:
        """The same function from another start, or with other coordinates free."""
        other = copy.copy(self)
        other.unknowns = unknowns
        return other

    def products(self, point: Point, directions: Matrix) -> Matrix:
        whole, free = self.unknowns.whole(point.inside), self.unknowns.free
        return in_batches(lambda rows: self.second_order(whole, rows), free, directions, self.width)

    def faded(self, point: Point, is_dead: Mask) -> Mask:
        return faded(self._f, self.unknowns, point, is_dead)


class Scalar(Program):
    """A function that returns its value."""

    errors_need_hessian = True

    def __init__(self, f: Function, unknowns: Unknowns, is_constrained: bool) -> None:
        super().__init__(f, unknowns)
        traced = unwatched(f)
        self._first_order = Compiled(f, traced, value_and_grad)
        self._second_order = Compiled(f, traced, lambda f: along(grad(f)))
        # The copies that a profile makes share both.
        self._hessians, self._compiled = itertools.count(1), set[Compiled]()
        if self.width > _DENSE_LIMIT:
            self.is_dense, self.width = is_constrained, _WIDE_BATCH if is_constrained else 2

    def evaluate(self, x: Vector) -> Point:
        value, gradient = self._first_order(self.unknowns.whole(x))
        self.note_dtype(value.dtype)
        return Point(x, float(value), gradient[self.unknowns.free], x)

    def second_order(self, whole: Vector, directions: Matrix) -> Matrix:
        self._compiled.add(self._second_order)
        return self._second_order(whole, directions)[0]

    def prefers_differences(self, point: Point) -> bool:
        if self._second_order in self._compiled:
            return False
        count = max(next(self._hessians), _HESSIANS_OF_A_FIT)
        operations, elements, takes_steps = self._first_order.size(self.unknowns.whole(point.x))
        if takes_steps and count > _HESSIANS_OF_A_FIT:
            return False  # Its products share the steps, and so repay their compiling.
        work = count * _GRADIENTS_PER_COLUMN * len(point.x) * elements
        return operations >= _LONG_PROGRAM and work < _ELEMENTS_PER_OPERATION * operations
