"""`sparse.jacobian` and `sparse.hessian`: no entry is missed, and few are idle."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb
from sparse_matrices.patterns import assert_close, laplacian

sp, la = pb.sparse, pb.linalg
N = 12
ORDER = np.random.default_rng(0).permutation(N)
REPEATS = np.array([3, 3, 0, 11, 7, 3, -1, 5, 5, 2, 0, 9])
BAND = np.triu(laplacian(N).toarray())


@pb.custom_jvp
def outside_sine(x):
    return pb.callback(np.sin, x, x)


outside_sine.defjvp(lambda xs, dots: (outside_sine(xs[0]), pb.cos(xs[0]) * dots[0]))


@pb.custom_vjp
def shifted_exp(x):
    return pb.exp(pb.roll(x, 1))


shifted_exp.defvjp(lambda x: (shifted_exp(x),) * 2, lambda y, y_bar: (pb.roll(y * y_bar, -1),))


@pb.custom_vjp
def reverse_only(x):
    return 2 * x


reverse_only.defvjp(
    lambda x: (2 * x, None), lambda _, y_bar: (pb.callback(lambda y: 2 * y, y_bar, y_bar),)
)


@pb.custom_jvp
def straight_through(x):
    return pb.round(x)


straight_through.defjvp(lambda xs, dots: (pb.round(xs[0]), pb.flip(dots[0])))


def blocks(x):
    return x.reshape(3, 2, 2) + 4 * np.eye(2)


def positive_blocks(x):
    return blocks(x) @ pb.matrix_transpose(blocks(x))


def smoothed(x):
    return x + 0.1 * pb.roll(x, 1) ** 2


# Each entry of these patterns is other than zero somewhere.
TIGHT = {
    "identity": lambda x: x,
    "constant": lambda x: pb.ones(3),
    "no results": lambda x: x[:0],
    "slices": lambda x: x[2:] * x[:-2] - x[1:-1],
    "strides": lambda x: x[::-2] * x[::2],
    "diff": lambda x: pb.diff(x, 2),
    "roll": lambda x: x * pb.roll(x, 5),
    "roll of a grid": lambda x: pb.roll(x.reshape(3, 4), (1, -1), (0, 1)),
    "concat": lambda x: pb.concat([x[7:], pb.ones(2), x[:0], x[:3] ** 2]),
    "stack": lambda x: pb.stack([x[0] * x[5], 1.0, x[11]]),
    "pad": lambda x: pb.pad(x.reshape(3, 4), ((1, 0), (2, 1)), constant_values=3.0),
    "pad at the edge": lambda x: pb.pad(x, 2, mode="edge"),
    "tile and repeat": lambda x: pb.tile(x, 2) * pb.repeat(x, 2),
    "transposes": lambda x: x.reshape(2, 3, 2).transpose(2, 0, 1).reshape(4, 3).T.ravel() * x,
    "broadcast": lambda x: x[:3, None] * x[None, 8:],
    "triangle": lambda x: pb.tril(x.reshape(3, 4)),
    "diagonals": lambda x: pb.diag(pb.diagonal(x.reshape(3, 4), 1), -1),
    "gather": lambda x: x[REPEATS] * x[ORDER],
    "gather on two axes": lambda x: x.reshape(3, 4)[[0, 2, 2], [1, 3, 0]],
    "take_along_axis": lambda x: pb.take_along_axis(x.reshape(3, 4), ORDER.reshape(3, 4) % 4, 1),
    "mask": lambda x: x[ORDER > 5],
    "scatter add": lambda x: x.at[REPEATS].add(x[ORDER] ** 2),
    "scatter set": lambda x: x.at[ORDER[:5]].set(x[:5] ** 2),
    "scatter set with repeats": lambda x: x.at[REPEATS].set(x[ORDER] ** 2),
    "scatter max": lambda x: x.at[np.array([1, 1, 4])].max(x[-3:]),
    "set a slice": lambda x: x.at[2:9:3].set(0.0).at[0].multiply(x[4]),
    "segment_sum": lambda x: pb.segment_sum(x * x, REPEATS % 4, 5),
    "where": lambda x: pb.where(x > 0, x, pb.roll(x, 1) ** 2),
    "where on a constant": lambda x: pb.where(ORDER > 5, x, pb.roll(x, 1)),
    "constant zeros": lambda x: (ORDER % 2) * x + pb.roll(x, 1) * (ORDER % 3),
    "kinks": lambda x: pb.maximum(x, pb.roll(x, 1)) + pb.clip(pb.roll(x, 2), 0, 1),
    "stop_gradient": lambda x: x * pb.stop_gradient(pb.sum(x)),
    "steps": lambda x: x * pb.floor(pb.roll(x, 1)),
    "sum on an axis": lambda x: pb.sum(x.reshape(2, 3, 2) ** 2, (0, 2)),
    "max on an axis": lambda x: pb.max(x.reshape(4, 3), 1),
    "prod on an axis": lambda x: pb.prod(x.reshape(4, 3), 0),
    "var on an axis": lambda x: pb.var(x.reshape(4, 3), 1),
    "logsumexp on an axis": lambda x: pb.logsumexp(x.reshape(4, 3), axis=0),
    "softmax": lambda x: pb.softmax(x.reshape(4, 3), axis=1),
    "sort on an axis": lambda x: pb.sort(x.reshape(4, 3), axis=1),
    "a constant on the left": lambda x: BAND @ x**2,
    "a constant on the right": lambda x: x**2 @ BAND,
    "constants on both sides": lambda x: BAND[:3, :3] @ x.reshape(3, 4) @ BAND[:4, :4],
    "a constant and a batch": lambda x: BAND[:2, :2] @ blocks(x) @ BAND[:2, :2].T,
    "a batch of constants": lambda x: BAND[:6, :4].reshape(2, 3, 4) @ x.reshape(4, 3),
    "products of blocks": lambda x: blocks(x) @ blocks(x[::-1]),
    "einsum": lambda x: pb.einsum("ij,kj->ki", x.reshape(3, 4), BAND[:4, :4]),
    "sparse product": lambda x: sp.asmatrix(BAND) @ x**2,
    "convolve": lambda x: pb.convolve(x, np.array([1.0, -2, 3]), "same"),
    "convolve with itself": lambda x: pb.convolve(x[:9], x[9:]),
    "correlate": lambda x: pb.correlate(x, np.array([1.0, -2, 3]), "valid"),
    "interp in the values": lambda x: pb.interp(np.array([0.5, 7.2]), np.arange(12.0), x),
    "interp in the points": lambda x: pb.interp(x, np.arange(-4.0, 5), np.arange(9.0) ** 3),
    "traced index": lambda x: x.reshape(4, 3)[:, pb.argmax(x[:3])],
    "cond": lambda x: pb.cond(x[0] > 0, lambda: x**2, lambda: pb.roll(x, 1)),
    "cond on members": pb.vmap(lambda x: pb.cond(x > 0, pb.sin, pb.exp, x)),
    "scan": lambda x: pb.scan(lambda c, y: (c * y, c + y), 1.0, x),
    "scan that forgets": lambda x: pb.scan(lambda c, y: (y, c * y), x[3], x, reverse=True),
    "scan that swaps": lambda x: pb.scan(lambda c, _: (c[::-1], c[0]), (x[0], x[5]), length=3),
    "scan that captures": lambda x: pb.scan(lambda c, i: (c, x[i] * x[0]), 0.0, ORDER)[1],
    "fori_loop": lambda x: pb.fori_loop(0, 3, lambda _, y: smoothed(y), x),
    "fori_loop by index": lambda x: pb.fori_loop(
        1, N, lambda i, y: y.at[i].set(x[i - 1] * x[i]), x
    ),
    "loop of no steps": lambda x: pb.fori_loop(0, 0, lambda _, y: smoothed(y), x),
    "jit": pb.jit(smoothed),
    "jit at an open size": pb.jit(lambda x: x[1:] * x[:-1], shapes=[(None,)]),
    "checkpoint": pb.checkpoint(smoothed),
    "custom_jvp": lambda x: outside_sine(smoothed(x)),
    "custom_vjp": lambda x: x * shifted_exp(x),
    "a rule unlike the body": straight_through,
    "roots of members": pb.vmap(lambda a: pb.root(lambda y, a: y**3 + y - a, 0.0, a)),
    "solves of blocks": lambda x: la.solve(blocks(x), np.ones(2)),
    "determinants of blocks": lambda x: la.det(blocks(x)),
    "sparse solves of members": lambda x: pb.vmap(lambda b: sp.solve(laplacian(3), b))(
        x.reshape(4, 3)
    ),
    "a shared solve": lambda x: la.solve(laplacian(3).toarray(), x.reshape(3, 4)),
    "a shared normal density": lambda x: la.mvn_logpdf(x.reshape(4, 3), 0, laplacian(3).toarray()),
    "while_loop on members": pb.vmap(
        lambda x: pb.while_loop(lambda y: y < 3, lambda y: y + 1 + 0.1 * y * y, x)
    ),
    "traced lengths of members": pb.vmap(
        lambda x: pb.fori_loop(0, 1 + (x > 0), lambda _, y: pb.sin(y), x)
    ),
    "cond on the step": lambda x: pb.scan(
        lambda c, i: (c, pb.cond(i == 0, lambda: pb.sum(x), lambda: x[i])), 0.0, ORDER
    )[1],
    "slices by the step": lambda x: pb.scan(lambda c, i: (c, pb.sum(x[:i])), 0.0, ORDER)[1],
    "arrowhead": lambda x: (x * x[0]).at[0].set(pb.sum(x**3)),
    "through float32": lambda x: smoothed(x) + 0 * x.astype(np.float32),
}
# These may have more entries than they need.
LOOSE = {
    "gradient": pb.gradient,
    "cumsum": lambda x: pb.cumsum(x * x),
    "cumsum on an axis": lambda x: pb.cumsum(x.reshape(3, 4)[::-1], axis=0),
    "cumprod": lambda x: pb.cumprod(x.reshape(3, 4), axis=1),
    "a guarded read": lambda x: pb.scan(
        lambda c, i: (c, pb.cond(i + 1 < N, lambda: x[i + 1] * x[i], lambda: x[i])), 0.0, ORDER
    )[1],
    "while_loop": lambda x: pb.while_loop(
        lambda c: c[0] < 1 + 2 * (x[0] > 0), lambda c: (c[0] + 1, smoothed(c[1])), (0, x)
    )[1],
    "traced length": lambda x: pb.fori_loop(0, pb.argmax(x[:4]), lambda _, y: smoothed(y), x),
    "while_loop that captures": lambda x: pb.while_loop(
        lambda c: c[0] < 2 + (x[0] > 0),
        lambda c: (c[0] + 1, c[2] * x[8:], pb.sin(c[1]) + x[c[0]]),
        (0, pb.zeros(4), x[4:8]),
    )[1:],
    "traced scatter": lambda x: x.at[pb.argmax(x)].set(x[0] * x[1]),
    "traced slice": lambda x: pb.roll(x, pb.argmax(x)) * x,
    "traced mask": lambda x: x * pb.sum(x[x > 0]),
    "sort": pb.sort,
    "median": lambda x: pb.median(x.reshape(4, 3), axis=1),
    "cholesky": lambda x: la.cholesky(positive_blocks(x)),
    "eigenvalues": lambda x: la.eigvalsh(positive_blocks(x)),
    "qr": lambda x: la.qr(blocks(x))[1],
    "expm": lambda x: la.expm(x.reshape(3, 2, 2)),
    "triangular solve": lambda x: la.solve_triangular(BAND, x[:, None] * x[:2], lower=False),
    "sparse solve": lambda x: sp.solve(sp.asmatrix(BAND) + sp.diags(x * x), x),
    "sparse logdet": lambda x: sp.cholesky(sp.diags(x * x) + laplacian(N)).logdet(),
    "root": lambda x: pb.root(lambda y, _: y**3 + BAND @ y - x, np.zeros(N)),
}


def flat(f):
    return lambda x: pb.concat([pb.ravel(y) for y in pb.tree.leaves(f(x))])


def entries_seen(ours, dense, count):
    """Compares the values at random points. The pattern is found once, where all is zero."""
    compiled, reference = pb.jit(ours), pb.jit(dense)
    pattern = compiled(np.zeros(N)).pattern
    seen = False
    for x in np.random.default_rng(1).standard_normal((count, N)):
        found, expected = compiled(x), np.asarray(reference(x))
        assert found.pattern == pattern
        assert_close(found.todense(), expected)
        seen = seen | (expected != 0)
    return found.nnz, np.count_nonzero(seen)


@pytest.mark.parametrize("name", TIGHT)
def test_a_tight_jacobian(name):
    stored, needed = entries_seen(sp.jacobian(TIGHT[name]), pb.jacrev(flat(TIGHT[name])), 40)
    assert stored == needed


@pytest.mark.parametrize("name", LOOSE)
def test_a_jacobian_that_covers(name):
    stored, needed = entries_seen(sp.jacobian(LOOSE[name]), pb.jacrev(flat(LOOSE[name])), 10)
    assert stored >= needed > 0


@pytest.mark.parametrize("name", TIGHT | LOOSE)
def test_a_hessian(name):
    f = lambda x: pb.sum(pb.sin(flat((TIGHT | LOOSE)[name])(x) + 1))
    x = np.random.default_rng(2).standard_normal(N)
    assert_close(sp.hessian(f)(x).todense(), pb.hessian(f)(x))


def test_zeros_at_the_point_are_entries():
    found = sp.jacobian(lambda x: x * pb.roll(x, 1))(np.zeros(N))
    assert_array_equal(found.values, np.zeros(2 * N))


def test_zeros_of_a_traced_argument_are_entries():
    f = pb.jit(sp.jacobian(lambda x, a: a @ x))
    assert f(np.ones(3), np.eye(3)).nnz == 9
    slope = pb.grad(lambda w: pb.sum(sp.jacobian(lambda x: w * x)(np.ones(3)).values))(np.zeros(3))
    assert_array_equal(slope, np.ones(3))


def test_another_argument_is_a_constant_unless_it_is_traced():
    f = sp.jacobian(lambda x, w: x + w * pb.roll(x, 1))
    assert f(np.ones(N), np.zeros(N)).nnz == N
    assert f(np.ones(N), np.ones(N)).nnz == pb.jit(f)(np.ones(N), np.zeros(N)).nnz == 2 * N


def test_an_infinite_slope_stays_in_its_entry():
    found = sp.jacobian(lambda x: pb.sqrt(x) + pb.roll(x, 1))(np.array([1.0, 0, 4, 1]))
    assert_array_equal(
        found.todense(), np.diag([0.5, np.inf, 0.25, 0.5]) + np.roll(np.eye(4), 1, 0)
    )


def test_a_rule_with_reverse_mode_alone():
    found = sp.jacobian(lambda x: reverse_only(x)[1:] * x[:-1])(np.array([1.0, 2, 3]))
    assert_close(found.todense(), [[4, 2, 0], [0, 6, 4]])


def test_trees_and_several_arguments():
    f = lambda p, k, y, *, power: {"b": p["v"] * y, "a": k * p["u"] ** power}
    p = {"v": np.array([2.0, 3]), "u": 5.0}
    flatten = lambda tree: pb.tree.ravel(tree)[0]
    start, rebuild = pb.tree.ravel((p, 7.0))
    dense = pb.jacfwd(lambda x: flatten(f(rebuild(x)[0], 2, rebuild(x)[1], power=3)))(start)
    found = sp.jacobian(f, (0, 2))(p, 2, 7.0, power=3)
    assert found.nnz == 5
    assert_close(found.todense(), dense)


def test_a_hessian_in_two_arguments():
    found = sp.hessian(lambda x, y: pb.sum(x * x) * y, (1, 0))(np.array([1.0, 2]), 3.0)
    assert found.nnz == 6
    assert_close(found.todense(), [[0, 2, 4], [2, 6, 0], [4, 0, 6]])


def test_float32():
    found = sp.jacobian(pb.square)(np.array([1, 2], np.float32))
    assert found.dtype == np.float32
    assert_array_equal(found.values, [2, 4])


def test_a_large_arrowhead():
    n = 20_000
    x = np.random.default_rng(3).standard_normal(n)
    found = sp.hessian(lambda x: x[0] * pb.sum(x[1:] ** 3))(x)
    assert found.nnz == 3 * (n - 1)
    assert_close(found.diagonal(), np.r_[0, 6 * x[0] * x[1:]])
    first, edge = np.eye(1, n)[0], np.r_[0, 3 * x[1:] ** 2]
    assert_close(found @ first, edge)
    assert_close(first @ found, edge)


@pytest.mark.parametrize(
    ("f", "each"),
    [
        (lambda x: pb.convolve(x, np.array([0.0, 2, 0]), "same"), 1),
        (TIGHT["while_loop on members"], 1),
        (lambda x: la.solve_triangular(BAND[:4, :4], x.reshape(4, -1), lower=False), 4),
        (lambda x: sp.solve(laplacian(4), x.reshape(4, -1)), 4),
        (pb.grad(lambda x: pb.sum(la.mvn_logpdf(x.reshape(-1, 4), 0, laplacian(4).toarray()))), 4),
    ],
)
def test_many_parts_that_never_meet(f, each):
    assert sp.jacobian(f)(np.ones(20_000)).nnz == each * 20_000


def test_the_hessian_of_a_large_grid_is_its_laplacian():
    energy = lambda u: sum(pb.sum(pb.diff(pb.pad(u, 1), axis=k) ** 2) for k in (0, 1)) / 2
    found, expected = sp.hessian(energy)(np.zeros((90, 100))), laplacian(100, 90)
    assert found.nnz == expected.count_nonzero()
    assert abs(found.to_scipy() - expected).max() == 0


@pytest.mark.parametrize("seed", range(30))
def test_a_random_composition(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice([name for name in TIGHT if name not in ("constant", "no results")], 3)

    def f(x):
        for name in names:
            y = flat(TIGHT[name])(x)
            x = pb.sin(y[np.random.default_rng(seed).integers(0, len(y), N)] + ORDER)
        return x

    x = rng.standard_normal(N)
    assert_close(sp.jacobian(f)(x).todense(), pb.jacrev(f)(x))
