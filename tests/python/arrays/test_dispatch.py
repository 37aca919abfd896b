"""NumPy's functions on our arrays."""

import inspect
import io
import math
import types

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from array_strategies import assert_same
from pullback import _numpy_calls

X = np.array([[0.5, -1.5, 2.0], [3.0, 0.25, -0.75]])
SYMMETRIC = X @ X.T

CALLS = [
    lambda x: np.sum(x, 0, None, None, True),
    lambda x: np.sum(a=x, axis=-1, dtype=np.float32, out=None),
    lambda x: np.max(x, 1, None, True),
    lambda x: np.std(x, 1, None, None, 1),
    lambda x: [np.var(x, correction=1), np.cov(x, rowvar=False), np.average(x, 1, [1, 2, 3])],
    lambda x: [np.sort(x, None), np.argsort(x, kind="mergesort"), np.cumsum(x)],
    lambda x: [np.clip(x, 0, None), np.clip(x, a_min=-1, a_max=1), np.clip(x, max=1)],
    lambda x: [np.concatenate([x, X], None), np.concatenate((X, x), axis=1), np.squeeze(x[:1])],
    lambda x: [np.take(x, [4, 0]), np.take_along_axis(x, np.argsort(x), 1)],
    lambda x: [np.reshape(x, (3, 2), order="C"), np.moveaxis(x, 0, 1), np.swapaxes(x, 0, 1)],
    lambda x: [np.zeros_like(x, int), np.full_like(x, 2), np.broadcast_to(x, (2, 2, 3))],
    lambda x: [np.round(x, 1), np.nan_to_num(x, nan=1.0), np.isclose(x, 0.5, atol=0.3)],
    lambda x: [np.where(x > 0, x, 0), np.tril(x, k=1), np.fliplr(x), *np.unstack(x, axis=1)],
    lambda x: [np.linspace(x[0], 1, 3), np.logspace(x[0, 0], 1, 3, base=2)],
    lambda x: [np.einsum(x, [0, 1], x, [2, 1], [2, 0]), np.einsum("ij,kj", x, x, optimize=True)],
    lambda x: [
        np.cross(x, x[0]),
        np.vecdot(x, x, axis=0),
        np.matvec(x, x[0]),
        np.vecmat(x[:, 0], x),
    ],
    lambda x: [np.add.reduce(x), np.maximum.reduce(x, 1, keepdims=True), np.logaddexp.reduce(x)],
    lambda x: [np.multiply.accumulate(x), np.subtract.outer(x, x[0]), *np.divmod(x, 0.75)],
    lambda x: [X.T @ x, X * x, np.float32(2) - x, np.less(X, x), np.power(2, x), np.arctan(x)],
    lambda x: [scipy.special.erf(x), scipy.special.expit(x), scipy.special.gammaln(x)],
    lambda x: [np.linalg.cholesky(x @ x.T, upper=True), np.linalg.solve(SYMMETRIC, x)],
    lambda x: [np.linalg.norm(x, 1, 0), np.linalg.eigvalsh(x @ x.T, "L"), np.linalg.pinv(x)],
    lambda x: [np.linalg.svd(x, compute_uv=False), *np.linalg.slogdet(x @ x.T)],
    lambda x: [np.linalg.trace(x[None]), np.linalg.diagonal(x[None]), np.trace(x[None])],
    lambda x: [np.linalg.outer(x[0], x[1]), np.linalg.matmul(x, x.T), np.linalg.vecdot(x, x)],
    lambda x: [x.std(1, ddof=1), x.clip(0), x.clip(max=1), x.argmax(), x.dot(x.T), x.prod(0)],
    lambda x: [x.round(1), x.repeat(2, 0), x.trace(1), x.cumsum(1), x.real, x.imag, x.conj()],
    lambda x: [*divmod(x, 2), *divmod(2, x), x.astype(int) << 2, 64 >> abs(x.astype(int))],
    lambda x: [np.atleast_1d(x[0, 0]), *np.atleast_2d(x[0], x), np.atleast_3d(x[0]), np.copy(x)],
    lambda x: round(x[0, 1] + 0.26, 1),
    np.i0,
]


@pytest.mark.parametrize("f", CALLS)
def test_traced_calls_have_numpys_signatures_and_defaults(f):
    assert_same(pb.jit(f)(X), f(X))


def test_the_table_has_numpys_parameters_in_numpys_order():
    calls = _numpy_calls.known_calls()
    for library, _, table, _ in _numpy_calls._tables():
        for name in " ".join(table.values()).split():
            function = getattr(library, name)
            parameters = inspect.signature(function).parameters.values()
            positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
            listed = calls[function]._names
            unnamed = sum(p.kind == p.POSITIONAL_ONLY for p in parameters)  # NumPy renames those.
            positional[:unnamed] = listed[:unnamed]
            if not calls[function]._variadic:
                assert listed[: len(positional)] == positional[: len(listed)], name


def test_numpy_code_is_differentiated():
    assert_allclose(pb.grad(lambda x: np.sum(np.sin(x) * np.exp(x)))(np.zeros(2)), [1, 1])
    logdet = lambda a: 2 * np.log(np.diag(np.linalg.cholesky(a))).sum()
    assert_allclose(pb.grad(logdet)(SYMMETRIC), np.linalg.inv(SYMMETRIC))
    assert (
        pb.jit(lambda x: np.ones(np.shape(x))[0] * np.size(x) * np.ndim(x))(X).tolist() == [12] * 3
    )


def test_adding_to_a_numpy_array_rebinds_its_name():
    def f(x):
        total = np.ones(3, np.float32)
        total += x
        total *= x
        assert total.dtype == np.float32
        return total.sum()

    assert pb.grad(f)(np.float32(2)) == pb.jit(pb.grad(f))(np.float32(2)) == 15


def test_whatever_holds_the_only_reference_is_rebound():
    def f(x):
        view, box, owner = np.ones(4).reshape(2, 2), {"a": np.ones(2)}, types.SimpleNamespace()
        owner.a, mask, matrix = np.ones(2), np.ones(2, bool), np.ones((2, 2))
        view -= x
        box["a"] /= x
        owner.a **= x
        mask &= x > 0
        matrix @= x * np.eye(2)
        return view.sum() + box["a"].sum() + owner.a.sum() + mask.sum() + matrix.sum()

    assert pb.grad(f)(2.0) == pb.jit(pb.grad(f))(2.0) == -0.5


@pytest.mark.parametrize("transform", [pb.grad, pb.jit])
@pytest.mark.parametrize("passed", [lambda a: a, lambda a: a[1:], lambda a: a.reshape(3, 1).T])
def test_an_update_that_another_name_would_miss_is_refused(transform, passed):
    def accumulate(out, x):
        out += x

    def f(x):
        total = np.zeros(3)
        accumulate(passed(total), x)
        return x + total.sum()

    def g(x):
        total = np.zeros(3)
        other = passed(total)
        total += x
        return x + other.sum()

    for function in (f, g):
        with pytest.raises(pb.TraceError, match=r"miss the update.*a = a \+ x.*test_dispatch.py"):
            transform(function)(1.0)


def test_an_untraced_array_is_added_in_place():
    total = alias = np.ones(2)
    total += pb.ones(2)
    assert total is alias
    assert alias.tolist() == [2, 2]


def test_a_numpy_array_refuses_what_it_could_not_hold():
    def add_to(total, x):
        total += x

    with pytest.raises(TypeError, match="int64 cannot hold"):
        pb.jit(lambda x: add_to(np.zeros(3, int), x))(X[0])
    with pytest.raises(ValueError, match="cannot hold"):
        pb.jit(lambda x: add_to(np.zeros(3), x))(X)


@pytest.mark.parametrize(
    ("f", "name"),
    [
        (np.sort_complex, "np.sort_complex"),
        (np.spacing, "np.spacing"),
        (scipy.special.spence, "scipy.special.spence"),
        (np.subtract.reduce, "np.subtract.reduce"),
        (lambda x: np.sum(x, where=X > 0), "np.sum` with this `where"),
        (lambda x: np.max(x, initial=9), "np.max` with this `initial"),
        (lambda x: np.ravel(x, "F"), "np.ravel`"),
        (lambda x: np.pad(x, 1, "mean"), "np.pad` with this `mode"),
        (lambda x: np.take(x, [9], mode="clip"), "np.take` with this `mode"),
        (lambda x: np.add(x, 1, out=np.empty((2, 3))), "np.add` with this `out"),
        (lambda x: np.sin(x, dtype=np.float32), "np.sin` with this `dtype"),
    ],
)
def test_what_we_lack_runs_in_numpy_or_raises_by_name(f, name):
    assert_allclose(f(pb.asarray(X)), f(X))
    for traced in (pb.jit(f), pb.grad(f)):
        with pytest.raises(pb.TraceError, match=f"(?s)`{name}.*test_dispatch.py"):
            traced(X)


def test_other_dtypes_and_ufuncs_run_in_numpy():
    assert_array_equal(np.multiply(pb.asarray(X), 1j), X * 1j)

    def sin(x):
        return 7

    assert np.frompyfunc(sin, 1, 1)(pb.asarray(1.0)) == 7


def store_in_numpy(x):
    numbers = np.zeros(2)
    numbers[0] = x
    return numbers[0]


@pytest.mark.parametrize(
    "f",
    [
        float,
        math.sin,
        np.asarray,
        lambda x: pb.sum(np.array([x, x])),
        lambda x: np.add.at(np.zeros(2), [0], x),
        lambda x: np.full(2, x)[0],
        scipy.special.logsumexp,
        store_in_numpy,
    ],
)
def test_a_gradient_is_never_dropped_silently(f):
    with pytest.raises(pb.TraceError):
        pb.grad(lambda x: x + f(x))(1.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.add.at(x, [0], 1),
        lambda x: np.negative(x, out=x),
        lambda x: np.copyto(x, 0),
        lambda x: np.put(x, 0, 5),
        lambda x: np.cumsum(x, out=x),
        lambda x: x.sort(),
        lambda x: x.fill(0),
    ],
)
def test_numpy_cannot_change_an_array(f):
    x = pb.asarray([2.0, 1])
    with pytest.raises((TypeError, ValueError), match="never changes|read-only"):
        f(x)
    assert x.tolist() == [2, 1]


def test_numpys_assertions_see_the_values():
    x = pb.asarray(X)
    for check in (assert_allclose, assert_array_equal, np.testing.assert_almost_equal):
        check(x, X)
        check(X[0, 0], x[0, 0])
        with pytest.raises(AssertionError):
            check(x, X + 1)
    assert np.allclose(x, X)
    assert np.array_equal(x, X)
    assert x[0, 0] == pytest.approx(0.5)


def test_scipys_solvers_take_results():
    residuals = lambda x: pb.stack([x[0] ** 2 - 1, x[1] - 2 * x[0]])
    loss = pb.value_and_grad(lambda x: pb.sum(residuals(x) ** 2))
    fits = [
        scipy.optimize.minimize(loss, [2, 1], jac=True, method=method, tol=1e-12)
        for method in ("BFGS", "L-BFGS-B", "SLSQP")
    ] + [
        scipy.optimize.least_squares(residuals, [2, 1], pb.jacfwd(residuals), method=method)
        for method in ("trf", "lm", "dogbox")
    ]
    for fit in fits:
        assert type(fit.x) is np.ndarray
        assert_allclose(fit.x, [1, 2], atol=1e-5)


def test_matplotlib_draws_results():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    t, image = pb.linspace(0, 1, 5), pb.asarray(X)
    (line,) = axes.plot(t, t**2)
    axes.plot(t, pb.outer(t, t))
    axes.scatter(t, t, c=t, s=t[1])
    axes.fill_between(t, t - 1, t + 1)
    axes.errorbar(t, t, yerr=t)
    axes.bar(t, t)
    axes.hist(t)
    axes.axhline(t[1])
    axes.imshow(image)
    axes.contourf(*pb.meshgrid(t[:3], t[:2]), image)
    axes.pcolormesh(image)
    axes.quiver(t, t, t, t)
    axes.set_xlim(t.min(), t.max())
    axes.figure.savefig(io.BytesIO(), format="raw", dpi=20)
    assert_array_equal(line.get_xydata(), np.column_stack([t, t**2]))
