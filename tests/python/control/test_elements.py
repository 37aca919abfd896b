"""A step that reads or updates a few elements of a matrix costs those elements, in both passes."""

import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from control.programs import PYTHON

READS = {
    "x[1, 0]": lambda x, i: x[1, 0],
    "x[3, i]": lambda x, i: x[3, i],
    "x[i][3]": lambda x, i: x[i][3],
    "x[i][i]": lambda x, i: x[i][i],
    "two rows": lambda x, i: x[i, 1] * x[i + 1, 2],
    "corners and edges": lambda x, i: x[0, 0] * x[-1, -1] + x[i, 0] * x[0, i],
    "a window": lambda x, i: pb.sum(x[i : i + 2, i : i + 2] ** 2),
}
PLACES = {
    "[i, 0]": lambda i: (i, 0),
    "[-1, i]": lambda i: (-1, i),
    "[i, :2]": lambda i: (i, slice(2)),
    "[2:8:3, i]": lambda i: (slice(2, 8, 3), i),
    "[0, -1]": lambda i: (0, -1),
    "[i + 3 rows, 1]": lambda i: (i + np.array([0, 2, 2]), 1),
}
STEPS = {
    **{
        name: lambda i, x, read=read: x.at[i, i + 1].add(0.1 * pb.sin(read(x, i)))
        for name, read in READS.items()
    },
    **{
        f"at{name}.{how}": lambda i, x, place=place, how=how: getattr(x.at[place(i)], how)(
            pb.sin(x[i, i])
        )
        for name, place in PLACES.items()
        for how in ("set", "add")
    },
}


def loss(flow, step):
    return lambda x: pb.sum(flow.fori_loop(0, 9, step, x) ** 2)


def check_narrow(loss_in, *more_axes):
    shape = (70, *more_axes, 90)
    x = pb.asarray(np.cos(np.arange(np.prod(shape))).reshape(shape))
    gradient = pb.value_and_grad(loss_in(pb))
    for got, wanted in zip(pb.jit(gradient)(x), pb.value_and_grad(loss_in(PYTHON))(x), strict=True):
        assert_allclose(got, wanted, rtol=1e-12)
    nests = re.findall(r"^      +nest: .*", pb.explain(gradient, x), re.MULTILINE)
    assert nests
    assert not [nest for nest in nests if re.search(r"\b(70|90|[0-9]{3,})\b(?! step)", nest)]


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_no_step_passes_over_a_line(step):
    check_narrow(lambda flow: loss(flow, step))


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_nor_does_one_that_adds_what_it_reads_to_a_total(read):
    def step(i, carry):
        x, total = carry
        return x.at[i : i + 2, i : i + 2].multiply(0.9), total + read(x, i)

    def total_in(flow):
        return lambda x: sum(pb.sum(each) for each in flow.fori_loop(0, 9, step, (x, 0.0)))

    check_narrow(total_in)


def test_nor_one_whose_indices_have_an_axis_between_them():
    def step(i, x):
        return x.at[i + 1, :, i].set(pb.sin(x[i, :, i % 3]))

    check_narrow(lambda flow: loss(flow, step), 3)


@pytest.mark.parametrize("length", [3, 16, 17, 200])
@pytest.mark.parametrize("place", [0, 1, -1])
@pytest.mark.parametrize(
    ("how", "ufunc"), [("set", lambda _, v: v), ("add", np.add), ("multiply", np.multiply)]
)
@pytest.mark.parametrize("row", [(), (8,)])
def test_a_read_at_a_constant_place_sees_the_update_before_it(length, place, how, ufunc, row):
    def step(x, value):
        y = getattr(x.at[place], how)(value)
        return y, pb.sum(y[place] ** 2) - pb.sum(x[place])

    x, values = np.full((length, *row), 1.5), np.array([5.0, 2.0, 3.0])
    states = np.array(list(itertools.accumulate(values, ufunc, initial=1.5)))
    wanted = np.prod(row) * (states[1:] ** 2 - states[:-1])
    assert pb.jit(lambda x: step(x + 1, 5.0)[1])(x - 1) == wanted[0]
    assert_array_equal(pb.scan(step, x, values)[1], wanted)


@pytest.mark.parametrize(
    "index",
    [
        np.s_[5, 7, 2],
        np.s_[1:-1, 0, -1],
        np.s_[np.array(4), 3:1:-1, None, 1],
        np.s_[np.array(4), :, 1],
        np.s_[np.array(4), :, np.array(-1)],
        np.s_[np.array([[4], [7]]), None, :, np.array([0, 2])],
        np.s_[3, np.array([[1, 2], [5, -1]]), ::-2],
        np.s_[np.array([1, 2]), 4:6, np.array([0, 2])],
        np.s_[None, np.array([1, 2]), np.array([7, 9]), 1:],
        np.s_[..., 6, None, np.array(1)],
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("how", "ufunc"),
    [("set", lambda _, v: v), ("add", np.add), ("multiply", np.multiply), ("max", np.maximum)],
)
def test_a_narrow_update_is_numpys(index, how, ufunc):
    x = np.cos(np.arange(40.0 * 50 * 3)).reshape(40, 50, 3)
    values = np.sin(np.arange(x[index].size) + 1.0).reshape(x[index].shape)
    wanted = x.copy()
    wanted[index] = ufunc(x[index], values)
    assert_array_equal(pb.asarray(x)[index], x[index])
    update = lambda x, values: getattr(pb.asarray(x).at[index], how)(values)
    assert_array_equal(update(x, values), wanted)
    assert_array_equal(pb.jit(update, shapes=[(None, None, 3), None])(x, values), wanted)
    assert_array_equal(pb.vmap(update)(np.stack([x, x]), np.stack([values, values]))[1], wanted)
