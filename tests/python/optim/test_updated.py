"""Optimisers as trees, and the step as a pure function. `step` is the reference."""

import copy
import math
import pickle

import numpy as np
import pytest

import pullback as pb
from pullback import optim

METHODS = {
    "sgd": lambda p, **k: optim.SGD(p, **{"lr": 0.05} | k),
    "nesterov": lambda p, **k: optim.SGD(p, momentum=0.9, nesterov=True, **{"lr": 0.05} | k),
    "adagrad": lambda p, **k: optim.Adagrad(p, eps=0.0, **{"lr": 0.1} | k),
    "rmsprop": lambda p, **k: optim.RMSprop(p, **{"lr": 0.1} | k),
    "adamw": lambda p, **k: optim.AdamW(p, weight_decay=0.1, **{"lr": 0.1} | k),
}
ROWS = np.array([[0, 3, 3], [1, 3, 5], [5, 5, 5], [0, 2, 1]])


def start(rows=8):
    table = np.linspace(-1, 1, 3 * rows).reshape(rows, 3)
    return {"table": table, "bias": np.float32([0.5, -2]), "z": np.array([1 + 2j, -1j])}


def loss(p, rows):
    return pb.sum(pb.sin(p["table"][rows])) + pb.sum(p["bias"] ** 2) + pb.sum(abs(p["z"] - 3j) ** 2)


def stepped(optimizer, gradient):
    for rows in ROWS:
        optimizer.step(gradient(optimizer.params, rows))
    return optimizer


def looped(optimizer, gradient):
    return pb.scan(lambda o, rows: (o.updated(gradient(o.params, rows)), None), optimizer, ROWS)[0]


def assert_same(got, wanted):
    got, wanted = got.state_dict(), wanted.state_dict()
    assert got.keys() == wanted.keys()
    for key, x in wanted.items():
        rtol = 1e-5 if x.dtype == np.float32 else 1e-12
        np.testing.assert_allclose(got[key], x, rtol=rtol, atol=1e-15, strict=True, err_msg=key)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", METHODS)
def test_a_compiled_loop_agrees_with_steps_and_can_go_on(name, lazy):
    gradient = lambda p, rows: optim.clip_by_global_norm(pb.grad(loss)(p, rows), 2.0)
    first = METHODS[name](start(), lazy=lazy)
    with pb.sparse.strict():
        trained = pb.jit(lambda o: looped(o, gradient))(first)
    assert (type(trained), trained.steps, trained.lr, first.steps) == (type(first), 4, first.lr, 0)
    assert_same(trained, stepped(first, gradient))
    assert_same(stepped(trained, gradient), stepped(first, gradient))


@pytest.mark.parametrize(
    "lr",
    [
        optim.cosine_decay(0.1, 3, warmup_steps=1, final_lr=0.01),
        optim.linear_decay(0.1, 2),
        optim.exponential_decay(0.1, 2, 0.5, warmup_steps=2),
        lambda step: 0.1 if step < 2 else 0.2 / math.sqrt(step),
    ],
)
def test_schedules(lr):
    gradient = lambda p, _: pb.sin(p)
    first = optim.Adam(np.ones(2), lr=lr)
    assert_same(looped(first, gradient), stepped(first, gradient))


@pytest.mark.parametrize(
    "gradient",
    [
        pb.grad(lambda x: pb.sum(x[[1, 1, 2]])),
        pb.grad(lambda x: pb.sum(x[:, [1, 1]])),
        lambda x: pb.sin(x),
        lambda x: pb.zeros(x.shape),
    ],
    ids=["rows", "columns", "dense", "zeros"],
)
def test_a_lazy_step_follows_the_storage_of_an_argument(gradient):
    adam = optim.Adam(start()["table"], lazy=True)
    adam.step(np.ones((8, 3)))
    grads = gradient(adam.params)
    compiled, eager = pb.jit(optim.Adam.updated)(adam, grads), adam.updated(grads)
    adam.step(grads)
    assert_same(compiled, adam)
    assert_same(eager, adam)


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_a_sparse_step_makes_nothing_of_the_tables_size_but_updates(name):
    first = METHODS[name](np.ones((10_007, 4)), lazy=name == "adamw")
    gradient = pb.grad(lambda x, rows: pb.sum(pb.sin(x[rows])))
    program = pb.explain(lambda o: looped(o, gradient), first)
    whole = [line for line in program.splitlines() if "10007, 4) = " in line]
    assert whole and all("set_at" in line or "sparse" in line for line in whole)
    assert_same(looped(first, gradient), stepped(first, gradient))


def test_a_batch_of_optimisers():
    def trained(lr):
        return looped(optim.Adam(start(), lr=lr, lazy=True), pb.grad(loss))

    rates = np.array([0.1, 0.3])
    batch = pickle.loads(pickle.dumps(pb.vmap(trained)(rates)))
    batch = pb.vmap(lambda o: o.updated(o.params))(batch)
    for k, lr in enumerate(rates):
        alone = stepped(optim.Adam(start(), lr=lr, lazy=True), pb.grad(loss))
        assert_same(pb.tree.map(lambda x, k=k: x[k], batch), alone.updated(alone.params))
    with pytest.raises(pb.ShapeError, match="vmap"):
        batch.updated(batch.params)
    assert batch.steps.tolist() == [5, 5]


def test_a_batch_that_shares_all_but_the_rate():
    sgd = optim.SGD(1.0, momentum=0.5)
    axes = pb.tree.map(lambda _: None, sgd)
    axes.lr, sgd.lr = 0, np.array([0.25, 0.5])
    assert pb.vmap(lambda o: o.updated(1.0).params, in_axes=(axes,))(sgd).tolist() == [0.75, 0.5]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", ["nesterov", "adamw"])
def test_derivatives_through_steps(name, lazy):
    """Some rows have seen no gradient, where the root of the second moment has no slope."""

    def final(table, lr):
        gradient = pb.grad(lambda x, rows: pb.sum(pb.sin(x[rows]) ** 2))
        return pb.sum(looped(METHODS[name](table, lr=lr, lazy=lazy), gradient).params ** 2)

    args, direction = (np.linspace(0.2, 1.2, 7), 0.1), (np.cos(np.arange(7.0)), 0.3)
    at = lambda h: float(final(*(x + h * v for x, v in zip(args, direction, strict=True))))
    slopes = pb.grad(final, argnums=(0, 1))(*args)
    expected = (at(1e-6) - at(-1e-6)) / 2e-6
    assert float(slopes[0] @ direction[0] + slopes[1] * direction[1]) == pytest.approx(expected)
    assert float(pb.jvp(final, args, direction)[1]) == pytest.approx(expected)


def test_the_derivative_in_a_gradient_of_zero():
    moved = lambda g: optim.Adam(0 * g, lr=0.1, eps=0.5).updated(g).params
    assert float(pb.grad(moved)(0.0)) == pytest.approx(-0.1 / 0.5)


@pytest.mark.parametrize(
    ("lr", "grads", "complaint"),
    [
        (0.1, [1, np.nan], "not finite"),
        (0.1, [1, 1e200], "too large"),
        (-1.0, [1.0, 1], "`lr` must be"),
        (1e308, [-1.0, 1], "overflow"),
        (0.1, [1.0], "shape"),
    ],
)
def test_it_refuses_what_a_step_does(lr, grads, complaint):
    adam = optim.Adam(np.full(2, 1e308))
    adam.lr = lr
    for f in (optim.Adam.updated, pb.jit(optim.Adam.updated)):
        with pytest.raises(ValueError, match=complaint):
            f(adam, np.array(grads))


def test_a_traced_optimiser_cannot_step_in_place():
    with pytest.raises(pb.TraceError, match="Use `updated`"):
        pb.jit(lambda o: o.step(1.0))(optim.SGD(1.0))


@pytest.mark.parametrize(
    "staged",
    [
        lambda f: pb.jit(f)(1.0),
        lambda f: pb.vmap(f)(np.ones(2)),
        lambda f: pb.jit(pb.grad(f))(1.0),
        lambda f: pb.scan(lambda x, _: (f(x), None), 1.0, None, length=5),
        lambda f: pb.while_loop(lambda x: x < 3, f, 1.0),
        lambda f: pb.cond(False, f, lambda x: x, 1.0),
    ],
)
def test_a_staged_function_cannot_step_in_place(staged):
    sgd = optim.SGD(1.0)
    with pytest.raises(pb.TraceError, match="Use `updated`"):
        staged(lambda x: (sgd.step(1.0), x + 1)[1])
    assert sgd.steps == 0


def test_code_that_runs_each_time_may_step_in_place():
    sgd = optim.SGD(1.0)
    f = lambda x: (sgd.step(1.0), x + 1)[1]
    pb.grad(f)(1.0)
    pb.jit(lambda x: pb.fori_loop(0, 5, lambda _, y: pb.callback(f, y, y), x))(1.0)
    pb.vmap(lambda x: pb.callback(f, x, x))(np.ones(2))
    assert sgd.steps == 8


def test_jit_sees_options_and_steps_of_a_captured_optimiser():
    sgd = optim.SGD(1.0, lr=1.0)
    captures = pb.jit(lambda g: pb.tree.leaves(sgd.updated(g))[0])
    assert captures(1.0) == 0
    sgd.step(3.0)
    assert captures(1.0) == -3
    sgd.lr = 2.0
    assert captures(1.0) == -4
    takes = pb.jit(lambda o: o.updated(1.0).params)
    assert [takes(optim.Adagrad(1.0, lr=1.0, eps=eps)) for eps in (0, 1)] == [0, 0.5]


@pytest.mark.parametrize("name", METHODS)
def test_a_complex_parameter_is_two_real_ones(name):
    z = np.array([1 + 2j, -1j])
    whole, parts = METHODS[name](z), METHODS[name]([z.real, z.imag])
    for _ in range(3):
        whole = copy.copy(whole)  # By way of its state dict.
        whole.step(
            optim.clip_by_global_norm(pb.grad(lambda z: pb.sum(abs(z - 3j) ** 2))(whole.params), 1)
        )
        x, y = parts.params
        parts.step(optim.clip_by_global_norm([2 * x, 2 * (y - 3)], 1))
    np.testing.assert_allclose(whole.state_dict()["params"], parts.params[0] + 1j * parts.params[1])
    with pytest.raises(TypeError, match="complex"):
        parts.step([z, z])
