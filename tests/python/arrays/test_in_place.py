"""`ndarray += traced` gives what NumPy would, or raises."""

import collections
import functools
import io
import pdb
import types

import numpy as np
import pytest

import pullback as pb


def accumulate(total, x):
    total += x


def accumulate_by_another_name(given, x):
    total = given
    del given
    total += x


def local_alias(x):
    total = np.zeros(3)
    other = total
    total += x
    return other


def argument(x):
    total = np.zeros(3)
    accumulate(total, x)
    return total


def argument_by_another_name(x):
    total = np.zeros(3)
    accumulate_by_another_name(total, x)
    return total


def class_attribute(x):
    class Compartment:
        total = np.zeros(3)

    first, second = Compartment(), Compartment()
    first.total += x
    return second.total


def parent_of_a_chain_map(x):
    parent = {"total": np.zeros(3)}
    child = collections.ChainMap({}, parent)
    child["total"] += x
    return parent["total"]


def setter_that_does_nothing(x):
    box = [np.zeros(3)]
    owner = type("Owner", (), {"total": property(lambda _: box[0], lambda *_: None)})()
    owner.total += x
    return box[0]


def global_in_a_class_body(x):
    names = {"total": np.zeros(3), "x": x}
    exec("class Body:\n    total += x", names)
    return names["total"]


def item_and_a_name(x):
    box = [np.zeros(3)]
    total = box[0]
    total += x
    return box[0]


@pytest.mark.parametrize("transform", [pb.grad, pb.jit])
@pytest.mark.parametrize(
    "f",
    [
        local_alias,
        argument,
        argument_by_another_name,
        class_attribute,
        parent_of_a_chain_map,
        setter_that_does_nothing,
        global_in_a_class_body,
        item_and_a_name,
    ],
)
def test_an_update_that_would_be_missed_is_refused(transform, f):
    assert f(1.0).sum() == 3
    with pytest.raises(pb.TraceError, match="miss the update"):
        transform(lambda x: x + f(x).sum())(1.0)


class Slotted:
    __slots__ = ("total",)


def test_an_array_with_one_holder_is_rebound_however_that_is_written():
    def f(x, flag=True):
        plain, shared, slotted = np.zeros(1), np.zeros(1), Slotted()
        rows = [np.zeros(1), np.zeros(1), types.SimpleNamespace(total=np.zeros(1))]
        tables, i = {"a": {"b": np.zeros(1)}}, 0
        sums, slotted.total = collections.defaultdict(lambda: np.zeros(1)), np.zeros(1)

        def inner():
            nonlocal shared
            shared += x

        plain += x if flag else -x
        inner()
        rows[i] += (flag and x) * 1
        rows[i + 1 if flag else 0] += sum([x for _ in range(1)])
        rows[2].total += pb.sum(x, axis=None)
        tables["a"]["b"] += -x if not flag else x
        sums[i, "a"] += x
        slotted.total += x
        parts = [plain, shared, *rows[:2], rows[2].total, tables["a"]["b"], *sums.values()]
        return sum(parts, slotted.total)[0]

    assert f(1.0) == pb.grad(f)(1.0) == pb.jit(pb.grad(f))(1.0) == 8


def test_a_debugger_makes_no_alias():
    def f(x):
        total = np.zeros(3)
        pdb.Pdb(stdin=io.StringIO("continue\n"), stdout=io.StringIO(), nosigint=True).set_trace()
        total += x
        return total.sum()

    assert pb.grad(f)(1.0) == 3


def test_out_is_not_taken_for_an_operator_where_the_caller_has_no_frame():
    result = np.zeros(3)
    methods = dict.fromkeys(
        ["__matmul__", "__iadd__"], staticmethod(functools.partial(np.add, result, out=result))
    )
    ramp = type("Ramp", (), methods)()

    def update(x):
        other = ramp
        other += x
        return other.sum()

    for f in (lambda x: (ramp @ x).sum(), update):
        with pytest.raises(pb.TraceError):
            pb.grad(f)(1.0)
