"""Control flow as Python's own, and transformations as what they mean for values."""

from types import SimpleNamespace

import numpy as np

_core = SimpleNamespace(print_by=lambda *_: None)


def cond(p, if_true, if_false, *operands):
    return (if_true if p else if_false)(*operands)


def switch(index, branches, *operands):
    return branches[index](*operands)


def while_loop(condition, body, carry):
    while condition(carry):
        carry = body(carry)
    return carry


def fori_loop(lo, hi, body, carry):
    for i in range(lo, hi):
        carry = body(np.int64(i), carry)
    return carry


def _stacked(rows, make_row):
    """With no rows, a made-up one gives the shape."""
    if rows:
        return np.stack(rows)
    return np.zeros((0, *np.shape(make_row())))


def scan(body, carry, xs=None, length=None, reverse=False):
    xs = np.zeros(length) if xs is None else xs
    step, ys = -1 if reverse else 1, []
    for x in xs[::step]:
        carry, y = body(carry, x)
        ys.append(y)
    return carry, _stacked(ys[::step], lambda: body(carry, np.zeros(xs.shape[1:], xs.dtype))[1])


def vmap(f, in_axes=(0,)):
    def mapped(x, *shared):
        x = np.moveaxis(x, in_axes[0], 0)
        rows = [f(row, *shared) for row in (x if len(x) else np.zeros((1, *x.shape[1:])))]
        if isinstance(rows[0], tuple):
            return tuple(np.stack(column)[: len(x)] for column in zip(*rows, strict=True))
        return np.stack(rows)[: len(x)]

    return mapped


def callback(f, _result_like, *args):
    return f(*args)


class _Unchanged:
    """The function itself, which ignores the rules that it is given."""

    def __init__(self, f):
        self._f = f

    def __call__(self, *args):
        return self._f(*args)

    def defjvp(self, *rules):
        pass

    defvjp = defjvp


jit = checkpoint = custom_jvp = custom_vjp = _Unchanged
