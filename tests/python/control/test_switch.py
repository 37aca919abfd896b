"""A choice among many branches."""

import numpy as np
import pytest

import pullback as pb


def powers(count):
    return [lambda x, k=k: x ** (k + 1) for k in range(count)]


@pytest.mark.parametrize("count", [1, 2, 5, 8])
def test_every_branch_and_its_derivative(count):
    f = pb.value_and_grad(lambda x, i: pb.switch(i, powers(count), x))
    k = np.arange(count)
    expected = 1.5 ** (k + 1), (k + 1) * 1.5**k
    for each in (f, pb.jit(f)):
        np.testing.assert_allclose(np.transpose([each(1.5, i) for i in k]), expected)
    np.testing.assert_allclose(pb.vmap(f, in_axes=(None, 0))(1.5, k), expected)


def test_only_the_chosen_branch_runs(capsys):
    def branch(k):
        return lambda x: (pb.debug.print("{}", k), x[pb.asarray(k) + x.astype(int)[0]])[1]

    f = lambda i, x: pb.switch(i, map(branch, range(5)), x)
    assert pb.jit(f)(1, np.arange(2.0)) == 1
    assert pb.vmap(f, in_axes=(0, None))(np.array([0, 0]), np.arange(2.0)).tolist() == [0, 0]
    assert capsys.readouterr().out.split() == ["1", "0", "0"]


def test_the_work_outside_the_branches_is_logarithmic():
    def outermost_steps(count):
        program = pb.explain(lambda i, x: pb.switch(i, powers(count), x), 0, 1.5)
        return program[: program.index("if true")].count(" = ")

    assert outermost_steps(64) <= 2 * outermost_steps(8)


def test_trees_and_weak_scalars():
    branches = [lambda p: {"y": 0}, lambda p: {"y": 1.5}, lambda p: {"y": p["x"]}]
    result = pb.jit(lambda i, p: pb.switch(i, branches, p))(1, {"x": np.complex64(1j)})["y"]
    assert result == 1.5 and result.dtype == np.complex64


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range(index):
    f = lambda i: pb.switch(i, powers(3), 1.0)
    for each in (f, pb.jit(f), lambda i: pb.vmap(f)(np.array([0, i]))):
        with pytest.raises(IndexError, match=f"index {index} is out of range"):
            each(index)


@pytest.mark.parametrize(
    ("index", "branches", "error", "complaint"),
    [
        (0.0, powers(2), TypeError, "must be an integer"),
        ([0, 1], powers(2), pb.ShapeError, "must be a scalar"),
        (0, [], ValueError, "empty"),
        (0, pb.sin, TypeError, "list of functions"),
        (0, [pb.sin, 1], TypeError, r"branches\[1\]"),
        (0, [pb.sin, pb.cos, lambda x: (x, x)], ValueError, "branch 2"),
        (0, [pb.sin, pb.cos, lambda x: x[:1]], pb.ShapeError, "branch 2"),
        (0, [pb.sin, pb.cos, lambda x: x > 0], TypeError, "branch 0 returns.*branch 2"),
    ],
)
def test_misuse(index, branches, error, complaint):
    with pytest.raises(error, match=complaint):
        pb.switch(index, branches, np.ones(2))
