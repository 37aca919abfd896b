"""The tensors that a bridged function captures. A trace holds their numbers as constants."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pullback import _convert
from pullback._errors import TraceError, located

Report = Callable[[Any], None]


class Tensors(NamedTuple):
    """What a framework says about its tensors.

    Attributes:
        has_derivative: Whether the framework is differentiating a tensor now.
        version: Something that differs once a tensor has been written.
        reporting: A scope that reports what the framework's own functions read, as in `exp(w)`.
    """

    kind: type
    has_derivative: Callable[[Any], bool]
    version: Callable[[Any], object] = lambda _: None
    reporting: Callable[[Report], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext


class CapturedTensors:
    """Those of one trace.

    Attributes:
        constants: The tensors that became arrays.
    """

    def __init__(self, tensors: Tensors, caller: str) -> None:
        self.constants: list[Any] = []
        self._tensors = tensors
        self._caller = caller
        self._versions: list[tuple[Any, object]] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """The scope of the trace."""
        read: dict[int, Any] = {}

        def on_read(x: Any) -> None:
            if hasattr(x, "trainable"):  # A variable of TensorFlow, or of Keras on any framework.
                raise self._refusal(x, "a variable, whose gradient and later values it would miss")
            if isinstance(x, self._tensors.kind):
                read[id(x)] = x

        def on_conversion(x: Any) -> None:
            on_read(x)
            if id(x) in read and not any(x is other for other in self.constants):
                self._require_constant(x)
                self.constants.append(x)

        token = _convert.watcher.set(on_conversion)
        try:
            with self._tensors.reporting(on_read):
                yield
        finally:
            _convert.watcher.reset(token)
        self._versions = [(x, self._tensors.version(x)) for x in read.values()]

    def are_current(self) -> bool:
        """Whether the trace still has their numbers. Raises if one has gained a derivative."""
        for x in self.constants:
            self._require_constant(x)
        return all(self._tensors.version(x) == version for x, version in self._versions)

    def _require_constant(self, x: Any) -> None:
        if self._tensors.has_derivative(x):
            raise self._refusal(
                x, "a tensor that is traced or has a derivative, which it would lose"
            )

    def _refusal(self, x: Any, what: str) -> TraceError:
        message = f"{self._caller}: `f` captures {what}. It has shape {tuple(x.shape)}."
        return located(TraceError, f"{message} Pass it to `f` as an argument.")
