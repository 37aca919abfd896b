"""What the first-order optimisers share: trees, schedules and checkpoints."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from pullback import _core, _tree
from pullback._errors import InvalidTypeError, located
from pullback._options import to_number
from pullback._typing import Tree

LearningRate: TypeAlias = float | Callable[[int], Any]


class Optimizer:
    """The base of `SGD`, `Adagrad`, `RMSprop`, `Adam` and `AdamW`, which can be copied and pickled.

    A call that raises changes nothing.

    Attributes:
        lr: The learning rate, or a function of the step, counted from 0. It may be reassigned.
    """

    def __init__(self, method: type, params: Tree, lr: LearningRate, settings: list[Any]) -> None:
        self.lr = lr
        self._method, self._settings = method, settings
        leaves, self._structure = _tree.flatten(params)
        self._engine = self._make_engine(leaves)

    @property
    def params(self) -> Tree:
        """The current parameters, which never change: a step copies any that are still held."""
        return self._structure.unflatten(self._engine.params())

    @property
    def steps(self) -> int:
        """How many steps have been taken."""
        return self._engine.steps()

    def step(self, grads: Tree) -> None:
        """Updates the parameters.

        Args:
            grads: A tree like `params`, of dense arrays or slices. Each is converted to its
                parameter's dtype.

        Raises:
            ValueError: `grads` has another structure or shape, or is not finite, or its square
                would overflow; the learning rate is negative or not finite; or the step would
                overflow.
            TraceError: `grads` is being traced.
        """
        name = self._method.__name__
        leaves = _tree.flatten_like(self._structure, grads, f"{name}.step: `grads`")
        lr = self.lr(self.steps) if callable(self.lr) else self.lr
        self._engine.step(leaves, to_number(name, "lr", lr))

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copies of the parameters, the moments and the step count, and a format version.

        The options are not included. `numpy.savez(file, **state)` stores it.
        """
        return {key: np.array(x) for key, x in sorted(self._engine.state_dict().items())}

    def load_state_dict(self, d: Mapping[str, Any]) -> None:
        """Resumes a run. With the same options, it continues bit for bit.

        Args:
            d: The result of `state_dict`, or of `numpy.load` on a file of it.

        Raises:
            ValueError: `d` is of another method, tree, shape, dtype or format version.
            TypeError: `d` is not a mapping of arrays.
        """
        if not isinstance(d, Mapping):
            message = f"load_state_dict: `d` must be a mapping, but is {d!r:.60}."
            raise located(InvalidTypeError, message)
        self._engine.load_state_dict(dict(d))

    def __getstate__(self) -> dict[str, Any]:
        # A structure pickles only where its dataclasses are registered, so a tree stands for it.
        return vars(self) | {"_structure": self.params, "_engine": self._engine.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        leaves, self._structure = _tree.flatten(state["_structure"])
        self._engine = self._make_engine(leaves)
        self._engine.load_state_dict(state["_engine"])

    def _make_engine(self, leaves: list[Any]) -> _core.Optimizer:
        # The engine checks a constant rate now. Each step passes it the current one.
        lr = 0.0 if callable(self.lr) else to_number(self._method.__name__, "lr", self.lr)
        return self._method(leaves, _tree.leaf_names(self._structure), lr, *self._settings)
