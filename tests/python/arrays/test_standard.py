"""The array API standard, 2024 edition."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal

import pullback as pb

NAMES = """
e inf nan newaxis pi bool int32 int64 float32 float64 complex64 complex128 __array_api_version__
__array_namespace_info__
arange asarray empty empty_like eye from_dlpack full full_like linspace meshgrid ones ones_like tril
triu zeros zeros_like astype can_cast finfo iinfo isdtype result_type abs acos acosh add asin asinh
atan atan2 atanh bitwise_and bitwise_left_shift bitwise_invert bitwise_or bitwise_right_shift
bitwise_xor ceil clip conj copysign cos cosh divide equal exp expm1 floor floor_divide greater
greater_equal hypot imag isfinite isinf isnan less less_equal log log1p log2 log10 logaddexp
logical_and logical_not logical_or logical_xor maximum minimum multiply negative nextafter not_equal
positive pow real reciprocal remainder round sign signbit sin sinh square sqrt subtract tan tanh
trunc take take_along_axis matmul matrix_transpose tensordot vecdot broadcast_arrays broadcast_to
concat expand_dims flip moveaxis permute_dims repeat reshape roll squeeze stack tile unstack argmax
argmin count_nonzero nonzero searchsorted where unique_all unique_counts unique_inverse
unique_values argsort sort cumulative_prod cumulative_sum max mean min prod std sum var all any diff
"""
LINALG = """
cholesky cross det diagonal eigh eigvalsh inv matmul matrix_norm matrix_power matrix_rank
matrix_transpose outer pinv qr slogdet solve svd svdvals tensordot trace vecdot vector_norm
"""
FFT = "fft ifft fftn ifftn rfft irfft rfftn irfftn hfft ihfft fftfreq rfftfreq fftshift ifftshift"
SPECIAL = """
abs add and array_namespace bool dlpack dlpack_device eq float floordiv ge getitem gt index int
invert le lshift lt matmul mod mul ne neg or pos pow rshift setitem sub truediv xor radd rand
rfloordiv rlshift rmatmul rmod rmul ror rpow rrshift rsub rtruediv rxor complex
"""


def test_every_name_is_there():
    xp = pb.ones(2).__array_namespace__(api_version="2024.12")
    attributes = [f"__{name}__" for name in SPECIAL.split()]
    attributes += ["dtype", "device", "mT", "ndim", "shape", "size", "T", "to_device"]
    modules = [(xp, NAMES.split()), (xp.linalg, LINALG.split()), (xp.fft, FFT.split())]
    for owner, names in [*modules, (pb.Array, attributes)]:
        assert [name for name in names if not hasattr(owner, name)] == []


def test_every_public_function_has_a_docstring():
    functions = [getattr(pb, name) for name in dir(pb) if not name.startswith("_")]
    for function in filter(callable, functions):
        prose = function.__doc__.replace(f"{function.__name__}(", "\0").split("\n")
        assert any(line and not line.startswith("\0") for line in prose), function


def test_the_standards_keywords():
    x = pb.asarray([[3, 1, 3]], dtype=pb.int32, device="cpu", copy=True)
    assert_array_equal(pb.argsort(x, axis=1, descending=True, stable=True), [[0, 2, 1]])
    assert_array_equal(pb.sort(x, descending=True), [[3, 3, 1]])
    assert_array_equal(pb.cumulative_prod(x, axis=1, include_initial=True), [[1, 3, 3, 9]])
    assert_array_equal(pb.searchsorted(x[0], 3, side="right", sorter=[1, 0, 2]), 3)
    assert pb.var(x, correction=1) == pytest.approx(4 / 3)
    assert pb.reshape(x, (3,), copy=False).to_device(x.device).shape == (3,)
    assert pb.astype(x, pb.float32, copy=False, device=None).dtype == pb.float32
    assert pb.empty_like(x, device=x.device).dtype == pb.int32
    assert pb.unique_all(x).inverse_indices.tolist() == [[1, 0, 1]]
    assert pb.asarray(x, copy=False).shape == (1, 3)


def test_dtypes():
    single = pb.ones(2, pb.float32)
    assert pb.result_type(single, 1.0) == pb.result_type(pb.float32, pb.bool) == pb.float32
    assert pb.result_type(single, pb.int32) == pb.result_type(single, np.float64(1)) == pb.float64
    assert pb.can_cast(single, pb.float64)
    assert not pb.can_cast(pb.int64, pb.int32)
    assert pb.isdtype(single.dtype, ("integral", "real floating"))
    assert (pb.finfo(single).eps, pb.finfo(pb.float64).bits) == (2.0**-23, 64)
    assert pb.iinfo(pb.int32).max == 2**31 - 1
    info = pb.__array_namespace_info__()
    assert list(info.dtypes(kind="integral")) == ["int32", "int64"]
    assert info.default_dtypes()["real floating"] == pb.zeros(1).dtype
    assert info.devices() == [single.device]
    assert pb.zeros((1,) * info.capabilities()["max dimensions"]).size == 1


def test_complex_dtypes():
    single = pb.ones(2, pb.float32)
    assert pb.result_type(single, 1j) == pb.result_type(pb.complex64, 1.0) == pb.complex64
    assert pb.result_type(pb.complex64, pb.float64) == pb.result_type(1j, 1) == pb.complex128
    assert pb.can_cast(single, pb.complex64)
    assert not pb.can_cast(pb.complex64, pb.float64)
    assert pb.isdtype(pb.complex64, "complex floating")
    assert pb.finfo(single * 1j) == pb.finfo(single)
    info = pb.__array_namespace_info__()
    assert list(info.dtypes(kind="complex floating")) == ["complex64", "complex128"]
    assert info.default_dtypes()["complex floating"] == pb.asarray(1j).dtype


def test_the_keywords_of_the_transforms():
    for name in FFT.split():
        wanted = ["n", "axis", "norm"] if name[-1] != "n" else ["s", "axes", "norm"]
        wanted = {"freq": ["d", "dtype", "device"], "hift": ["axes"]}.get(name[-4:], wanted)
        assert set(wanted) <= set(inspect.signature(getattr(pb.fft, name)).parameters), name


def test_a_view_as_another_dtype():
    z = pb.asarray([1 + 2j])
    assert z.view(float).tolist() == [1, 2]
    assert pb.grad(lambda x: x.view(float))(2.0) == 1
    with pytest.raises(pb.TraceError):
        pb.grad(lambda x: x.view(pb.int64) * x)(2.0)


def test_scipy_works_on_our_arrays():
    """SciPy reads the setting as it is imported, so this takes a process of its own."""
    script = Path(__file__).with_name("scipy_calls.py")
    settings = {"SCIPY_ARRAY_API": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, script], env=os.environ | settings, check=True)


@pytest.mark.parametrize("check_finite", [True, False])
@pytest.mark.parametrize(
    "solve",
    [
        scipy.linalg.solve,
        scipy.linalg.solve_triangular,
        lambda a, b, **options: scipy.linalg.cho_solve((a, False), b, **options),
        lambda a, b, **options: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b, **options),
        lambda a, b, **options: scipy.linalg.solve_banded((0, 1), a, b, **options),
    ],
)
def test_scipy_cannot_overwrite_an_array(solve, check_finite):
    a, b = np.array([[2.0, 1], [1, 3]]), pb.asarray([2.0, 2])
    found = solve(a, b, overwrite_b=True, check_finite=check_finite)
    assert found.tolist() == solve(a, np.full(2, 2.0)).tolist()
    assert b.tolist() == [2, 2]
    assert np.shares_memory(np.asarray(b), np.asarray(b))


def test_dlpack_copies():
    source = np.arange(4.0)
    x = pb.from_dlpack(source[::-2])
    source[:] = 0
    assert np.from_dlpack(x).tolist() == [3, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pb.zeros(2, device="gpu"), "only device"),
        (lambda: pb.ones(2).to_device("gpu"), "only device"),
        (lambda: pb.asarray(np.ones(2), copy=False), "`copy` is False"),
        (lambda: pb.ones(2).__array_namespace__(api_version="2020.10"), "version"),
        (lambda: pb.finfo(pb.int32), "not real floating"),
        (lambda: pb.cumulative_sum(pb.ones((2, 2))), "needs an `axis`"),
    ],
)
def test_what_the_standard_refuses(call, message):
    with pytest.raises(ValueError, match=message):
        call()
