"""Making sparse matrices, and their arithmetic, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import pullback as pb
from sparse_matrices.patterns import assert_close, scattered

sp = pb.sparse
each_shape = pytest.mark.parametrize(
    "shape", [(0, 0), (0, 3), (3, 0), (1, 1), (1, 6), (7, 4), (9, 9)], ids=str
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_entries_are_sorted_and_repeats_add():
    a = sp.matrix([1.0, 2, 4, 8, 0], [3, 0, 3, 0, 1], [1, 2, 1, 0, 1], (5, 3))
    assert (a.shape, a.nnz) == ((5, 3), 4)
    assert_array_equal(a.rows, [0, 0, 1, 3])
    assert_array_equal(a.columns, [0, 2, 1, 1])
    assert_array_equal(a.values, [8, 2, 0, 5])


def test_one_value_serves_all_positions_and_integers_become_floats():
    a = sp.matrix(2, [0, 1, 1], [1, 0, 0], (2, 2))
    assert a.dtype == np.float64
    assert_array_equal(a.todense(), [[0, 2], [4, 0]])


def test_booleans_at_one_position_are_counted():
    assert_array_equal(sp.matrix([True, True], [0, 0], [0, 0], (1, 1)).values, [2.0])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64])
def test_positions_of_any_integer_type(dtype):
    a = sp.matrix([1.0, 2], np.array([99, 0], dtype), np.array([99, 1], dtype), (100, 100))
    assert_array_equal(np.flatnonzero(np.asarray(a.todense())), [1, 9999])


def test_no_entries():
    a = sp.matrix([], [], [], (2, 3))
    assert a.nnz == 0
    assert_array_equal(a @ np.full(3, np.nan), np.zeros(2))
    assert_array_equal((a.T @ a).todense(), np.zeros((3, 3)))


@each_shape
def test_conversions_transpose_and_diagonal(rng, shape):
    given = scattered(rng, shape, 0.5)
    dense = given.toarray()
    for a in map(sp.asmatrix, (given, dense, np.asfortranarray(dense), pb.asarray(dense.T).T)):
        assert (a.shape, a.nnz) == (shape, given.nnz)
        assert_close(a.todense(), dense, 0)
        assert_close(a.to_scipy().toarray(), dense, 0)
        assert_close(a.T.todense(), dense.T, 0)
        assert_close(a.diagonal(), np.diagonal(dense), 0)
        assert a.T.T.pattern == a.pattern


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
def test_each_format_of_scipy(rng, kind, form):
    given = kind(scattered(rng, (6, 4))).asformat(form)
    assert_array_equal(sp.asmatrix(given).todense(), given.toarray())


def test_stored_zeros_are_kept_both_ways():
    given = scipy.sparse.coo_array(([0.0, 1.0], ([0, 1], [1, 0])), (2, 2))
    assert sp.asmatrix(given).to_scipy().nnz == 2


def test_no_memory_is_shared_with_scipy():
    given = scipy.sparse.coo_array(np.diag([1.0, 2]))
    a = sp.asmatrix(given)
    given.data[:] = 0
    copy = a.to_scipy()
    copy.data[:] = 0
    copy.indices[:] = 0
    assert_array_equal(a.todense(), np.diag([1.0, 2]))


@each_shape
@pytest.mark.parametrize("others", [(), (0,), (1,), (3,), (2, 3)], ids=str)
def test_products_with_arrays(rng, shape, others):
    dense = scattered(rng, shape, 0.5).toarray()
    a = sp.asmatrix(dense)
    right = rng.standard_normal((*others[:-1], shape[1], *others[-1:]))
    left = rng.standard_normal((*others, shape[0]))
    for convert in (np.asarray, pb.asarray):
        assert_close(a @ convert(right), dense @ right)
        assert_close(convert(left) @ a, left @ dense)


@each_shape
def test_arithmetic_of_matrices(rng, shape):
    x, y, z = scattered(rng, shape), scattered(rng, shape), scattered(rng, (shape[1], 5))
    a, b, c = map(sp.asmatrix, (x, y, z))
    for ours, theirs in [
        (a + b, x + y),
        (a - b, x - y),
        (a + a, x + x),
        (-a, -x),
        (a * 3, x * 3),
        (np.float64(3) * a, 3 * x),
        (pb.asarray(3.0) * a, 3 * x),
        (a / 4, x / 4),
        (a @ c, x @ z),
        (sp.kron(a, c), scipy.sparse.kron(x, z, format="csr")),
        (sp.kron(x.toarray(), z), scipy.sparse.kron(x, z, format="csr")),
    ]:
        assert ours.nnz == theirs.nnz
        assert_close(ours.todense(), theirs.toarray())


def test_a_matrix_of_scipy_on_either_side(rng):
    x, y = scattered(rng, (5, 5)), scattered(rng, (5, 5))
    a = sp.asmatrix(x)
    for ours, theirs in [(a + y, x + y), (a - y, x - y), (a @ y, x @ y)]:
        assert_close(ours.todense(), theirs.toarray())
    for ours, theirs in [(y + a, y + x), (y - a, y - x)]:
        assert_close(ours.todense(), theirs.toarray())
    # SciPy's product converts its operand to an array before it would give way.
    with pytest.raises(TypeError, match="SciPy.*asmatrix"):
        y @ a


def test_entries_that_cancel_stay(rng):
    a = sp.asmatrix(scattered(rng, (5, 5)))
    assert (a - a).pattern == (0 * a).pattern == a.pattern


@pytest.mark.parametrize("n", [0, 1, 4])
def test_eye_and_diags(n):
    assert sp.eye(n).nnz == sp.diags(np.arange(n)).nnz == n
    assert_close(sp.eye(n).todense(), np.eye(n), 0)
    assert_close(sp.diags(np.arange(n)).todense(), np.diag(np.arange(n)), 0)


def test_dtypes_promote_as_those_of_arrays(rng):
    dense = scattered(rng, (4, 4), 0.6).toarray().astype(np.float32)
    a, x = sp.asmatrix(dense), np.ones(4, np.float32)
    for narrow in (a, a.T, a + a.T, -a, 2.5 * a, a / 3, a @ a, sp.kron(a, a), a @ x, x @ a):
        assert narrow.dtype == np.float32
    assert a.diagonal().dtype == a.todense().dtype == a.to_scipy().dtype == np.float32
    for wide in (a @ np.ones(4), a + sp.eye(4), a @ sp.eye(4), np.float64(2) * a):
        assert wide.dtype == np.float64
    assert_close(a @ np.arange(4), dense @ np.arange(4), 1e-6)


def test_an_infinity_reaches_only_the_rows_that_read_it():
    a = sp.asmatrix(np.array([[1.0, 0], [1, 1]]))
    assert_array_equal(a @ np.array([1, np.inf]), [1, np.inf])


def test_positions_beyond_32_bits_of_elements():
    n = 200_000
    a = sp.matrix([2.0, 3.0], [n - 1, 0], [0, n - 1], (n, n))
    square = a @ a.T + a
    assert_array_equal(square.rows, [0, 0, n - 1, n - 1])
    assert_array_equal(square.columns, [0, n - 1, 0, n - 1])
    assert_array_equal(square.values, [9, 3, 2, 4])
