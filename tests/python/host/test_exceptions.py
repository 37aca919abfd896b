"""An exception from the user's code arrives as it is, and leaves nothing behind."""

import gc
import weakref

import numpy as np
import pytest

import pullback as pb
from host.workloads import bits

X = np.array([0.3, 0.6])


def solved(f=lambda y: y, **options):
    return pb.ode.solve(lambda t, y, _: -f(y), X, [0.0, 1.0], **options).ys


def with_rules(forward=pb.sin, backward=pb.sin):
    f = pb.custom_vjp(pb.sin)
    f.defvjp(lambda x: (forward(x), x), lambda x, y_bar: (backward(x) * y_bar,))
    return f


def with_tangent(rule):
    f = pb.custom_jvp(pb.sin)
    f.defjvp(lambda xs, dots: (pb.sin(xs[0]), rule(xs[0]) * dots[0]))
    return f


outside = lambda f: lambda x: pb.callback(f, x, x)
gradient = lambda f: pb.grad(lambda x: pb.sum(f(x)))(X)
ensemble = lambda f: pb.vmap(lambda c: solved(lambda y: c * f(y)))(np.arange(9.0))
differentiated_solve = lambda f: gradient(lambda x: solved(lambda y: x * f(y)))

# Each calls the user's `f` at some point.
PLACES = {
    "grad": gradient,
    "hessian in jit in vmap": lambda f: pb.vmap(pb.jit(pb.hessian(f)))(X),
    "checkpoint": lambda f: gradient(pb.checkpoint(f)),
    "branch": lambda f: gradient(lambda x: pb.cond(x[0] > 0, pb.cos, f, x)),
    "loop body": lambda f: gradient(lambda x: pb.fori_loop(0, 3, lambda i, y: f(y), x)),
    "loop condition": lambda f: pb.while_loop(lambda x: f(x) > 0.5, pb.sin, 1.0),
    "right-hand side": differentiated_solve,
    "event": lambda f: solved(events=pb.ode.Event(lambda t, y, _: t - 0.5, lambda t, y, _: f(y))),
    "root": lambda f: pb.root(lambda x, _: f(x) - 0.5, X),
    "funmh": lambda f: pb.linalg.funmh(np.diag(X), f),
    "forward rule": lambda f: gradient(with_rules(forward=f)),
    "backward rule": lambda f: gradient(pb.jit(with_rules(backward=f))),
    "tangent rule": lambda f: pb.jacfwd(with_tangent(f))(X),
    "minimize": lambda f: pb.optim.minimize(lambda x: pb.sum(f(x) ** 2), X, progress=False).params,
    "progress": lambda f: pb.optim.least_squares(pb.sin, X, progress=lambda _, v: f(v)).params,
    "callback": lambda f: pb.jit(outside(f))(X),
    "callback in a loop": lambda f: pb.scan(lambda y, _: (outside(f)(y), y), X, length=4),
    "callback in an ensemble": lambda f: ensemble(outside(f)),
    "callback in a backward pass": lambda f: differentiated_solve(with_rules(backward=outside(f))),
    "scopes": lambda f: pb.debug_nans()(pb.sparse.strict()(gradient))(f),
}


class Mistake(ValueError):
    pass


class Exit(BaseException):
    pass


@pytest.mark.parametrize("kind", [Mistake, Exit])
@pytest.mark.parametrize("place", PLACES)
def test_it_arrives_and_leaves_nothing(place, kind):
    expected = bits(PLACES[place](np.sin))

    def failing(x):
        raise kind("of the user")

    alive = weakref.ref(failing)
    for _ in range(3):
        with pytest.raises(kind, match="^of the user$"):
            PLACES[place](failing)
    del failing
    gc.collect()
    assert alive() is None
    assert bits(PLACES[place](np.sin)) == expected
    assert_nothing_is_running()


def assert_nothing_is_running():
    assert np.isnan(pb.sqrt(-1.0))
    assert np.asarray(pb.grad(lambda x: pb.sum(x[[1]]))(X)).tolist() == [0, 1]
    f = pb.sin
    for _ in range(63):  # A trace that was left open would take one of the 64 levels.
        f = lambda x, f=f: pb.jvp(f, [x], [None])[0]
    assert pb.grad(f)(0.0) == 1


def test_a_function_that_failed_once_is_traced_or_run_again():
    failures = [Mistake(), None, Mistake()]

    def sometimes(x):
        if failures and (failure := failures.pop(0)):
            raise failure
        return np.sin(x)

    f = pb.jit(lambda x: outside(sometimes)(sometimes(x)))
    for _ in range(2):
        with pytest.raises(Mistake):
            f(X)
    np.testing.assert_allclose(f(X), np.sin(np.sin(X)))


def test_a_caught_exception_does_not_disturb_the_trace_around_it():
    def f(x):
        y = x * x
        with pytest.raises(ZeroDivisionError):
            pb.grad(lambda z: pb.fori_loop(0, 2, lambda i, w: (w * y, 1 / 0), z))(x)
        return y * x

    assert pb.grad(f)(2.0) == pb.jit(pb.grad(f))(2.0) == 12
