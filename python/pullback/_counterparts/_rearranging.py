"""Functions that only move elements about, or fill in zeros.

The library itself runs, on labels in place of the elements, and so says where each one goes.
"""

import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pullback as pb
from pullback._core import Array
from pullback._counterparts._registry import fixed_shape, register, require_plain


class Labels:
    """Numbers the elements of arrays from 1. The label 0 stands for a zero."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []
        self._count = 1

    def of(self, x: Any) -> NDArray[np.int64]:
        """New labels, in the shape of `x`."""
        array = pb.asarray(x)
        shape = fixed_shape(array)
        labels = np.arange(self._count, self._count + array.size).reshape(shape)
        self._arrays.append(array.ravel())
        self._count += array.size
        return labels

    def read(self, labels: Any) -> Array:
        """The elements that have these labels."""
        return pb.take(pb.concat([[False], *self._arrays]), np.asarray(labels, np.int64))


def _moved(module: str, name: str, arrays: tuple[str, ...], /, *args: Any, **kwargs: Any) -> Any:
    """Calls the library with labels for its first parameters, whose names are `arrays`."""
    labels = Labels()
    label = lambda x: None if x is None else labels.of(x)
    leading, rest = list(map(label, args[: len(arrays)])), args[len(arrays) :]
    kwargs = {key: label(x) if key in arrays else x for key, x in kwargs.items()}
    require_plain(option=rest, **kwargs)
    result = getattr(sys.modules[module], name)(*leading, *rest, **kwargs)
    return labels.read(result)


def _register_moves(module: str, **arrays: str) -> None:
    for name, names in arrays.items():
        register(module, **{name: functools.partial(_moved, module, name, tuple(names.split()))})


_register_moves("numpy", diagflat="v", resize="a")
_register_moves("scipy.linalg", hankel="c r")
