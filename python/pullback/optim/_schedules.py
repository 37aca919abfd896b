"""Ready-made learning rates, which can be pickled with their optimiser."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._foreign import is_traced
from pullback._options import to_integer, to_number

_Number = float | Array
_Count = int | Array


class _Schedule:
    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self._name, self._settings = name, settings

    def __call__(self, step: Any) -> Any:
        schedule: _core.LearningRate = getattr(_core, self._name)(*self._settings.values())
        return schedule.rate(step) if isinstance(step, Array) else schedule.at(step)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Schedule) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{k}={v}' for k, v in self._settings.items())})"


class _TracedSchedule(_Schedule):
    """A tree of its settings, so that they pass into and out of transformations."""

    def __call__(self, step: Any) -> Any:
        settings = (_scalar(self._name, *each) for each in self._settings.items())
        return getattr(_core, f"{self._name}_at")([step, *settings])

    def _take_apart(self) -> tuple[tuple[Any, ...], tuple[str, ...], tuple[str, ...]]:
        return tuple(self._settings.values()), (self._name, *self._settings), tuple(self._settings)

    @classmethod
    def _put_together(cls, names: tuple[str, ...], settings: Iterable[Any]) -> Self:
        return cls(names[0], dict(zip(names[1:], settings, strict=True)))


_tree.register(_TracedSchedule, _TracedSchedule._take_apart, _TracedSchedule._put_together)


def _scalar(caller: str, option: str, value: Any) -> Any:
    """A Python number, unless it is traced."""
    is_count = option.endswith("steps")
    if not is_traced(value):
        return (to_integer if is_count else to_number)(caller, option, value)
    if value.ndim or value.dtype.kind not in ("i" if is_count else "if"):
        need = "an integer" if is_count else "a number"
        raise located(InvalidTypeError, f"{caller}: `{option}` must be {need}, but is {value!r}.")
    return value


def _schedule(name: str, **settings: Any) -> _Schedule:
    kind = _TracedSchedule if any(map(is_traced, settings.values())) else _Schedule
    schedule = kind(name, {key: _scalar(name, key, value) for key, value in settings.items()})
    schedule(0)  # The engine checks the ranges.
    return schedule


def cosine_decay(
    lr: _Number, steps: _Count, *, warmup_steps: _Count = 0, final_lr: _Number = 0.0
) -> Callable[[Any], Any]:
    """A learning rate that falls from `lr` to `final_lr` along half a cosine, and stays there.

    Each setting may be traced.

    Args:
        lr: The highest rate.
        steps: The step at which the rate is `final_lr`. It counts the warm-up.
        warmup_steps: The first steps, over which the rate climbs to `lr` in equal rises.
        final_lr: From 0 to `lr`.

    Raises:
        ValueError: A rate is out of range, or `steps` is not above `warmup_steps`.
        TypeError: A count of steps is not an integer.
    """
    return _schedule(
        "cosine_decay", lr=lr, steps=steps, warmup_steps=warmup_steps, final_lr=final_lr
    )


def linear_decay(
    lr: _Number, steps: _Count, *, warmup_steps: _Count = 0, final_lr: _Number = 0.0
) -> Callable[[Any], Any]:
    """`cosine_decay` along a straight line, with the same arguments and errors."""
    return _schedule(
        "linear_decay", lr=lr, steps=steps, warmup_steps=warmup_steps, final_lr=final_lr
    )


def exponential_decay(
    lr: _Number,
    steps: _Count,
    factor: _Number,
    *,
    warmup_steps: _Count = 0,
    final_lr: _Number = 0.0,
) -> Callable[[Any], Any]:
    """A learning rate whose distance to `final_lr` shrinks smoothly, by `factor` in `steps` steps.

    Args:
        lr: The highest rate.
        steps: Positive. They are counted from the end of the warm-up.
        factor: In (0, 1].
        warmup_steps: The first steps, over which the rate climbs to `lr` in equal rises.
        final_lr: From 0 to `lr`.

    Raises:
        ValueError: An argument is out of range.
        TypeError: A count of steps is not an integer.
    """
    settings = {"warmup_steps": warmup_steps, "final_lr": final_lr}
    return _schedule("exponential_decay", lr=lr, steps=steps, factor=factor, **settings)
