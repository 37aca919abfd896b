"""Complex arrays as data: dtypes, conversions, and what refuses them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

Z = np.array([[1 + 2j, -3j, 0.5], [2 - 1j, 1 + 1j, 1 - 1j]])
X = np.array([0.5, -1.0, 2.0])


@pytest.mark.parametrize("first", [bool, np.int32, np.float32, float, np.complex64, complex])
@pytest.mark.parametrize("second", [2, 2.0, 2j, np.float64(2), np.complex64(2), np.complex128(2)])
def test_promotion_is_numpys(first, second):
    x = np.ones(2, first)
    assert (pb.asarray(x) * second).dtype == (x * second).dtype
    assert pb.jit(pb.multiply)(x, second).dtype == (x * second).dtype


@pytest.mark.parametrize(
    "given",
    [Z, Z.T, Z[::-1, ::2], Z.astype(np.complex64), Z.astype(">c16"), Z[:0], Z[0, 0], Z.tolist()],
)
def test_a_round_trip(given):
    z = pb.asarray(given)
    for back in (np.asarray(z), np.from_dlpack(z), np.asarray(pickle.loads(pickle.dumps(z)))):
        assert_array_equal(back, given)
        assert back.dtype == z.dtype == np.asarray(given).dtype.newbyteorder("=")
    assert z.tolist() == np.asarray(given).tolist()


def test_a_scalar_as_pythons():
    z = pb.asarray(1.5 - 2j)
    assert (complex(z), z.item(), complex(z.real), bool(z), bool(0 * z)) == (1.5 - 2j,) * 2 + (
        1.5,
        True,
        False,
    )
    assert (f"{z:.2f}", repr(z)) == ("1.50-2.00j", "Array(1.5-2.j)")


def test_parts_are_joined_as_they_are():
    z = np.asarray(pb.make_complex([np.inf, 1.0], -0.0))
    assert z.real.tolist() == [np.inf, 1] and np.signbit(z.imag).all()


@pytest.mark.parametrize(
    "f",
    [
        lambda xp, z: [
            z[1],
            z[:, ::-1],
            z[[1, 1, 0]],
            z[z.real > 0.7],
            z.T.reshape(-1),
            xp.diag(z),
        ],
        lambda xp, z: [xp.concatenate([z[0], X]), xp.stack([1j, z[0, 0], 2.0]), xp.pad(z, 1)],
        lambda xp, z: [xp.where(X > 0, z, 1.0), xp.roll(z, 1), xp.repeat(z, 2, 0), xp.tril(z)],
        lambda xp, z: [xp.mean(z), xp.std(z, 0), xp.average(z, 1, X), xp.nanmean(z), xp.trace(z)],
        lambda xp, z: [xp.vecdot(z, z[0]), xp.outer(z, X), xp.kron(z, z), xp.cross(z[0], z[1])],
        lambda xp, z: [xp.diff(z), xp.trapezoid(z, X), xp.polyval(X, z), xp.gradient(z[0])],
        lambda xp, z: [xp.interp(X, np.arange(3.0), z[0]), xp.convolve(z[0], z[1])],
        lambda xp, z: [xp.correlate(z[0], z[1], "full"), xp.linspace(z[0, 0], 2, 3)],
        lambda xp, z: [xp.argsort(z[1]), xp.unique(xp.concatenate([z, z])), xp.count_nonzero(z)],
        lambda xp, z: [
            xp.isclose(z, Z + 1e-12j),
            xp.isnan(z),
            xp.round(z / 3, 1),
            xp.nan_to_num(z),
        ],
        lambda xp, z: [xp.zeros_like(z), xp.eye(2, dtype=z.dtype), xp.angle(z, deg=True)],
    ],
)
def test_against_numpy(f):
    expected = f(np, Z)
    for mode in (f(pb, pb.asarray(Z)), pb.jit(lambda z: f(np, z))(Z)):
        for actual, wanted in zip(mode, expected, strict=True):
            assert actual.dtype == np.asarray(wanted).dtype
            assert_allclose(actual, wanted, atol=1e-14)


def test_updates():
    z = pb.asarray(Z[0])
    assert_array_equal(z.at[[0, 0]].add(1j), Z[0] + [2j, 0, 0])
    assert_array_equal(z.at[1].set(2.0).at[2].divide(1j), [1 + 2j, 2, -0.5j])
    assert_array_equal(pb.segment_sum(z, np.array([1, 0, 1])), [-3j, 1.5 + 2j])


def test_the_gradient_of_a_table_stays_sparse():
    table = np.arange(2000.0).reshape(1000, 2) * (1 + 2j)
    gradient = pb.grad(lambda t: pb.sum(abs(t[np.array([3, 7])]) ** 2))(table)
    stored = pb.sparse.slices(gradient)
    assert_array_equal(stored.indices, [3, 7])
    assert_array_equal(stored.values, 2 * table[[3, 7]])


@pytest.mark.parametrize(
    "drop",
    [
        float,
        int,
        lambda z: z.astype(float),
        lambda z: pb.asarray(z, dtype=np.float32),
        lambda z: np.asarray(z, float),
        lambda z: np.zeros(2).__setitem__(0, z),
        lambda z: pb.zeros(2).at[0].set(z),
        lambda z: pb.zeros(2).at[0].add(z),
        lambda z: pb.full_like(X, z),
        lambda z: pb.pad(X, 1, constant_values=z),
        lambda z: pb.sum(z, dtype=float),
        lambda z: pb.arange(z),
        lambda z: z > 0,
        lambda z: pb.maximum(z, 0),
        lambda z: pb.max(z * X),
        lambda z: pb.median(z * X),
        lambda z: pb.floor(z),
        lambda z: pb.heaviside(z, 0),
        lambda z: pb.softmax(z * X),
        lambda z: pb.nn.relu(z),
        lambda z: pb.interp(z, X**2, X),
        lambda z: pb.ode.solve(lambda t, y, _: z * y, 1.0, [0.0, 1.0]),
        lambda z: pb.ode.solve(lambda t, y, _: y, 1j, [0.0, z]),
        lambda z: pb.fori_loop(0, 2, lambda _, x: z * x, X),
        lambda z: pb.jvp(pb.sin, (1.0,), (z,)),
        lambda z: pb.vjp(pb.sin, 1.0)[1](z),
        lambda z: pb.callback(lambda z: z, 0.0, z),
        lambda z: pb.grad(lambda x: z * x)(1.0),
    ],
)
def test_an_imaginary_part_is_never_dropped(drop):
    with pytest.raises(TypeError, match=r"(?i)complex|imaginary") as raised:
        drop(pb.asarray(1 + 2j))
    assert "test_arrays.py" in str(raised.value)
