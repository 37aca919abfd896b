"""Matrix products in every shape and layout, and how the engine shares SciPy's BLAS."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

LAYOUTS = [
    pb.asarray,
    lambda x: pb.asarray(np.swapaxes(x, -1, -2)).mT,
    lambda x: pb.asarray(np.repeat(x, 2, -1))[..., ::2],
    lambda x: pb.asarray(np.repeat(x, 2, -2))[..., ::2, :],
    lambda x: pb.asarray(x[..., ::-1, ::-1])[..., ::-1, ::-1],
]


def run_alone(program):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=120)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("batch", [(), (5,)])
def test_products_of_every_shape_and_layout(batch, dtype):
    rng = np.random.default_rng(0)
    shapes = [*itertools.product((1, 3, 17), repeat=3), (1, 300, 1), (16, 16, 16), (4, 0, 2)]
    for rows, depth, columns in shapes:
        # Small integers multiply exactly in every dtype and order.
        a = rng.integers(-4, 5, (*batch, rows, depth)).astype(dtype)
        b = rng.integers(-4, 5, (*batch, depth, columns)).astype(dtype)
        for left, right in itertools.product(LAYOUTS, repeat=2):
            assert_array_equal(left(a) @ right(b), a @ b)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_with_every_remainder_of_rows_and_columns(dtype):
    rng = np.random.default_rng(0)
    shapes = [(rows, 19, 2 + 5 * rows) for rows in range(2, 15)]
    shapes += [(7, 35, columns) for columns in range(2, 66)] + [(205, 263, 41)]
    for rows, depth, columns in shapes:
        a = rng.integers(-4, 5, (rows, depth)).astype(dtype)
        b = rng.integers(-4, 5, (depth, columns)).astype(dtype)
        for left, right in itertools.product(LAYOUTS[:2], repeat=2):
            assert_array_equal(left(a) @ right(b), a @ b)


@pytest.mark.parametrize("shape", [(203, 150, 77), (45, 300, 333), (300, 300, 300)])
def test_products_have_the_same_bits_on_any_number_of_threads(shape):
    rng = np.random.default_rng(0)
    a, b = pb.asarray(rng.standard_normal(shape[:2])), pb.asarray(rng.standard_normal(shape[1:]))
    original, expected = pb.num_threads(), a @ b
    try:
        for count in (1, 3, 7):
            pb.set_num_threads(count)
            assert_array_equal(a @ b, expected)
    finally:
        pb.set_num_threads(original)


@pytest.mark.parametrize("place", [(0, 0), (101, 139), (202, 76), (5, 149)])
def test_a_zero_tangent_wins_wherever_in_a_product_it_meets_inf(place):
    a, tangent = np.ones((203, 150)), np.ones((150, 77))
    a[place] = np.inf
    tangent[place[1]] = 0
    _, pushed = pb.jvp(lambda b: a @ b, (np.ones((150, 77)),), (tangent,))
    assert_array_equal(pushed, np.full((203, 77), 149))


@pytest.mark.parametrize(
    "shape", [(300, 200, 290), (70, 300, 90), (530, 20, 1100), (1, 900, 700), (901, 700, 1)]
)
def test_products_that_are_cut_into_tiles(shape):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal(shape[:2]), rng.standard_normal(shape[1:])
    for left, right in itertools.product(LAYOUTS[:2], repeat=2):
        assert_allclose(left(a) @ right(b), a @ b, atol=1e-11)


@pytest.mark.parametrize("columns", [1, 6])
def test_members_that_share_a_matrix(columns):
    rng = np.random.default_rng(0)
    shared, own = rng.standard_normal((20, 20)), rng.standard_normal((2, 9, 20, columns))
    repeated = pb.broadcast_to(shared, (2, 9, 20, 20))
    assert_allclose(repeated @ own, shared @ own, atol=1e-12)
    assert_allclose(pb.asarray(own).mT @ repeated, own.mT @ shared, atol=1e-12)


def test_the_thread_setting_of_scipy_is_left_as_found():
    a = np.eye(100)
    pb.linalg.cholesky(a)
    for count in (1, 2):
        with threadpoolctl.threadpool_limits(count, user_api="blas"):
            before = threadpoolctl.threadpool_info()
            pb.linalg.eigh(pb.linalg.cholesky(a) @ a)
            assert threadpoolctl.threadpool_info() == before


def test_scipy_loads_at_first_need_and_from_several_threads_at_once():
    run_alone("""
import sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np, pullback as pb
pb.linalg.solve(pb.linalg.cholesky(np.eye(3)) @ np.eye(3), np.ones(3))
assert "scipy.linalg" not in sys.modules
sizes = [(20, 20), (40, 30, 30), (200, 200), (18, 18)]
with ThreadPoolExecutor(4) as pool:
    factors = list(pool.map(lambda s: pb.linalg.cholesky(4 * np.ones(s) * np.eye(s[-1])), sizes))
assert all(np.array_equal(x, 2 * np.ones(s) * np.eye(s[-1])) for x, s in zip(factors, sizes))
""")


def test_a_missing_scipy_is_named():
    run_alone("""
import sys
import numpy as np, pullback as pb, pytest
sys.modules["scipy.linalg"] = None
with pytest.raises(pb.Error, match="SciPy"):
    pb.linalg.cholesky(np.eye(40))
""")
