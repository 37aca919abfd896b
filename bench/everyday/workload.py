"""What a workload is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from everyday.libraries import Library
from models import Floats


class Workload:
    """A derivative that is yet to be compiled, and its arguments as trees of NumPy arrays."""

    def __init__(self, derivative: Callable[..., Any], *arguments: Any) -> None:
        self.derivative = derivative
        self.arguments = arguments


Builder = Callable[[Library, Generator], Workload]


def single(values: ArrayLike) -> Floats:
    """The values in float32. Workloads that do not use this are in float64."""
    return np.asarray(values, np.float32)
