"""The time that a step of a loop takes, and a step of its gradient."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import pullback as pb
from overheads import best_time

LONG, SHORT = 1_000_000, 1000
SERIES = pb.asarray(np.random.default_rng(0).random(LONG))


def growth(rate: pb.Array) -> Any:
    """Takes 1 / (rate - 1) steps."""
    return pb.while_loop(lambda y: y < np.e, lambda y: y * rate, 1.0)


def smoothing(rate: pb.Array) -> Any:
    """A scalar recurrence along a series."""
    return pb.sum(pb.scan(lambda level, x: (rate * level + x, level), 0.0, SERIES)[1] ** 2)


def lookups(table: pb.Array) -> Any:
    """Reads one element of a large table at each step."""
    return pb.fori_loop(0, LONG, lambda i, level: level + table[i] ** 2, 0.0)


def ensemble(rates: pb.Array) -> Any:
    """Members that take their own numbers of steps."""
    return pb.sum(pb.vmap(growth)(rates))


def network(weights: pb.Array) -> Any:
    """A recurrent layer."""
    inputs = pb.reshape(SERIES[: SHORT * 64], (SHORT, 64))
    return pb.sum(pb.scan(lambda h, x: (pb.tanh(weights @ h + x), None), inputs[0], inputs)[0])


def main() -> None:
    """Prints a Markdown row for each loop, in nanoseconds."""
    loops: list[tuple[Callable[[pb.Array], Any], Any, int]] = [
        (growth, 1 + 1 / LONG, LONG),
        (smoothing, 0.9, LONG),
        (lookups, SERIES, LONG),
        (ensemble, 1 + np.linspace(1, 2, 1024) / SHORT, 1024 * SHORT),
        (network, np.random.default_rng(0).normal(0, 1 / 8, (64, 64)), SHORT),
    ]
    for f, argument, steps in loops:
        calls = [functools.partial(pb.jit(g), pb.asarray(argument)) for g in (f, pb.grad(f))]
        cells = [f"{best_time(call, 1) / steps * 1e9:.1f}" for call in calls]
        print("|", " | ".join([f.__name__, *cells]), "|")


if __name__ == "__main__":
    main()
