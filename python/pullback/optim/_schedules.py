"""Ready-made learning rates, which can be pickled with their optimiser."""

from collections.abc import Callable
from typing import Any

from pullback import _core
from pullback._options import to_integer, to_number


class _Schedule:
    def __init__(self, name: str, **settings: Any) -> None:
        self._name = name
        self._settings = {key: self._checked(key, value) for key, value in settings.items()}
        self(0)  # The engine checks the ranges.

    def __call__(self, step: Any) -> Any:
        schedule: _core.LearningRate = getattr(_core, self._name)(*self._settings.values())
        return schedule.rate(step) if isinstance(step, _core.Array) else schedule.at(step)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Schedule) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{k}={v}' for k, v in self._settings.items())})"

    def _checked(self, option: str, value: Any) -> float:
        return (to_integer if option.endswith("steps") else to_number)(self._name, option, value)


def cosine_decay(
    lr: float, steps: int, *, warmup_steps: int = 0, final_lr: float = 0.0
) -> Callable[[int], float]:
    """A learning rate that falls from `lr` to `final_lr` along half a cosine, and stays there.

    Args:
        lr: The highest rate.
        steps: The step at which the rate is `final_lr`. It counts the warm-up.
        warmup_steps: The first steps, over which the rate climbs to `lr` in equal rises.
        final_lr: From 0 to `lr`.

    Raises:
        ValueError: A rate is out of range, or `steps` is not above `warmup_steps`.
        TypeError: A count of steps is not an integer.
    """
    return _Schedule(
        "cosine_decay", lr=lr, steps=steps, warmup_steps=warmup_steps, final_lr=final_lr
    )


def linear_decay(
    lr: float, steps: int, *, warmup_steps: int = 0, final_lr: float = 0.0
) -> Callable[[int], float]:
    """`cosine_decay` along a straight line, with the same arguments and errors."""
    return _Schedule(
        "linear_decay", lr=lr, steps=steps, warmup_steps=warmup_steps, final_lr=final_lr
    )


def exponential_decay(
    lr: float, steps: int, factor: float, *, warmup_steps: int = 0, final_lr: float = 0.0
) -> Callable[[int], float]:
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
    return _Schedule("exponential_decay", lr=lr, steps=steps, factor=factor, **settings)
