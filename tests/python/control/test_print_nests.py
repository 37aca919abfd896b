"""Random nests of control flow print under every transformation as they do in plain NumPy."""

import collections
import contextlib
import io
import itertools
import random

import numpy as np
import pytest

import pullback as pb
from random_programs.twin import TWIN

TABLE = np.linspace(0.1, 0.9, 7)


def nest(rng, depth, labels):
    """A function of (xp, say, x) for a scalar x, whose result is from 0 to 1."""
    label = next(labels)
    if depth == 0:
        formula = rng.choice(
            [
                lambda xp, x: xp.sqrt(x * 0.7),
                lambda xp, x: abs(x - 0.4137),
                lambda xp, x: xp.asarray(TABLE)[xp.asarray(x * 6).astype(int)] * x,
                lambda xp, x: 0.61 + 0 * x,
            ]
        )
        shown = rng.choice([lambda x: x, lambda _: 0.0])
        return lambda xp, say, x: (say("{} {:.6f}", label, shown(x)), formula(xp, x))[1]
    a, b = nest(rng, depth - 1, labels), nest(rng, rng.randrange(depth), labels)

    def repeated(xp, f, g, x):
        step = lambda c: (c[0] + 0.3 + c[1], f(c[1]))
        return xp.while_loop(lambda c: c[0] + 0 * g(c[1]) < 1.317, step, (x, x))[1]

    count = lambda xp, x: xp.asarray(x * 2.9).astype(int)
    form = rng.choice(
        [
            lambda xp, f, g, x: g(f(x)),
            lambda xp, f, g, x: (f(x), f(x), g(x))[2],
            lambda xp, f, g, x: (f(0.25), g(x))[1],
            lambda xp, f, g, x: xp.cond(x > 0.4321, f, g, x),
            lambda xp, f, g, x: xp.switch(count(xp, x), [f, g, lambda x: x], x),
            lambda xp, f, g, x: xp.fori_loop(0, count(xp, x), lambda _, c: f(c), g(x)),
            lambda xp, f, g, x: xp.scan(lambda c, r: (f(c * r), g(x)), x, TABLE[4:6], reverse=True)[
                0
            ],
            lambda xp, f, g, x: g(xp.checkpoint(f)(x)),
            lambda xp, f, g, x: xp.jit(f)(g(x)),
            repeated,
        ]
    )
    return lambda xp, say, x: form(xp, lambda x: a(xp, say, x), lambda x: b(xp, say, x), x)


def printed(f, *args):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        f(*args)
    return out.getvalue().splitlines()


@pytest.mark.parametrize("seed", range(12))
def test_a_nest(seed):
    program = nest(random.Random(seed), 3, itertools.count())
    f = lambda x: program(pb, pb.debug.print, x)
    say = lambda text, *values: print(text.format(*values))
    xs = np.array([0.13, 0.57, 0.94])
    expected = [printed(program, TWIN, say, x) for x in xs]
    for way in (f, pb.jit(f), pb.grad(f), pb.jit(pb.grad(f)), pb.hessian(f)):
        assert [printed(way, x) for x in xs] == expected
    together = collections.Counter(itertools.chain(*expected))
    for way in (pb.jit(pb.vmap(pb.grad(f))), pb.grad(lambda xs: pb.sum(pb.vmap(f)(xs)))):
        assert collections.Counter(printed(way, xs)) == together
