"""Getting numbers into arrays and out again."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb

GRID = np.arange(24.0).reshape(2, 3, 4)


def test_an_array_never_changes():
    source = np.ones(3)
    x = pb.asarray(source)
    alias = x
    source[0] = 5
    x += 1
    np.array(alias)[1] = 5
    np.from_dlpack(alias)[2] = 5
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(alias)[0] = 5
    with pytest.raises(TypeError, match=r"\.at"):
        alias[0] = 5
    assert alias.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "source",
    [
        GRID.T,
        GRID[::-1, ::2, 1:],
        np.broadcast_to(GRID[0, 0], (2, 4)),
        GRID.astype(">f8"),
        np.frombuffer(b"\0" + GRID.tobytes(), offset=1),
        np.ones(3, [("pad", "u1"), ("x", "f8")])["x"],
        np.zeros((0, 2)),
        np.arange(300_000.0).reshape(500, 600).T,
    ],
)
def test_any_layout(source):
    assert_array_equal(np.asarray(pb.asarray(source)), source)


@pytest.mark.parametrize(
    ("given", "stored"),
    [("i1", "i4"), ("u2", "i4"), ("u4", "i8"), ("f2", "f4"), ("?", "?"), ("f4", "f4")],
)
def test_narrow_dtypes_are_widened(given, stored):
    assert pb.asarray(np.ones(2, given)).dtype == stored
    assert pb.asarray(np.ones((), given)[()]).dtype == stored


def circular_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (np.ones(2, "m8[s]"), TypeError, "timedelta64"),
        (np.full(2, 2**63, np.uint64), ValueError, "uint64"),
        (np.ones(2, "M8[s]"), TypeError, "datetime64"),
        (np.ma.masked_array([1.0], [True]), TypeError, "mask"),
        ({"a": 1}, TypeError, "dict"),
        ([1.0, None], TypeError, "list"),
        ([[1.0], [2.0, 3.0]], pb.ShapeError, "ragged"),
        ([pb.ones(1), pb.ones(2)], pb.ShapeError, r"\(1,\).*\(2,\)"),
        (circular_list(), pb.ShapeError, "nested"),
        (10**400, ValueError, "too large"),
    ],
)
def test_what_is_refused_is_named(value, error, message):
    with pytest.raises(error, match=message + r".*test_conversion.py:\d+"):
        pb.asarray(value)


def test_lists_may_hold_traced_values():
    assert pb.grad(lambda x: pb.sum(pb.asarray([[x, 1], [x * x, 2.0]]) @ [1.0, 0.0]))(3.0) == 7


def test_a_python_integer_past_int64_is_a_float():
    assert pb.asarray(np.float32(2)) * 10**23 == np.float32(2e23)


def test_impossible_sizes_raise():
    with pytest.raises(pb.ShapeError, match="too many"):
        pb.zeros((2**40, 2**40))
    with pytest.raises(MemoryError, match="GiB"):
        pb.arange(2**55)


def sparse_array():
    return pb.grad(lambda w: pb.sum(w[:, [3, 1]] * [2.0, 5.0]))(np.ones((1, 4)))


@pytest.mark.parametrize(
    "make", [lambda: pb.asarray(GRID).T, lambda: pb.asarray(True), sparse_array]
)
def test_pickles_and_copies(make):
    x = make()
    for again in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert_array_equal(np.asarray(again), np.asarray(x), strict=True)
        assert (pb.sparse.slices(again) is None) == (pb.sparse.slices(x) is None)


def test_the_first_pickle_format_still_opens():
    from pullback._convert import unpickle_array

    assert unpickle_array(1, np.array([1.0, 2.0])).tolist() == [1, 2]
    assert unpickle_array(1, np.array([[5.0]]), np.array([2]), 1, 3).tolist() == [[0, 0, 5]]
    with pytest.raises(ValueError, match="format 2"):
        unpickle_array(2, np.ones(1))


def test_iteration():
    x = pb.arange(3)
    assert ([int(i) for i in x], [int(i) for i in reversed(x)], 2 in x) == (
        [0, 1, 2],
        [2, 1, 0],
        True,
    )


def test_printing():
    seen = []
    pb.grad(lambda x: seen.append(f"{x:.2f} {x} {x!r}") or x)(0.5)
    pb.jit(lambda x: seen.append(repr(x)), shapes=[("n", 2)])(np.ones((1, 2)))
    assert seen == ["0.50 0.5 Array(0.5)", "Array(traced, shape=(n, 2), dtype=float64)"]


def test_slices_print_as_their_numbers_unless_there_are_too_many():
    with pb.sparse.strict():
        assert str(sparse_array()) == "[[0. 5. 0. 2.]]"
    assert "1 slices along axis 0" in repr(pb.grad(lambda w: pb.sum(w[[3]]))(pb.zeros(10**9)))


def test_tree_ravel_goes_both_ways():
    tree = {"b": np.ones((2, 1), "f4"), "a": [3.0]}
    vector, unravel = pb.tree.ravel(tree)
    assert vector.tolist() == [1, 1, 3]
    back = unravel(2 * vector)
    assert (back["b"].tolist(), back["b"].dtype, back["a"]) == ([[2], [2]], np.float32, [6])
    assert pb.grad(lambda v: unravel(v)["a"][0] ** 2)(vector).tolist() == [0, 0, 6]
    with pytest.raises(pb.ShapeError):
        unravel(np.ones(4))
