"""A function to check, and the numbers to check it at."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from random_programs.sizes import OPEN, concrete


@dataclass(frozen=True)
class Subject:
    """`function(xp, *inputs)` returns a list. `inputs` gives each one's kind and shape by name."""

    function: Callable
    inputs: dict
    sizes: tuple
    seed: int
    ragged: bool = False
    approximate: bool = False

    def rng(self, purpose):
        """A stream for each purpose, so that dropping one input leaves the others' numbers."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def draw(self, sizes, member=0):
        return [
            _draw(self.rng(f"{name} {member}"), kind, concrete(shape, sizes))
            for name, (kind, shape) in self.inputs.items()
        ]

    def direction(self, label, x, member=0):
        """Rules take other paths for operands that do not move, so some inputs get None."""
        names = [name for name, (kind, _) in self.inputs.items() if kind == "float"]
        moving = [name for name in names if self.rng(f"{label} {name}").random() < 0.8] or names
        return [
            self.rng(f"{label} {name} {member}").uniform(-1, 1, part.shape)
            if name in moving
            else None
            for name, part in zip(self.inputs, x, strict=True)
        ]

    def open_shapes(self):
        """For `jit`. A size that is an expression is left for it to check at run time."""
        return [
            tuple(size if isinstance(size, int) or size in OPEN else None for size in shape)
            for _, shape in self.inputs.values()
        ]


def _draw(rng, kind, shape):
    if kind == "float":
        return rng.uniform(-1.5, 1.5, shape)
    return rng.integers(-4, 5, shape) if kind == "int" else np.asarray(rng.random(shape) < 0.5)
