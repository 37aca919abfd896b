"""The types in signatures."""

from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy.typing

ArrayLike: TypeAlias = numpy.typing.ArrayLike | Sequence[Any]
ArraysLike: TypeAlias = Iterable[ArrayLike]
SizeLike: TypeAlias = SupportsIndex
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
AxesLike: TypeAlias = int | Sequence[int]
# Nested dicts, lists, tuples, named tuples and dataclasses, with arrays or numbers as leaves.
Tree: TypeAlias = Any
