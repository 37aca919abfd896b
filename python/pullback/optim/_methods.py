"""The first-order optimisers. In each, x is a parameter, g its gradient and t the step, from 1."""

from collections.abc import Sequence

from pullback import _core
from pullback._errors import InvalidValueError, located
from pullback._options import flag, to_number
from pullback._typing import Tree
from pullback.optim._optimizer import LearningRate, Optimizer


def _to_betas(caller: str, betas: Sequence[float]) -> list[float]:
    if not hasattr(betas, "__len__") or len(betas) != 2:
        message = f"{caller}: `betas` must be two numbers, but is {betas!r:.60}."
        raise located(InvalidValueError, message)
    return [to_number(caller, f"betas[{i}]", beta) for i, beta in enumerate(betas)]


class SGD(Optimizer):
    """Gradient descent: v = momentum v + g, then x -= lr v.

    Args:
        params: A tree of floating or complex arrays.
        lr: The learning rate, or a function of the step, counted from 0.
        momentum: In [0, 1).
        nesterov: Whether to step by lr (g + momentum v) instead.
        eps: Has no effect: SGD divides by nothing. Every method takes it.
        lazy: Whether to leave alone the slices that a gradient does not store.

    Raises:
        ValueError: An option is out of range, or `params` is empty.
        TypeError: A parameter is neither floating nor complex.
    """

    def __init__(
        self,
        params: Tree,
        lr: LearningRate = 1e-2,
        *,
        momentum: float = 0.0,
        nesterov: bool = False,
        eps: float = 0.0,
        lazy: bool = False,
    ) -> None:
        momentum, eps = to_number("SGD", "momentum", momentum), to_number("SGD", "eps", eps)
        settings = [momentum, flag("SGD", "nesterov", nesterov), eps, flag("SGD", "lazy", lazy)]
        super().__init__(_core.SGD, params, lr, settings)


class Adagrad(Optimizer):
    """Adagrad: s += g**2, then x -= lr g / (sqrt(s) + eps).

    Args:
        params: A tree of floating or complex arrays.
        lr: The learning rate, or a function of the step, counted from 0.
        eps: Added to the denominator.
        lazy: Makes no difference: a zero gradient changes nothing, so every step is lazy.

    Raises:
        ValueError: An option is out of range, or `params` is empty.
        TypeError: A parameter is neither floating nor complex.
    """

    def __init__(
        self, params: Tree, lr: LearningRate = 1e-2, *, eps: float = 1e-10, lazy: bool = False
    ) -> None:
        settings = [to_number("Adagrad", "eps", eps), flag("Adagrad", "lazy", lazy)]
        super().__init__(_core.Adagrad, params, lr, settings)


class RMSprop(Optimizer):
    """RMSprop: v = decay v + (1 - decay) g**2, then x -= lr g / (sqrt(v) + eps).

    Args:
        params: A tree of floating or complex arrays.
        lr: The learning rate, or a function of the step, counted from 0.
        decay: In [0, 1).
        eps: Added to the denominator.
        lazy: Whether to leave alone the slices that a gradient does not store.

    Raises:
        ValueError: An option is out of range, or `params` is empty.
        TypeError: A parameter is neither floating nor complex.
    """

    def __init__(
        self,
        params: Tree,
        lr: LearningRate = 1e-3,
        *,
        decay: float = 0.9,
        eps: float = 1e-8,
        lazy: bool = False,
    ) -> None:
        decay, eps = to_number("RMSprop", "decay", decay), to_number("RMSprop", "eps", eps)
        super().__init__(_core.RMSprop, params, lr, [decay, eps, flag("RMSprop", "lazy", lazy)])


class Adam(Optimizer):
    """Adam: x -= lr (m / (1 - b1**t)) / (sqrt(v / (1 - b2**t)) + eps).

    Args:
        params: A tree of floating or complex arrays.
        lr: The learning rate, or a function of the step, counted from 0.
        betas: The decays b1 of m, the moving average of g, and b2 of v, that of g**2.
        eps: Added to the denominator, after bias correction.
        lazy: Whether to leave alone the slices that a gradient does not store. One step count
            still serves the whole table.

    Raises:
        ValueError: An option is out of range, or `params` is empty.
        TypeError: A parameter is neither floating nor complex.
    """

    def __init__(
        self,
        params: Tree,
        lr: LearningRate = 1e-3,
        *,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        lazy: bool = False,
    ) -> None:
        settings = [
            _to_betas("Adam", betas),
            to_number("Adam", "eps", eps),
            flag("Adam", "lazy", lazy),
        ]
        super().__init__(_core.Adam, params, lr, settings)


class AdamW(Optimizer):
    """`Adam`, whose step also subtracts lr weight_decay x.

    Args:
        params: A tree of floating or complex arrays.
        lr: The learning rate, or a function of the step, counted from 0.
        betas: The decays of the moving averages of g and g**2.
        eps: Added to the denominator, after bias correction.
        weight_decay: Not negative.
        lazy: Whether to leave alone, and so not decay, the slices that a gradient does not store.

    Raises:
        ValueError: An option is out of range, or `params` is empty.
        TypeError: A parameter is neither floating nor complex.
    """

    def __init__(
        self,
        params: Tree,
        lr: LearningRate = 1e-3,
        *,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        lazy: bool = False,
    ) -> None:
        eps = to_number("AdamW", "eps", eps)
        weight_decay = to_number("AdamW", "weight_decay", weight_decay)
        settings = [_to_betas("AdamW", betas), eps, weight_decay, flag("AdamW", "lazy", lazy)]
        super().__init__(_core.AdamW, params, lr, settings)
