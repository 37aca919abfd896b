"""What cannot keep its meaning raises TraceError at the user's line, and changes nothing."""

# ruff: noqa: SIM108
import bisect
import collections
import math
import operator
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pullback as pb
from interpreted import refuses

COUNT = 0


class Box:
    value = 0.0


def test_a_side_effect_under_a_traced_condition():
    log, box, table, array = [], Box(), {"a": 1}, np.zeros(2)

    def appends(x):
        if x > 0:
            log.append(1)  # refused
        return x

    def after_an_early_return(x):
        if x > 0:
            return x
        box.value = 1.0  # refused
        return x

    def in_a_loop(x):
        while x < 3:
            x += 1
            table["a"] += 1  # refused
        return x

    def in_an_operand(x):
        return x > 0 and array.fill(1.0)  # refused

    def in_a_global(x):
        global COUNT
        if x > 0:
            COUNT += 1  # refused
        return x

    for f in (appends, after_an_early_return, in_a_loop, in_an_operand, in_a_global):
        refuses(f, "from outside the function")
    assert (log, vars(box), table, array.tolist(), COUNT) == ([], {}, {"a": 1}, [0, 0], 0)


@pytest.mark.parametrize(
    ("effect", "words"),
    [
        (print, "`print`"),
        (warnings.warn, "warn.* side effect"),
        (np.random.default_rng(0).choice, "random"),
        (random.choice, "random"),
        (next, "has advanced"),
    ],
)
def test_a_call_with_a_side_effect(effect, words):
    argument = iter("ab") if effect is next else "ab"

    def f(x):
        if x > 0:
            effect(argument)  # refused
        return x

    refuses(f, words)


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: np.zeros(1, np.int16), lambda a: a.fill(1)),
        (lambda: sparse.csr_array(np.eye(2)), lambda a: a.setdiag(3)),
        (lambda: [1.0, 3.0], lambda a: bisect.insort(a, 2.0)),
        (lambda: collections.UserList([1]), lambda a: a.append(1)),
        (lambda: pd.Series([np.nan]), lambda a: a.fillna(0, inplace=True)),
        (lambda: [1], operator.methodcaller("append", 2)),
    ],
)
def test_a_change_that_the_journal_could_not_undo(make, change):
    def by_a_call(x):
        thing = make()
        if x > 0:
            change(thing)
        return x

    def by_an_operator(x):
        thing = make()
        if x > 0 and not isinstance(thing, list):
            thing *= 2
        return by_a_call(x) if isinstance(thing, list) else x

    for f in (by_a_call, by_an_operator):
        with pytest.raises(pb.TraceError, match=r"traced condition.*test_refusals.py:\d+"):
            pb.jit(pb.traceable(f))(1.0)


def test_an_iterator_that_a_traced_exit_has_left_somewhere():
    def f(x):
        numbers = iter([1, 2, 3])
        found = any(v > x for _, v in enumerate(numbers))
        return found + sum(numbers)  # refused

    refuses(f, "has advanced")


def test_what_a_merge_cannot_keep():
    def order_of_keys(x):
        table = {"a": 1, "b": 2} if x > 0 else {"b": 2, "a": 1}
        return next(iter(table.values()))  # refused

    def identity(x):
        a = np.ones(2)
        return (a if x > 0 else a.copy()) is a  # refused

    def order_in_memory(x):
        a = 2 * (x * np.ones((2, 2))).T
        a.ravel()[1] = 9
        return a[0, 1]  # refused

    def strings(x):
        text = ""
        for i in range(40):
            text += "a" if x > i else "b"  # refused
        return len(text)

    refuses(order_of_keys, "their order")
    refuses(identity, "one object")
    refuses(order_in_memory, "may be the same object")
    refuses(strings, "over 64 objects")


def test_a_side_effect_that_nothing_guards_happens():
    log, box = [], Box()

    def f(x):
        assert x > 0
        log.append("traced")
        box.value = np.zeros(2)
        box.value[0] = 1
        return x if x > 1 else -x

    assert pb.jit(pb.traceable(f))(2.0) == 2
    assert log == ["traced"]
    assert type(box.value) is np.ndarray
    assert box.value.tolist() == [1, 0]


def test_under_grad_alone_only_the_side_taken_runs():
    log = []

    def f(x):
        log.append("positive" if x > 0 else "negative")
        if x > 0:
            log.append(f"{x:.1f}")
        return x**2

    assert pb.grad(pb.traceable(f))(3.0) == 6
    assert log == ["positive", "3.0"]


def test_a_traced_value_in_an_array_from_outside():
    out = np.zeros(2)

    def f(x):
        out[0] = x  # refused
        return x

    refuses(f, "cannot hold a traced value")


def test_an_array_that_may_have_a_second_name():
    def f(x):
        a = b = np.zeros(2)
        if x > 0:
            b = a + x
        b[0] = 1
        return a[0]  # refused

    def of_lists(x):
        a = b = [x]
        if x > 0:
            b = [2 * x]
        b[0] = 1
        return a[0]  # refused

    def in_a_loop(x):
        a = b = np.ones(2)
        while b[1] < x:
            b[0] = 5
            b = b * 2
        return a[0]  # refused

    for each in (f, of_lists, in_a_loop):
        refuses(each, "may be the same object")


def test_what_a_traced_loop_cannot_carry():
    def grows(x):
        items = []
        while x < 3:  # refused
            x += 1
            items.append(x)
        return sum(items)

    def reshapes(x):
        a = np.ones(1)
        while x < 3:
            x += 1
            a = np.append(a, x)  # refused
        return x

    refuses(grows, "changes its length")
    refuses(reshapes, "`a` changes its shape")


def test_results_that_no_array_can_join():
    def f(x):
        if x > 0:  # refused
            y = np.ones(2)
        else:
            y = np.ones(3)
        return y

    refuses(f, r"shape \(2,\) or an array of shape \(3,\)")


def test_a_recursion_that_only_a_traced_value_ends():
    def power(x):
        return 1.0 if x < 1 else 2 * power(x - 1)

    assert pb.grad(lambda x: x * pb.traceable(power)(x))(3.5) == 8
    with pytest.raises(pb.TraceError, match="recursion"):
        pb.jit(pb.traceable(power))(3.5)


def test_a_handler_does_not_swallow_a_refusal():
    def f(x):
        try:
            return np.lexsort([[x, 1]])[0]  # refused
        except Exception:
            return 0.0

    def hashes(x):
        try:
            return len({int(x), 1})  # refused
        except TypeError:
            return -1

    refuses(f, "lexsort")
    refuses(hashes, "member of a set")


def test_a_refusal_outside_suggests_traceable():
    for f in (lambda x: float(x), lambda x: pb.zeros(1).__setitem__(0, x)):
        with pytest.raises(TypeError, match=r"`pb.traceable`.*Called at test_refusals.py"):
            pb.grad(f)(1.0)


def test_an_integer_that_would_wrap_around():
    def factorial(x):
        product = 1
        for k in range(1, int(x) + 1):
            product *= k  # refused
        return product

    def doubled(x):
        n = 1
        while x > 0:
            x, n = x - 1, n + n  # refused
        return n

    refuses(doubled, "does not fit", 70.0)
    assert pb.jit(pb.traceable(factorial))(20.5) == math.factorial(20)
    refuses(factorial, "does not fit", 21.5)


def test_text_is_only_for_messages():
    def f(x):
        return {"k1": 2.0}[f"k{int(x)}"]  # refused

    refuses(f, "string with a traced value")
