"""What the first-order optimisers share: trees, schedules and checkpoints."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeAlias

import numpy as np

from pullback import _core, _dataclasses, _forks, _tree, tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, TraceError, located
from pullback._foreign import is_traced
from pullback._options import to_number
from pullback._traceable import traceable
from pullback._typing import Tree
from pullback.optim._schedules import _Schedule, _TracedSchedule

LearningRate: TypeAlias = float | Array | Callable[[Any], Any]

_CHILDREN = ("params", "moments", "steps", "lr")
_OWN = frozenset({"lr", "_method", "_settings", "_structure", "_engine", "_state", "_changes"})


def _plain_if_known(x: Any) -> Any:
    """A Python number for one of our scalars that is not traced."""
    return x.item() if type(x) is Array and x.ndim == 0 and not x._is_traced else x


# `jit` watches the fields of a dataclass that a function captures.
@dataclasses.dataclass(init=False, repr=False, eq=False)
class Optimizer:
    """The base of `SGD`, `Adagrad`, `RMSprop`, `Adam` and `AdamW`, which can be copied and pickled.

    It is a tree, whose leaves are the parameters, their moments, the step count, and `lr` unless
    that is a function. A ready-made schedule with a traced setting is a tree of its settings.
    A call that raises changes nothing.

    Attributes:
        lr: The learning rate, or a function of the step, counted from 0. It may be reassigned.
    """

    lr: LearningRate
    _engine: _core.Optimizer | None
    _changes: int  # Stands for the numbers in the engine, which the watch cannot see.
    # One that is put together from leaves, which may be anything, keeps them here until it steps.
    _state: tuple[Tree, tuple[Tree, ...], Any] | None = None

    def __init__(self, method: type, params: Tree, lr: LearningRate, settings: list[Any]) -> None:
        self.lr = lr
        self._method, self._settings, self._changes = method, settings, 0
        leaves, self._structure = _tree.flatten(params)
        # The engine checks a constant rate now. Each step passes it the current one.
        is_known = not (callable(lr) or is_traced(lr))
        self._engine = self._make_engine(
            leaves, to_number(method.__name__, "lr", lr) if is_known else 0.0
        )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _tree.register(cls, cls._take_apart, cls._put_together)

    @property
    def params(self) -> Tree:
        """The current parameters, which never change: a step copies any that are still held."""
        if (state := self._state) is not None:
            return tree.map(lambda leaf: leaf, state[0])
        return self._structure.unflatten(self._running().params())

    @property
    def moments(self) -> tuple[Tree, ...]:
        """A tree like `params` for each running sum or average that the method keeps."""
        return self._children()[1]

    @property
    def steps(self) -> Any:
        """How many steps have been taken: an integer, or an array if it is traced or a batch."""
        if (state := self._state) is not None:
            return _plain_if_known(state[2])
        engine = self._running()  # Once it has changed in place, it is neither traced nor a batch.
        return engine.steps() if self._changes else _plain_if_known(engine.state()[-1])

    def step(self, grads: Tree) -> None:
        """Updates the parameters.

        Args:
            grads: A tree like `params`, of dense arrays or slices. Each is converted to its
                parameter's dtype.

        Raises:
            ValueError: `grads` has another structure or shape, or is not finite, or its square
                would overflow; the learning rate is negative or not finite; or the step would
                overflow.
            TraceError: `grads` or the optimiser is being traced, or this is called under `jit` or
                `vmap`, or in a traced loop or branch. Use `updated`.
        """
        name, engine = self._method.__name__, self._running()
        leaves = _tree.flatten_like(self._structure, grads, f"{name}.step: `grads`")
        self._require_plain(lambda: [*engine.state(), *leaves])
        lr = self.lr(engine.steps()) if callable(self.lr) else self.lr
        self._require_plain(lambda: [lr])
        engine.step(leaves, to_number(name, "lr", lr))
        self._changes += 1

    def updated(self, gradients: Tree) -> Self:
        """The optimiser after `step(gradients)`. This one stays as it is.

        It can be traced, so a loop may carry the optimiser, and it is differentiable in the
        parameters, the gradients and `lr`. A schedule is then called as `traceable` would call it.

        Raises:
            ValueError: As for `step`. In a compiled program, that is when it runs.
        """
        name, engine = self._method.__name__, self._running()
        leaves = _tree.flatten_like(self._structure, gradients, f"{name}.updated: `gradients`")
        lr: Any = self.lr
        if callable(lr):
            steps = self.steps
            is_ready = isinstance(steps, int) or isinstance(lr, _Schedule)
            lr = lr(steps) if is_ready else traceable(lr)(_core.with_weak(steps, True))
        after = engine.updated(leaves, lr if type(lr) is Array else to_number(name, "lr", lr))
        successor = object.__new__(type(self))
        vars(successor).update(vars(self), _engine=after, _changes=0)
        return successor

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copies of the parameters, the moments and the step count, and a format version.

        The options are not included. `numpy.savez(file, **state)` stores it.
        """
        return {key: np.array(x) for key, x in sorted(self._running().state_dict().items())}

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
        self._running().load_state_dict(dict(d))
        self._changes += 1

    def __getstate__(self) -> dict[str, Any]:
        # A structure pickles only where its dataclasses are registered, so a tree stands for it.
        if self._state is not None or not isinstance(self.steps, int):
            return vars(self) | {"_structure": None, "_engine": None, "_state": self._children()}
        return vars(self) | {"_structure": self.params, "_engine": self._running().state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_changes": 0} | state)
        if self._state is None:
            leaves, self._structure = _tree.flatten(state["_structure"])
            self._engine = self._make_engine(leaves)
            self._engine.load_state_dict(state["_engine"])

    def _require_plain(self, inputs: Callable[[], list[Any]]) -> None:
        if _core.trace_depth() and any(map(is_traced, inputs())):
            message = (
                f"{self._method.__name__}.step changes the optimiser, so it cannot take traced"
                " parameters, gradients or rates. Use `updated`."
            )
            raise located(TraceError, message)

    def _make_engine(self, leaves: list[Any], lr: float = 0.0) -> _core.Optimizer:
        return self._method(leaves, _tree.leaf_names(self._structure), lr, *self._settings)

    def _running(self) -> _core.Optimizer:
        if (state := self._state) is not None:
            self._structure = _tree.flatten(state[0])[1]
            blank = self._make_engine([0.0] * self._structure.num_leaves)
            engine = blank.with_state(tree.leaves(state))
            with _forks.lock:
                if self._state is not None:
                    self._engine, self._state = engine, None
        assert self._engine is not None
        return self._engine

    def _children(self) -> tuple[Tree, tuple[Tree, ...], Any]:
        if (state := self._state) is not None:
            return state
        *arrays, steps = self._running().state()
        count = self._structure.num_leaves
        params, *moments = (
            self._structure.unflatten(arrays[first : first + count])
            for first in range(0, len(arrays), count)
        )
        return params, tuple(moments), steps

    def _take_apart(self) -> tuple[tuple[Any, ...], _dataclasses.Settings, tuple[str, ...]]:
        is_static = callable(self.lr) and not isinstance(self.lr, _TracedSchedule)
        schedule, lr = (self.lr, None) if is_static else (None, self.lr)
        others = {name: value for name, value in vars(self).items() if name not in _OWN}
        settings = _dataclasses.Settings((self._method, self._settings, schedule), others)
        if (so_far := _dataclasses.met.get()) is not None:
            so_far.append(settings)
        return (*self._children(), lr), settings, _CHILDREN

    @classmethod
    def _put_together(cls, settings: _dataclasses.Settings, children: Iterable[Any]) -> Self:
        params, moments, steps, lr = children
        optimizer = object.__new__(cls)
        vars(optimizer).update(settings.others, _engine=None, _structure=None, _changes=0)
        optimizer._method, optimizer._settings, schedule = settings.static
        optimizer.lr = _plain_if_known(lr) if schedule is None else schedule
        optimizer._state = (params, moments, steps)
        return optimizer
