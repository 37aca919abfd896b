"""The cost of a small call, the gain from a second core, and the growth of compile time."""

import functools
import time
import timeit

import numpy as np

import in_pullback
import models
import pullback as pb


def best_time(call: models.Call, number: int) -> float:
    """The least mean of several rounds, after a first call."""
    call()
    return min(timeit.repeat(call, number=number, repeat=7)) / number


def second_core_gain(model: models.Ode, members: int) -> float:
    """An ensemble's time on one thread over its time on two."""
    call, default, times = in_pullback.ode(model, members), pb.num_threads(), []
    for threads in (1, 2):
        pb.set_num_threads(threads)
        times.append(best_time(call, 1))
    pb.set_num_threads(default)
    return times[0] / times[1]


def first_gradient_time(states: int) -> float:
    """Tracing, compiling and running the gradient of a ring that is written out in scalars."""

    def ring(_t: pb.Array, y: pb.Array, k: pb.Array) -> list[pb.Array]:
        return [k[i] * (y[i - 1] - y[i]) - y[i] * y[(i + 1) % states] for i in range(states)]

    loss = lambda k: pb.sum(pb.ode.solve(ring, np.linspace(0, 1, states), [0, 1], k).ys ** 2)
    start = time.perf_counter()
    pb.jit(pb.grad(loss))(np.ones(states))
    return time.perf_counter() - start


def main() -> None:
    """Prints a line for each."""
    x = pb.asarray(np.ones(4))
    small = functools.partial(pb.jit(lambda a, b, c: a * b + pb.sin(c)), x, x, x)
    print(f"A compiled call on three small arrays: {best_time(small, 5000) * 1e6:.2f} microseconds")
    for name, model, members in (("heart", models.HEART, 256), ("lotka", models.LOTKA, 1024)):
        print(f"{name}-{members} gains {second_core_gain(model, members):.2f}x from a second core")
    for states in (100, 200, 400):
        print(f"The first gradient of {states} scalar states: {first_gradient_time(states):.2f} s")


if __name__ == "__main__":
    main()
