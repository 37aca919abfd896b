"""Values, dtypes and broadcasting of every elementwise function against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

words = str.split

FLOATING = words("""
    acos acosh arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan atanh cbrt cos cosh
    deg2rad degrees exp exp2 expm1 fabs log log10 log1p log2 rad2deg radians reciprocal rint sin
    sinc sinh sqrt tan tanh isfinite isinf isnan isneginf isposinf signbit
""")
FLOATING_PAIRS = words("""
    arctan2 atan2 copysign divide heaviside hypot logaddexp logaddexp2 nextafter true_divide
""")
UNARY = words("""
    abs absolute bitwise_invert bitwise_not ceil floor imag invert logical_not nan_to_num
    negative positive real sign trunc
""")
BINARY = words("""
    add bitwise_and bitwise_or bitwise_xor equal float_power fmax fmin greater greater_equal
    isclose less less_equal logical_and logical_or logical_xor maximum minimum multiply
    not_equal subtract
""")
# NumPy computes these on bools in int8 or float16, which pullback lacks.
WITHOUT_BOOLS = {"conj": 1, "round": 1, "square": 1} | dict.fromkeys(
    words("""
    bitwise_left_shift bitwise_right_shift floor_divide fmod left_shift mod pow power remainder
    right_shift
"""),
    2,
)
ARITY = (
    dict.fromkeys(FLOATING + UNARY, 1)
    | dict.fromkeys(FLOATING_PAIRS + BINARY, 2)
    | WITHOUT_BOOLS
    | {"clip": 3, "where": 3}
)

seeded = settings(max_examples=20, derandomize=True, database=None, deadline=None)


def elements(dtype):
    if dtype.kind == "f":
        usual = st.floats(-8, 8, width=8 * dtype.itemsize)
        return usual | st.integers(-4, 4) | hnp.from_dtype(dtype)
    return st.booleans() if dtype.kind == "b" else st.integers(-5, 70) | hnp.from_dtype(dtype)


@st.composite
def operands(draw, count, bools):
    """Arrays that broadcast, 0-d and empty ones included. The last may be a Python number."""
    names = ["float64", "float32", "int64", "int32"] + ["bool"] * bools
    shapes = draw(
        hnp.mutually_broadcastable_shapes(num_shapes=count, min_side=0, max_side=3, max_dims=3)
    )
    dtypes = [np.dtype(draw(st.sampled_from(names))) for _ in range(count)]
    arrays = [
        draw(hnp.arrays(dtype, shape, elements=elements(dtype)))
        for dtype, shape in zip(dtypes, shapes.input_shapes, strict=True)
    ]
    if count > 1 and draw(st.booleans()):
        arrays[-1] = draw(st.sampled_from([0, 2, 3, -1, 0.0, 0.25, -2.5]))
    return arrays


def numpy_result(name, arguments):
    # pullback computes these in float64 where NumPy would use float16, or stay with integers.
    if name in FLOATING + FLOATING_PAIRS and np.result_type(*arguments).kind != "f":
        arguments = [np.asarray(x, np.float64) for x in arguments]
    with np.errstate(all="ignore"):
        return np.asarray(getattr(np, name)(*arguments))


def assert_matches(result, expected):
    result = np.asarray(result)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        info = np.finfo(expected.dtype)
        assert_allclose(result, expected, rtol=8 * info.eps, atol=4 * info.smallest_subnormal)
    else:
        assert_array_equal(result, expected)


def check(name, f, arguments):
    try:
        expected = numpy_result(name, arguments)
    except (TypeError, ValueError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else ValueError):
            f(*arguments)
        return
    result = f(*arguments)
    if name in ("sinc", "logaddexp", "logaddexp2"):  # Near their zeros, NumPy's error is absolute.
        close = np.isclose(
            np.asarray(result), expected, rtol=0, atol=2 * np.finfo(expected.dtype).eps
        )
        expected = np.where(
            close | ((name == "sinc") & np.isnan(expected) & np.isfinite(arguments[0])),
            np.asarray(result),
            expected,
        )
    assert_matches(result, expected)


@pytest.mark.parametrize("name", ARITY)
@seeded
@given(data=st.data())
def test_plain(name, data):
    check(name, getattr(pb, name), data.draw(operands(ARITY[name], name not in WITHOUT_BOOLS)))


@pytest.mark.parametrize("name", ARITY)
@settings(seeded, max_examples=4)
@given(data=st.data())
def test_compiled(name, data):
    arguments = data.draw(operands(ARITY[name], name not in WITHOUT_BOOLS))
    check(name, pb.jit(getattr(pb, name)), arguments)


@pytest.mark.parametrize("decimals", [-400, -2, 0, 1, 3, 300])
@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_round_to_decimals(dtype, decimals):
    values = [0, 0.25, -1.35, 2.5, 150, -250, 1234.5678, 1e15]
    x = np.array(values).astype(dtype)
    expected = np.array([round(value, decimals) for value in x.tolist()], dtype)
    assert_matches(pb.round(x, decimals), expected)


def test_keywords():
    x = np.array([-np.inf, -2, 0.5, 3, np.inf, np.nan])
    for name, keywords in [
        ("clip", {"min": 0}),
        ("clip", {"max": 1}),
        ("clip", {}),
        ("nan_to_num", {"nan": 7, "posinf": 8, "neginf": -9}),
        ("isclose", {"b": x + 0.1, "rtol": 0.04, "atol": 0, "equal_nan": True}),
    ]:
        assert_matches(getattr(pb, name)(x, **keywords), getattr(np, name)(x, **keywords))
    assert pb.allclose(x, x, equal_nan=True)
    assert not pb.allclose(x, x)
