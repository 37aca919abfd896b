"""Slices against the dense arrays that they stand for, as cotangents and as inputs."""

import numpy as np

import pullback as pb
from random_programs import modes, reference
from random_programs.trial import MismatchError


def _any_rows(rng, x):
    """An index that picks rows along one axis with repeats, or all of an array with no rows."""
    axes = [axis for axis, size in enumerate(x.shape) if size > 0]
    if not axes:
        return ...
    axis = rng.choice(axes)
    rows = rng.integers(-x.shape[axis], x.shape[axis], rng.choice([0, 1, 1, 2, 2, 3, 4]))
    return (slice(None),) * axis + (rows,)


def _scattered(values, key, like):
    dense = np.zeros(like.shape, like.dtype)
    np.add.at(dense, key, values)
    return dense


def _from_storage(x):
    """The dense array, rebuilt by NumPy from what `slices` reports."""
    if (stored := pb.sparse.slices(x)) is None:
        return x
    indices = np.asarray(stored.indices)
    if np.any(np.diff(indices) <= 0) or np.any(indices < 0):
        raise MismatchError(f"the indices {indices} are not sorted and unique")
    return _scattered(np.asarray(stored.values), (slice(None),) * stored.axis + (indices,), x)


def sparse_cotangents(trial):
    """The gradient through a gather from each result, against that of a dense cotangent."""
    rng, point = trial.subject.rng("sparse cotangents"), trial.point()
    mode = modes.reverse if rng.random() < 0.75 else trial.hessian_product
    compiles = rng.random() < 0.2
    keys = [_any_rows(rng, u) for u in point.u]
    rows = [rng.uniform(-1, 1, u[key].shape) for u, key in zip(point.u, keys, strict=True)]

    def gathered(*x):
        return [y[key] for y, key in zip(modes.floats(trial.f(*x)), keys, strict=True)]

    g = lambda p: mode(gathered, p)
    with trial.at(point.x):
        actual = trial.run(trial.xp.jit(g) if compiles else g, point._replace(u=rows))
        expected = mode(trial.f, point._replace(u=list(map(_scattered, rows, keys, point.u))))
        what = f"{mode.__name__}, through {keys}, jit={compiles}"
        trial.same(list(map(_from_storage, actual)), expected, what)


def sparse_inputs(trial):
    """The program's value on gradients that are stored as slices, against the twin's."""
    rng, point = trial.subject.rng("sparse inputs"), trial.point()
    compiles = rng.random() < 0.15
    stored, dense = [], []
    for x in point.x:
        key = _any_rows(rng, x) if modes.is_float(x) and rng.random() < 0.7 else ...
        stored.append(x if key is ... else pb.vjp(lambda t, key=key: t[key], x)[1](x[key])[0])
        dense.append(_scattered(x[key], key, x))
    expected = reference.values(trial.subject, dense)
    g = lambda p: trial.f(*p.x)
    with trial.at(dense):
        actual = trial.run(trial.xp.jit(g) if compiles else g, point._replace(x=stored))
        trial.same(list(map(_from_storage, actual)), expected, f"jit={compiles}")
