"""What branches and loops accept, the types that they give, and what they refuse."""

import dataclasses

import numpy as np
import pytest

import pullback as pb
from control.programs import close

NARROW = np.arange(1, 4, dtype=np.float32)


def test_python_scalars_in_a_carry_take_the_dtype_that_the_body_gives():
    add = lambda c, x: (c + x, c)
    for init, xs, dtype in [
        (0, NARROW, np.float32),
        (0.0, NARROW, np.float32),
        (0, np.ones(3), np.float64),
        (0, np.ones(3, np.int32), np.int32),
        (0.0, np.ones(3, np.int32), np.float64),
        (False, np.ones(3, np.int64), np.int64),
    ]:
        last, ys = pb.scan(add, init, xs)
        assert last.dtype == ys.dtype == dtype
        close(last, xs.sum())
    close(pb.while_loop(lambda y: y > 1, lambda y: y / 2, 5), 0.625)
    close(pb.fori_loop(0, 3, lambda i, c: (pb.maximum(c[0], c[1]), c[1] + 0.5), (0, 0)), (1, 1.5))
    assert pb.fori_loop(0, 3, lambda i, y: y * i, NARROW).dtype == np.float32
    assert pb.fori_loop(0, 3, lambda i, y: 0, np.float32(2)).dtype == np.float32


def test_a_scalar_that_became_float64_is_not_rounded_to_float32():
    last = pb.fori_loop(0, 2, lambda i, c: c * np.float32(1) + np.float64(1e-10), 1.0)
    close(last - 1, 2e-10, rtol=1e-15)


def test_a_python_scalar_in_a_branch_takes_the_dtype_of_the_other():
    f = lambda p: pb.cond(p, lambda: (0, 1), lambda: (np.float32(2), 0.5))
    for mode in (f, pb.jit(f)):
        assert [y.dtype for y in mode(True)] == [np.float32, np.float64]
        close([mode(3), mode(0.0)], [(0, 1), (2, 0.5)])


def test_trees_with_labels_and_reordered_dicts():
    @dataclasses.dataclass
    class State:
        name: str
        value: float

    def step(state, row):
        value = state["s"].value + row["a"] * row["b"][0]
        return {"n": state["n"] + 1, "s": State("x", value)}, {"seen": value, "none": None}

    xs = {"a": np.array([1.0, 2]), "b": (np.array([3.0, 4]),)}
    last, ys = pb.scan(step, {"s": State("x", 0.0), "n": 0}, xs)
    assert (last["s"].name, float(last["s"].value), int(last["n"])) == ("x", 11, 2)
    close(ys, {"seen": np.array([3, 11]), "none": None})


def test_lengths_known_at_run_time_and_zero():
    def powers(x, n):
        return pb.scan(lambda c, _: (c * x, c), pb.ones_like(x), length=n, reverse=True)

    compiled = pb.jit(powers, shapes=[("m",), None])
    slopes = pb.jit(pb.grad(lambda x, n: pb.sum(powers(x, n)[1])), shapes=[("m",), None])
    for x, n in [(np.array([2.0, 3]), 3), (np.array([2.0]), 0), (np.ones(0), 2)]:
        exponents = np.arange(n)[::-1, None]
        for mode in (powers, compiled):
            assert mode(x, n)[1].shape == (n, len(x))
            close(mode(x, n), (x**n, x**exponents))
        close(slopes(x, n), np.sum(exponents * x ** (exponents - 1), axis=0))
    with pytest.raises(ValueError, match="negative"):
        compiled(np.ones(2), -1)
    close(pb.fori_loop(5, 2, lambda i, y: y + 1, 7.0), 7)


def test_sizes_that_are_only_equal_at_run_time():
    def f(p, a, b):
        swapped = pb.fori_loop(0, 3, lambda i, c: (c[1], c[0]), (a, b))
        return pb.cond(p, lambda: swapped[0][1:], lambda: a[:-1])

    compiled = pb.jit(f, shapes=[None, (None,), (None,)])
    close(compiled(True, np.zeros(3), np.arange(3.0)), np.array([1, 2]))
    with pytest.raises(pb.ShapeError, match=r"fori_loop.*carry\[0\]"):
        compiled(True, np.zeros(3), np.ones(4))


def test_the_first_carry_is_never_overwritten():
    for size in (3, 3000):
        init = pb.asarray(np.ones(size))
        last = pb.fori_loop(0, 3, lambda i, x: x.at[i].add(x[0]), init)
        close(last[:3], np.array([2, 3, 3]))
        close(init, np.ones(size))


def grows(state):
    return {"h": pb.concat([state["h"], 1.0])}


def halves(state):
    return {"h": state["h"] / 2}


STATE = {"h": np.ones(2, np.int64)}
always = lambda _: True


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: pb.while_loop(always, grows, STATE),
            pb.ShapeError,
            r"`grows`.*\(2,\).*carry\['h'\].*\(3,\)",
        ),
        (
            lambda: pb.while_loop(always, halves, STATE),
            TypeError,
            r"`halves`.*int64.*carry\['h'\].*float64",
        ),
        (
            lambda: pb.while_loop(always, lambda s: s["h"], STATE),
            ValueError,
            r"`body`.*\{'h': \*\}",
        ),
        (
            lambda: pb.while_loop(always, lambda s: {"h": [1, 2]}, STATE),
            ValueError,
            r"carry\['h'\]",
        ),
        (lambda: pb.while_loop(always, lambda s: None, 1.0), ValueError, "None"),
        (
            lambda: pb.while_loop(lambda y: y > 0, abs, np.ones(2)),
            pb.ShapeError,
            "`condition`.*`any`",
        ),
        (lambda: pb.while_loop(lambda y: y, abs, 1.0), TypeError, "must be a bool"),
        (lambda: pb.while_loop(lambda y: None, abs, 1.0), TypeError, "must be a bool"),
        (
            lambda: pb.while_loop(always, lambda y: y if y > 0 else -y, 1.0),
            pb.TraceError,
            "pb.cond",
        ),
        (lambda: pb.fori_loop(0, 2.5, lambda i, y: y, 1.0), TypeError, "`hi` must be an integer"),
        (lambda: pb.fori_loop(0, 2, 1.0, abs), TypeError, "`body` must be a function"),
        (lambda: pb.scan(lambda c, x: c, 0.0, np.ones(2)), TypeError, "a pair"),
        (lambda: pb.scan(lambda c, x: (c, x), 0.0), ValueError, "`length`"),
        (lambda: pb.scan(lambda c, x: (c, x), 0.0, [1.0]), pb.ShapeError, r"xs\[0\]` is a scalar"),
        (lambda: pb.scan(lambda c, x: (c, x), 0.0, np.ones(2), 3), pb.ShapeError, "2 rows.*is 3"),
        (lambda: pb.scan(lambda c, x: (c, x), 0, (NARROW, np.ones(2))), pb.ShapeError, r"xs\[1\]"),
        (
            lambda: pb.scan(lambda c, x: (c, x[x > 0]), 0, np.ones((2, 2))),
            pb.ShapeError,
            "scan: .*size",
        ),
        (
            lambda: pb.cond(True, grows, halves, STATE),
            pb.ShapeError,
            r"result\['h'\].*`grows`.*`halves`",
        ),
        (lambda: pb.cond(True, dict, halves, STATE), TypeError, "int64.*float64"),
        (lambda: pb.cond(True, lambda: 1, lambda: (1, 2)), ValueError, "`if_true`.*`if_false`"),
        (lambda: pb.cond(np.ones(2) > 0, int, int), pb.ShapeError, "`where`"),
    ],
)
def test_a_misuse_is_named_with_its_line(call, error, message):
    for mode in (call, pb.jit(call)):
        with pytest.raises(error, match=message) as raised:
            mode()
        assert isinstance(raised.value, pb.Error)
        assert "test_arguments.py:" in str(raised.value)
