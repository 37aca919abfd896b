"""Values, dtypes, shapes and refusals against NumPy. Each call is written in NumPy's functions,
which dispatch to ours, so this also holds them to NumPy's signatures and defaults.
"""

import warnings

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import pullback as pb
from array_strategies import (
    DTYPES,
    FLOATS,
    NUMBERS,
    assert_same,
    draw_array,
    examples,
    shapes,
    with_open_sizes,
)


def agree(f, *args, open_sizes=True):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = f(*args)
        except (ValueError, IndexError):
            with pytest.raises(pb.Error):
                f(*map(pb.asarray, args))
            return
    assert_same(f(*map(pb.asarray, args)), expected)
    if open_sizes:
        assert_same(with_open_sizes(f, *args), expected)


def draw_axis(data, x, optional=True):
    axes = st.integers(-x.ndim, x.ndim - 1) if x.ndim else st.nothing()
    return data.draw(st.none() | axes if optional else axes)


def small(data, low=-3, high=3):
    return data.draw(st.integers(low, high))


@pytest.mark.parametrize(
    "name",
    ["all", "any", "count_nonzero", "max", "mean", "min", "nansum", "prod", "std", "sum", "var"],
)
@examples(20)
def test_reductions(name, data):
    x = draw_array(data)
    axis = data.draw(st.none() | hnp.valid_tuple_axes(x.ndim))
    keepdims = data.draw(st.booleans())
    agree(lambda x: getattr(np, name)(x, axis=axis, keepdims=keepdims), x)


@examples(30)
def test_order_statistics(data):
    x = draw_array(data, dtypes=NUMBERS, min_dims=1, min_side=1)
    options = {"axis": draw_axis(data, x), "keepdims": data.draw(st.booleans())}
    agree(lambda x: [f(x, **options) for f in (np.median, np.ptp, np.nanmean)], x)
    agree(lambda x: np.percentile(x, np.array([0, 30, 100.0]), **options), x.astype(float))


@pytest.mark.parametrize("name", ["argmax", "argmin", "cumprod", "cumsum", "flip", "sort"])
@examples(20)
def test_along_an_axis(name, data):
    x = draw_array(data)
    axis = draw_axis(data, x)
    agree(lambda x: getattr(np, name)(x, axis), x)


OF_ONE = {
    "argsort": lambda x, k: np.argsort(x[..., None], kind="stable"),
    "argwhere": lambda x, k: [np.argwhere(x), np.flatnonzero(x), np.where(x[..., None])],
    "array_split": lambda x, k: [np.array_split(x, abs(k) + 1), np.split(x, [1, k], -1)],
    "block": lambda x, k: [np.block([[x, x], [x, x]]), np.block([x, np.block(x)])],
    "cumulative": lambda x, k: np.cumulative_sum(x, axis=-1, include_initial=k > 0),
    "diag": np.diag,
    "diff": lambda x, k: np.diff(x[..., None], abs(k), 0, prepend=x.dtype.type(1)),
    "repeat": lambda x, k: [np.repeat(x, k), np.repeat(x, k, -1)],
    "roll": lambda x, k: [np.roll(x, k), np.roll(x[..., None], (k, 1), (0, -1))],
    "split": lambda x, k: np.split(x, abs(k) + 1),
    "tile": lambda x, k: [np.tile(x, k), np.tile(x, (2, k))],
    "trace": lambda x, k: [np.trace(x, k), np.diagonal(x, k, -1, 0)],
    "transpose": lambda x, k: [np.transpose(x), np.ravel(x), np.expand_dims(x, -1)],
    "unique": lambda x, k: [np.unique(x, True, True, True), np.unique_counts(x)],
}


@pytest.mark.parametrize("name", OF_ONE)
@examples(20)
def test_functions_of_one_array(name, data):
    x, k = draw_array(data), small(data)
    if k < 0 and x.size == 0 and name in ("repeat", "tile"):
        k = -k  # NumPy overlooks a negative count of nothing.
    agree(lambda x: OF_ONE[name](x, k), x)


@pytest.mark.parametrize("name", ["append", "dot", "inner", "kron", "outer", "vdot"])
@examples(30)
def test_functions_of_two_arrays(name, data):
    a, b = (draw_array(data, max_side=2) for _ in range(2))
    agree(getattr(np, name), a, b)


@pytest.mark.parametrize("name", ["column_stack", "dstack", "hstack", "stack", "vstack"])
@examples(15)
def test_joins(name, data):
    a = draw_array(data)
    agree(lambda *xs: getattr(np, name)(xs), a, draw_array(data, a.shape))


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "divide",
        "equal",
        "floor_divide",
        "less",
        "maximum",
        "multiply",
        "remainder",
        "subtract",
    ],
)
@examples(15)
def test_broadcasting_and_promotion(name, data):
    pair = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3))
    a, b = (draw_array(data, shape, NUMBERS) for shape in pair.input_shapes)
    ufunc, weak = getattr(np, name), data.draw(st.sampled_from([True, 2, 0.5]))
    agree(lambda a, b: [ufunc(a, b), ufunc(weak, a), ufunc.outer(a, b)], a, b, open_sizes=False)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_long_lines(dtype):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(4, 5003)) * 10.0 ** rng.integers(-3, 8, (4, 5003))).astype(dtype)
    x[0] = rng.integers(-2, 3, 5003)
    if dtype in FLOATS:
        x[1, [9, 4000, 17, 18, 19, 20]] = [np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf]
    agree(lambda x: [np.argsort(x, stable=True), np.argsort(x, None, stable=True)], x)
    agree(lambda x: [f(x, 1) for f in (np.max, np.min, np.argmax, np.argmin)], x)


@examples(30)
def test_tensordot(data):
    shared, left, right = (data.draw(shapes(max_dims=2, max_side=3)) for _ in range(3))
    a, b = draw_array(data, left + shared), draw_array(data, shared + right)
    agree(lambda a, b: np.tensordot(a, b, len(shared)), a, b)
    pairs = (list(range(len(shared)))[::-1], list(range(len(left), a.ndim)))
    agree(lambda a, b: np.tensordot(b, a, pairs), a, b)


@examples(120)
def test_einsum(data):
    sizes = {letter: data.draw(st.sampled_from([2, 3, 2, 3, 1, 0])) for letter in "aBcd"}
    terms = data.draw(st.lists(st.text("aBcd", max_size=3), min_size=1, max_size=4))
    dtype = data.draw(st.sampled_from(DTYPES))
    batches = [data.draw(st.sampled_from([(), (), (2,), (3, 1), (1, 2)])) for _ in terms]
    operands = [
        draw_array(data, batch + tuple(sizes[letter] for letter in term), [dtype])
        for batch, term in zip(batches, terms, strict=True)
    ]
    subscripts = ",".join("..." + term for term in terms)
    if data.draw(st.booleans()):
        letters = data.draw(st.permutations(sorted(set("".join(terms)))))
        subscripts += " -> " + "".join(letters[: small(data, 0, 4)]) + "..."
    agree(lambda *xs: np.einsum(subscripts, *xs), *operands)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@examples(15)
def test_pad(mode, data):
    x = draw_array(data, min_dims=1, max_dims=2)
    widths = [(small(data, 0, 7), small(data, 0, 7)) for _ in x.shape]
    options = {"constant_values": (1, 0)} if mode == "constant" else {}
    agree(lambda x: np.pad(x, widths, mode, **options), x)


@examples(40)
def test_overlaps(data):
    a, v = (draw_array(data, min_dims=1, max_dims=1, max_side=7) for _ in range(2))
    mode = data.draw(st.sampled_from(["full", "same", "valid"]))
    agree(lambda a, v: [np.convolve(a, v, mode), np.correlate(a, v, mode)], a, v)


@examples(40)
def test_look_ups(data):
    knots = np.sort(draw_array(data, dtypes=["float64", "int64"], min_dims=1, max_dims=1))
    x, values = draw_array(data, dtypes=NUMBERS), draw_array(data, knots.shape, ["float64"])
    agree(lambda a, v: [np.searchsorted(a, v), np.searchsorted(a, v, "right")], knots, x)
    if knots.size > 0:
        agree(lambda *xs: [np.interp(*xs), np.interp(*xs, -7, 7)], x, knots, values)


@examples(25)
def test_calculus(data):
    y = draw_array(data, dtypes=(*FLOATS, "int64"), min_dims=1)
    axis, order = draw_axis(data, y, optional=False), small(data, 1, 2)
    x = np.arange(y.shape[axis], dtype=y.dtype) ** 2
    agree(lambda y, x: [np.trapezoid(y, x, axis=axis), np.trapezoid(y, dx=0.5)], y, x)
    agree(lambda y, x: np.gradient(y, x, axis=axis, edge_order=order), y, x)
    agree(lambda y: np.gradient(y, 0.5), y)
    agree(np.polyval, x, y)


@examples(15)
def test_grids_and_choices(data):
    vectors = [draw_array(data, max_dims=1) for _ in range(small(data, 1, 3))]
    options = {"indexing": data.draw(st.sampled_from(["xy", "ij"])), "sparse": small(data) > 0}
    agree(lambda *xs: list(np.meshgrid(*xs, **options)), *vectors)
    agree(lambda x: np.select([x > 1, x > 0], [x, 2 * x], 7), draw_array(data, dtypes=NUMBERS))
