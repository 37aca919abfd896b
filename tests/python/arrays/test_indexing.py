import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from array_strategies import assert_same, draw_array, examples, with_open_sizes

UPDATES = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}
BOUNDS = st.none() | st.integers(-5, 5)


def draw_item(data, sizes):
    """One item of an index for the axes `sizes`, and how many of them it uses."""
    kinds = ["new axis", "flag"] + ["range", "mask"] * 2 * bool(sizes)
    kinds += ["integer", "array"] * 3 * bool(sizes and sizes[0])
    match data.draw(st.sampled_from(kinds[::-1])):
        case "new axis":
            return None, 0
        case "flag":
            return data.draw(st.booleans()), 0
        case "range":
            step = data.draw(st.sampled_from([None, 2, -1, -3]))
            return slice(data.draw(BOUNDS), data.draw(BOUNDS), step), 1
        case "mask":
            used = data.draw(st.integers(1, len(sizes)))
            return draw_array(data, sizes[:used], ["bool"]), used
        case "integer":
            return data.draw(st.integers(-sizes[0], sizes[0] - 1)), 1
    shape = data.draw(st.sampled_from([(3,), (3,), (), (1,), (2, 1), (0,)]))
    whole = draw_array(data, shape, ["int64", "int32"])
    return np.asarray(whole % (2 * sizes[0]) - sizes[0]), 1


def draw_key(data, shape):
    key, sizes = [], shape
    for _ in range(data.draw(st.integers(0, 4))):
        if not any(item is ... for item in key) and data.draw(st.integers(0, 5)) == 5:
            key.append(...)
            sizes = sizes[data.draw(st.integers(0, len(sizes))) :]
            while sizes:  # What follows an ellipsis uses all the axes that are left.
                item, used = draw_item(data, sizes)
                key, sizes = [*key, item], sizes[used:]
        else:
            item, used = draw_item(data, sizes)
            key, sizes = [*key, item], sizes[used:]
    return tuple(key)


def traced_key(f, key, *args):
    """`f(key, *args)` under `jit`, with the arrays of the key traced and the sizes open."""
    places = [i for i, item in enumerate(key) if isinstance(item, np.ndarray)]

    def with_key(*arrays):
        traced = dict(zip(places, arrays, strict=False))
        return f(tuple(traced.get(i, item) for i, item in enumerate(key)), *arrays[len(places) :])

    return with_open_sizes(with_key, *(key[i] for i in places), *args)


def counts_broadcast(key):
    """Whether a mask selects one row, which meets others. An unknown size never broadcasts."""
    picks = [np.asarray(item) for item in key if isinstance(item, np.ndarray | bool)]
    return len(picks) > 1 and any(pick.dtype == bool and pick.sum() == 1 for pick in picks)


@examples(200)
def test_reading_agrees_with_numpy(data):
    x = draw_array(data, max_dims=4, max_side=3)
    key = draw_key(data, x.shape)
    try:
        expected = x[key]
    except IndexError:
        with pytest.raises(pb.IndexError):
            pb.asarray(x)[key]
        return
    assert_same(pb.asarray(x)[key], expected)
    if not counts_broadcast(key):
        assert_same(traced_key(lambda key, x: x[key], key, x), expected)


@examples(200)
def test_updates_agree_with_numpy(data):
    x = draw_array(data, max_dims=4, max_side=3)
    key = draw_key(data, x.shape)
    name = data.draw(st.sampled_from(["set", "set", *UPDATES]))
    try:
        shape = x[key].shape
    except IndexError:
        return
    values = draw_array(data, shape[data.draw(st.integers(0, len(shape))) :], [x.dtype.name])
    expected = x.copy()
    if name == "set":
        expected[key] = values
    else:
        UPDATES[name].at(expected, key, np.broadcast_to(values, shape).copy())

    def update(key, x, values):
        return getattr(x.at[key], name)(values)

    original = pb.asarray(x)
    assert_same(update(key, original, values), expected)
    assert_array_equal(original, x)
    if not counts_broadcast(key):
        assert_same(traced_key(update, key, x, values), expected)


@pytest.mark.parametrize("step", [2**63 - 1, -(2**63)])
def test_the_longest_steps(step):
    assert_array_equal(pb.arange(3)[::step], np.arange(3)[::step])


def test_only_the_last_of_repeated_indices_gets_a_gradient():
    f = lambda x, v: pb.sum(x.at[[0, 2, 0]].set(v) * np.array([1.0, 2, 3]))
    x_bar, v_bar = pb.grad(f, (0, 1))(np.ones(3), np.ones(3))
    assert_array_equal(x_bar, [0, 2, 0])
    assert_array_equal(v_bar, [0, 3, 1])


def test_updates_by_products_with_zeros():
    f = lambda v: pb.sum(pb.asarray([2.0, 3]).at[[0, 1, 0]].multiply(v))
    v = np.array([0.0, 4, 5])
    assert_array_equal(pb.grad(f)(v), [10, 3, 0])
    assert_array_equal(pb.hessian(f)(v), [[0, 0, 2], [0, 0, 0], [2, 0, 0]])
    assert_array_equal(pb.ones(2).at[[0, 0, 1]].multiply([0, np.inf, 2]), [np.nan, 2])


def test_the_other_updates():
    x, i = pb.asarray([8.0, 3, 2]), [0, 0, 2]
    assert_array_equal(x.at[i].subtract([1, 2, 3]), [5, 3, -1])
    assert_array_equal(x.at[i].divide([2, 4, 4]), [1, 3, 0.5])
    assert_array_equal(x.at[[2, 2]].power([2, 3]), [8, 3, 64])
    assert_array_equal(x.at[i].get(), [8, 8, 2])


def test_tied_updates_share_the_gradient():
    gradients = pb.grad(lambda x, v: x.at[[0, 0, 0]].max(v)[0], (0, 1))(
        np.ones(1), np.array([1, 0.0, 1])
    )
    assert_allclose(np.concatenate(gradients), [1 / 3, 1 / 3, 0, 1 / 3])


def test_an_update_under_jit_leaves_what_is_still_read_alone():
    @pb.jit
    def f(x):
        y = 2 * x
        return y.at[0].set(7.0).at[1].add(1.0), y[:2], x.at[2].set(0.0)

    x = pb.arange(3.0)
    for _ in range(2):
        assert [part.tolist() for part in f(x)] == [[7, 3, 4], [0, 2], [0, 1, 0]]
    assert x.tolist() == [0, 1, 2]


def test_one_trace_serves_every_count():
    traces = []

    @pb.jit
    def f(x):
        traces.append(x)
        return pb.grad(lambda x: pb.sum(pb.sqrt(x[x > 0])))(x), pb.unique(x)

    for x, gradient in ([[-1.0, 4, 4], [0, 0.25, 0.25]], [[-1.0, -2, 0], [0, 0, 0]]):
        assert_same(f(np.array(x)), [np.array(gradient, float), np.unique(x)])
    assert len(traces) == 1


@pytest.mark.parametrize("f", [lambda x: x[x > 0], pb.nonzero, pb.unique_values])
def test_sizes_that_depend_on_the_data_raise_under_vmap(f):
    with pytest.raises(pb.ShapeError, match=r"(?s)depends on the data.*where.*test_indexing.py"):
        pb.vmap(f)(np.ones((2, 3)))


def test_a_mask_that_the_members_share_works_under_vmap():
    x = np.arange(6.0).reshape(2, 3)
    f = pb.jit(pb.vmap(lambda row, mask: row[mask], in_axes=(0, None)))
    assert_array_equal(f(x, np.array([True, False, True])), x[:, ::2])


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda x: x[np.ones(2, bool)], IndexError, "size 3, but its mask has size 2"),
        (lambda x: x[[0.5]], IndexError, "integers"),
        (lambda x: x[0, 0], IndexError, "too many"),
        (lambda x: x["a"], IndexError, "string"),
        (lambda x: x.at[3].set(1), IndexError, "index 3"),
        (lambda x: x.at[[-4]].add(1), IndexError, "index -4"),
        (lambda x: x.at[:2].set([1, 2, 3]), ValueError, r"at.set: the shape \(3,\)"),
        (lambda x: x.astype(int).at[0].set(x[1]), TypeError, "truncated"),
        (lambda x: x.__setitem__(0, 1), TypeError, r"\.at\["),
    ],
)
def test_bad_indices_and_values_raise(f, error, message):
    for mode in (f, pb.jit(f), pb.jit(f, shapes=[(None,)])):
        with pytest.raises(error, match=f"(?s){message}.*test_indexing.py"):
            mode(pb.ones(3))


@pytest.mark.parametrize(
    ("shape", "mask"), [((3,), (0,)), ((3, 2), (3, 0)), ((3, 2), (0,)), ((3, 2, 4), (0, 2))]
)
def test_an_axis_of_size_zero_in_a_mask_fits_any_axis(shape, mask):
    x, nothing = np.ones(shape), np.zeros(mask, bool)
    assert pb.asarray(x)[nothing].shape == x[nothing].shape
    assert np.array_equal(pb.asarray(x).at[nothing].set(5.0), x)
    assert not np.any(pb.grad(lambda x: pb.sum(x[nothing]))(x))
