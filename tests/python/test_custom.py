"""Custom rules as a user meets them. Many rules here are wrong on purpose, to show which ran."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


def with_vjp(f, backward):
    custom = pb.custom_vjp(f)
    custom.defvjp(lambda *args: (custom(*args), args), lambda args, g: backward(*args, g))
    return custom


def with_jvp(f, slope):
    custom = pb.custom_jvp(f)
    custom.defjvp(lambda args, dots: (custom(*args), slope(*args, *dots)))
    return custom


def with_slope(kind, f, slope):
    if kind == "vjp":
        return with_vjp(f, lambda x, g: (slope(x) * g,))
    return with_jvp(f, lambda x, t: slope(x) * t)


def forward(f):
    return lambda x: pb.jvp(f, (x,), (1.0,))[1]


def summed_batch(f):
    return lambda x: pb.sum(pb.vmap(f)(x * pb.ones(2))) / 2


def first_member(f):
    return lambda x: pb.vmap(f)(x * pb.ones(2))[0]


SLOPES = {
    "grad": pb.grad,
    "jvp": forward,
    "jit of grad": lambda f: pb.jit(pb.grad(f)),
    "grad of jit": lambda f: pb.grad(pb.jit(f)),
    "jvp of jit": lambda f: forward(pb.jit(f)),
    "grad of vmap": lambda f: pb.grad(summed_batch(f)),
    "jvp of vmap of vmap": lambda f: forward(summed_batch(summed_batch(f))),
    "vmap of grad": lambda f: first_member(pb.grad(f)),
}
each_slope = pytest.mark.parametrize("slope", SLOPES.values(), ids=SLOPES)
each_kind = pytest.mark.parametrize("kind", ["vjp", "jvp"])


@each_kind
@each_slope
def test_the_rule_is_used_at_every_order(kind, slope):
    f = with_slope(kind, lambda x: x, lambda x: f(x) ** 2)  # As if f' = f^2.
    assert_allclose([f(2.0), slope(f)(2.0), slope(slope(f))(2.0)], [2, 4, 16])
    assert_allclose(pb.grad(slope(pb.grad(f)))(2.0), 96)


@each_kind
def test_a_cached_trace_is_differentiated_later(kind):
    rule_runs = []
    f = pb.jit(with_slope(kind, pb.floor, lambda x: rule_runs.append(x) or 3 * x))
    assert (float(f(2.5)), rule_runs) == (2, [])
    assert_allclose(pb.grad(f)(2.5), 7.5)
    both = pb.jit(pb.value_and_grad(f))
    both(2.5)
    assert_allclose(pb.jacrev(both)(2.5), [7.5, 3])


def test_the_value_under_an_inner_gradient_keeps_the_rule():
    f = pb.custom_vjp(lambda x: x)
    f.defvjp(lambda x: (x, None), lambda _, g: (pb.clip(g, -1, 1),))
    assert_allclose(pb.grad(lambda x: 5 * pb.value_and_grad(f)(x)[0])(2.0), 1)


def test_without_jit_a_custom_vjp_sees_numbers_and_runs_once():
    calls = []

    @pb.custom_vjp
    def f(x):
        calls.append("body")
        return np.sin(np.asarray(x))

    def f_forward(x):
        calls.append("forward")
        return np.sin(float(x)), float(x)

    f.defvjp(f_forward, lambda x, g: (np.cos(float(x)) * float(g),))
    assert_allclose(pb.value_and_grad(f)(1.0), [np.sin(1), np.cos(1)])
    assert_allclose(f(1.0), np.sin(1))
    assert calls == ["forward", "body"]


def test_without_jit_a_custom_jvp_sees_numbers():
    f = with_jvp(lambda x: abs(float(x)), lambda x, t: t if x > 0 else -t)
    assert_allclose([pb.grad(f)(2.0), pb.grad(f)(-2.0), forward(f)(-2.0)], [1, -1, -1])
    g = with_jvp(lambda x: 2 * float(x), lambda x, t: 2 * float(t))
    assert_allclose(forward(g)(1.0), 2)


def test_an_interrupt_in_a_rule_is_not_lost():
    interrupts = [KeyboardInterrupt()]

    def slope(x, t):
        if interrupts:
            raise interrupts.pop()
        return t

    with pytest.raises(KeyboardInterrupt):
        forward(with_jvp(pb.sin, slope))(1.0)


@each_kind
@pytest.mark.parametrize("slope", [pb.grad, SLOPES["jvp of jit"], SLOPES["vmap of grad"]])
def test_rules_hold_inside_loops_branches_solves_and_roots(kind, slope):
    f = with_slope(kind, pb.square, lambda x: 3 * x)
    for user, expected in [
        (lambda x: pb.fori_loop(0, 2000, lambda i, total: total + f(x + i), 0.0), 6_009_000),
        (lambda x: pb.while_loop(lambda y: y < 10, f, x), 72),
        (lambda x: pb.cond(x > 0, f, pb.sin, x), 6),
        (pb.checkpoint(f), 6),
        (lambda x: pb.ode.solve(lambda t, y, _: f(x * (1 + t)), 0.0, [0, 1]).ys[-1], 14),
        (lambda x: pb.root(lambda y, _: f(y) - 2 * x, 1.0), 1 / 3),
    ]:
        assert_allclose(slope(user)(2.0), expected, rtol=1e-6)


def test_a_callback_in_the_forward_rule_replaces_that_of_the_body():
    calls = []
    f = pb.custom_vjp(lambda x: pb.callback(lambda x: calls.append("body") or x * x, x, x))
    both = lambda x: calls.append("forward") or (x * x, 2 * x)
    f.defvjp(lambda x: pb.callback(both, (x, x), x), lambda slope, g: (slope * g,))
    assert_allclose(pb.jit(pb.value_and_grad(f))(3.0), [9, 6])
    assert calls == ["forward"]


@each_slope
def test_integer_and_other_arguments(slope):
    def power(x, n, order, how=None, scale=2.0):
        assert how == "plain"
        return sum(x**n for _ in range(2))[order[0]] / scale

    by_vjp = with_vjp(
        power, lambda x, n, order, how, scale, g: (g * n * x ** (n - 1) * pb.eye(2)[0], *[None] * 4)
    )
    by_jvp = with_jvp(power, lambda x, n, order, how, scale, t, *_: (n * x ** (n - 1) * t)[0])
    for f in (by_vjp, by_jvp):
        g = lambda x, f=f: f(x * pb.ones(2), 3, np.arange(2), how="plain")
        assert_allclose(slope(g)(2.0), 12)


@each_slope
def test_nondiff_argnums(slope):
    applied = pb.custom_vjp(lambda x, g, k: g(x) * k, nondiff_argnums=(1, 2))
    applied.defvjp(lambda x, g, k: (g(x) * k, x), lambda g, k, x, y_bar: (g(x) * k * y_bar,))
    assert_allclose(slope(lambda x: applied(x, pb.square, 2.0))(3.0), 18)
    pushed = pb.custom_jvp(lambda g, x: g(x), nondiff_argnums=(0,))
    pushed.defjvp(lambda g, xs, dots: (g(*xs), g(*xs) * dots[0]))
    assert_allclose(slope(lambda x: pushed(pb.square, x))(3.0), 9)


def test_trees_and_none_for_a_whole_branch():
    f = with_vjp(
        lambda p, q: {"sum": p["a"] + q[0], "label": "kept", "unused": p["b"]},
        lambda p, q, g: ({"b": g["unused"] + 1, "a": 2 * g["sum"]}, None),
    )
    assert f({"a": 1.0, "b": 2.0}, [3.0])["label"] == "kept"
    gradient = pb.grad(lambda p, q: f(p, q)["sum"], (0, 1))({"a": 1.0, "b": 2.0}, [3.0, 4.0])
    assert_allclose(pb.tree.leaves(gradient), [2, 1, 0, 0])


def test_a_shared_argument_gets_the_sum_over_the_members():
    f = with_vjp(lambda w, x: w * x, lambda w, x, g: (2 * x * g, w * g))
    loss = lambda w: pb.sum(pb.vmap(f, in_axes=(None, 0))(w, np.array([1.0, 2.0])))
    assert_allclose([pb.grad(loss)(5.0), forward(loss)(5.0)], 6)


@each_slope
def test_a_zero_tangent_wins_over_nan(slope):
    f = with_jvp(pb.pow, lambda x, p, dx, dp: p * x ** (p - 1) * dx + x**p * pb.log(x) * dp)
    assert_allclose(slope(lambda x: f(x, 2.0))(-3.0), -6)


@each_kind
def test_the_body_is_fused_with_its_neighbours(kind):
    f = with_slope(kind, lambda x: pb.exp(x) + 1, pb.exp)
    program = pb.explain(lambda x: 2 * f(x * x), np.ones(3))
    assert program.count("fused kernel") == 1
    assert "custom_rule" not in program


@pytest.mark.parametrize("mode", [lambda f: f, pb.jit])
def test_slices_survive(mode):
    rows = np.array([3, 1, 3])
    look_up = lambda table: table[rows]
    functions = [
        with_jvp(look_up, lambda table, t: t[rows]),
        with_vjp(look_up, lambda table, g: pb.vjp(look_up, table)[1](g)),
        lambda table: with_jvp(lambda x: x, lambda x, t: t * 1.0)(table)[rows],
        lambda table: with_vjp(lambda x: x, lambda x, g: (g,))(table)[rows],
    ]
    for f in functions:
        with pb.sparse.strict():
            gradient = mode(pb.grad(lambda table, f=f: pb.sum(f(2 * table))))(np.ones((50, 2)))
        _, indices, values = pb.sparse.slices(gradient)
        assert_allclose(indices, [1, 3])
        assert_allclose(values, [[2, 2], [4, 4]])


@each_kind
@each_slope
def test_capturing_a_differentiated_value_raises(kind, slope):
    for argument in (lambda a: a, lambda a: 2.0):

        def loss(a, argument=argument):
            def scaled(x):
                return a * x

            return with_slope(kind, scaled, lambda x: a)(argument(a))

        with pytest.raises(pb.TraceError, match=r"`scaled` .* captures .*test_custom\.py"):
            slope(loss)(3.0)


def test_a_capture_is_found_though_the_forward_rule_does_not_call_the_function():
    def inner_gradient(a):
        f = pb.custom_vjp(lambda x: a * x)
        f.defvjp(lambda x: (a * x, None), lambda _, g: (a * g,))
        return pb.jit(pb.value_and_grad(f))(a)[0]

    with pytest.raises(pb.TraceError, match="captures"):
        pb.grad(inner_gradient)(3.0)


@each_kind
def test_capturing_other_traced_values(kind):
    def scaled(k, x):
        return with_slope(kind, lambda x: k * x, lambda x: 2 * k)(x)

    assert_allclose(pb.jit(pb.grad(scaled, 1))(3.0, 1.0), 6)
    with pytest.raises(pb.TraceError, match=r"rule of `<lambda>`.*pass it as an argument"):
        pb.grad(lambda x: pb.sum(pb.vmap(scaled, in_axes=(0, None))(np.ones(2), x)))(1.0)


@each_slope
@pytest.mark.parametrize(
    "rule",
    [
        lambda x, t: pb.cos(x),
        lambda x, t: t + x,
        lambda x, t: t * t,
        lambda x, t: x / t,
        lambda x, t: pb.sign(t),
        lambda x, t: pb.where(t > 0, t, 0.0),
        lambda x, t: pb.where(x > 0, 1.0, t),
        lambda x, t: pb.sum(pb.stack([t, x])),
    ],
)
def test_a_jvp_rule_that_is_not_linear_raises(slope, rule):
    with pytest.raises(pb.TraceError, match="JVP rule of `sin` is not linear"):
        slope(with_jvp(pb.sin, rule))(1.0)


def test_forward_mode_needs_a_backward_rule_with_a_transpose():
    clipped = with_vjp(pb.sin, lambda x, g: (pb.clip(g, -1, 1),))
    outside = with_vjp(pb.sin, lambda x, g: (pb.callback(lambda x, g: np.cos(x) * g, x, x, g),))
    assert_allclose([pb.grad(clipped)(0.0), pb.jit(pb.grad(outside))(0.0)], 1)
    with pytest.raises(pb.TraceError, match=r"backward rule of `sin`.* not linear"):
        forward(clipped)(0.0)
    with pytest.raises(pb.TraceError, match=r"backward rule of `sin`.* `callback`"):
        forward(outside)(0.0)


@pytest.mark.parametrize("slope", [pb.grad, SLOPES["grad of jit"], SLOPES["grad of vmap"], forward])
@pytest.mark.parametrize(
    ("f", "error", "complaint"),
    [
        (with_vjp(pb.sin, lambda x, g: g), ValueError, "tuple of 1"),
        (with_vjp(pb.sin, lambda x, g: (g, g)), ValueError, "tuple of 1"),
        (with_vjp(pb.sin, lambda x, g: (g * pb.ones(3),)), pb.ShapeError, r"\(3,\).*\(\)"),
        (with_vjp(pb.sin, lambda x, g: ({"a": g},)), ValueError, "structure"),
        (with_jvp(pb.sin, lambda x, t: t * pb.ones(3)), pb.ShapeError, r"\(3,\).*\(\)"),
        (with_jvp(pb.sin, lambda x, t: {"a": t}), ValueError, "structure"),
        (pb.custom_vjp(pb.sin), pb.TraceError, "defvjp"),
        (pb.custom_jvp(pb.sin), pb.TraceError, "defjvp"),
    ],
)
def test_a_malformed_rule_raises_naming_the_function(slope, f, error, complaint):
    with pytest.raises(error, match=f"`sin`.*{complaint}"):
        slope(f)(1.0)


def test_a_malformed_forward_rule_raises():
    f = pb.custom_vjp(pb.sin)
    f.defvjp(pb.sin, lambda _, g: (g,))
    with pytest.raises(TypeError, match=r"`sin` must return a pair"):
        pb.grad(f)(1.0)
    f.defvjp(lambda x: (x * pb.ones(2), None), lambda _, g: (g,))
    with pytest.raises(pb.ShapeError, match=r"forward rule of `sin`"):
        pb.jit(pb.grad(f))(1.0)
