"""What a solve returns."""

import dataclasses
import enum
from typing import Any, NamedTuple, NoReturn

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._typing import ArrayLike, Tree


class Status(enum.IntEnum):
    """How a solve ended. An event that stops it is no failure."""

    OK = 0
    MAX_STEPS = 1
    STIFF = 2
    """It reached `max_steps`, with steps that the method's stability limited."""
    STEP_UNDERFLOW = 3
    NOT_FINITE = 4
    CHATTERING = 5
    """It slid along a switch, or its events piled up."""
    GRAZING = 6
    """It was being differentiated, and only touched the condition of an event."""
    HIDDEN_JUMP = 7
    """It was being differentiated, and f jumped where there was no switch."""
    ILL_CONDITIONED = 8
    """It was being differentiated, and the derivative was lost in the errors of its own peak."""
    TOO_STIFF = 9
    """It was being differentiated twice or more in a time, and rounding errors would show."""
    HIGH_INDEX = 10
    """The constraints of a DAE did not determine its algebraic states."""
    INCONSISTENT = 11
    """No algebraic states were found that meet the constraints."""


class Stats(NamedTuple):
    """Counts of work, by attribute or by name.

    `steps` are those accepted, and `evaluations` are those of f by the stages of all steps.
    """

    steps: Array
    rejected: Array
    evaluations: Array
    switches: Array

    def __getitem__(self, key: Any) -> Any:
        return self._asdict()[key] if isinstance(key, str) else tuple.__getitem__(self, key)


@dataclasses.dataclass(frozen=True, eq=False)
class Dense:
    """What a dense solution keeps: its solve's inputs and steps, and the traced functions."""

    arrays: list[Array]
    model: _core.OdeModel = dataclasses.field(metadata={"static": True})

    def __reduce__(self) -> NoReturn:
        message = "A dense solution holds a traced function, so it cannot be pickled. Store its"
        raise located(InvalidTypeError, f"{message} values at the times that you need.")


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """The result of `solve`. It is a tree, so `jit` and `vmap` can return it.

    Attributes:
        ys: The state at each of `ts`, with time as the first axis of every array.
        aux: Likewise the second result of f, if `has_aux`, and otherwise None.
        ts: The times of the outputs.
        t_end: The last of `ts`, or the time at which an event or a failure ended the solve.
        y_end: The state at the end. NaN after a failure.
        event: The index of the event that stopped the solve, or -1.
        ok: Whether the solve did not fail.
        status: A `Status`, as an integer array.
        stats: Counts of work.
    """

    ys: Tree
    aux: Tree
    ts: Array
    t_end: Array
    y_end: Tree
    event: Array
    ok: Array
    status: Array
    stats: Stats
    _dense: Dense | None = dataclasses.field(default=None, repr=False)

    def __call__(self, t: ArrayLike) -> Tree:
        """The state at any times in the span, for a solve with `dense=True`.

        Each array has the axes of `t` first. A time costs one step, and a derivative, which may be
        in `t` too, costs a solve.

        Raises:
            TypeError: The solve was not dense.
            ValueError: A time lies outside the span.
        """
        if self._dense is None:
            message = (
                "This solution has only the outputs at `ts`. To call it, solve with dense=True."
            )
            raise located(InvalidTypeError, message)
        leaves, structure = _tree.flatten(self.y_end)
        return structure.unflatten(self._dense.model.interpolate(self._dense.arrays, leaves, t))
