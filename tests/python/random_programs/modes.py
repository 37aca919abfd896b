"""A function's value and its derivatives up to the second, each as a function of a `Point`."""

from typing import NamedTuple

import pullback as pb


class Point(NamedTuple):
    """Inputs, two directions, and a cotangent for each result that is a float.

    A direction has None for each input that it holds fixed, which is then not differentiated.
    """

    x: list
    v: list
    w: list
    u: list


def is_float(x):
    return x.dtype.kind == "f"


def floats(arrays):
    return [x for x in arrays if is_float(x)]


def given(direction):
    return [part for part in direction if part is not None]


def _in_moving(g, x, direction):
    """`g` as a function of the inputs that `direction` moves, and those inputs."""

    def restricted(moving):
        moving = iter(moving)
        return g([old if d is None else next(moving) for old, d in zip(x, direction, strict=True)])

    return restricted, [part for part, d in zip(x, direction, strict=True) if d is not None]


def _forward(g, direction):
    def pushed(x):
        restricted, moving = _in_moving(g, x, direction)
        return pb.jvp(restricted, (moving,), (given(direction),))[1]

    return pushed


def _reverse(g, cotangents, direction):
    return lambda x: pb.vjp(*_in_moving(g, x, direction))[1](cotangents)[0]


def _to_floats(f):
    return lambda x: floats(f(*x))


def value(f, p):
    return f(*p.x)


def forward(f, p):
    """J v."""
    return _forward(_to_floats(f), p.v)(p.x)


def reverse(f, p):
    """J^T u, for the inputs that v moves."""
    return _reverse(_to_floats(f), p.u, p.v)(p.x)


def forward_over_forward(f, p):
    """The second derivative of each result along v and w."""
    return _forward(_forward(_to_floats(f), p.v), p.w)(p.x)


def forward_over_reverse(f, p):
    """H v for the inputs that w moves, where H is the Hessian of <u, f>. So are the next two."""
    return _forward(_reverse(_to_floats(f), p.u, p.w), p.v)(p.x)


def reverse_over_forward(f, p):
    return _reverse(_forward(_to_floats(f), p.v), p.u, p.w)(p.x)


def reverse_over_reverse(f, p):
    return _reverse(_reverse(_to_floats(f), p.u, p.v), given(p.v), p.w)(p.x)


HESSIAN_PRODUCTS = (forward_over_reverse, reverse_over_forward, reverse_over_reverse)
