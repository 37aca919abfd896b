"""`vmap` against a loop, outside a derivative or inside it."""

import numpy as np

import pullback as pb
from random_programs import modes
from random_programs.reference import InconclusiveError


def _any_axes(rng, arrays):
    """Some arrays are shared, and the others have the members along any axis."""
    return [
        None if x is None or rng.random() < 0.35 else int(rng.integers(x.ndim + 1)) for x in arrays
    ]


def _joined(members, axes):
    columns = zip(zip(*members, strict=True), axes, strict=True)
    return [xs[0] if axis is None or xs[0] is None else np.stack(xs, axis) for xs, axis in columns]


def _member(arrays, axes, i):
    pairs = zip(arrays, axes, strict=True)
    return [x if axis is None else x[(slice(None),) * axis + (i, ...)] for x, axis in pairs]


def _stacked(rows):
    return [pb.stack(column) for column in zip(*rows, strict=True)]


def _outside(trial, mode, points, axes):
    point = modes.Point(*map(_joined, zip(*points, strict=True), axes))
    members = (modes.Point(*map(_member, point, axes, [i] * 4)) for i in range(len(points)))
    g = trial.xp.vmap(lambda p: mode(trial.f, p), in_axes=(axes,))
    return g, point, lambda: _stacked([mode(trial.f, member) for member in members])


def _inside(trial, mode, points, axes):
    layout = modes.Point(axes.x, axes.x, axes.x, [0] * len(axes.u))
    point = modes.Point(*map(_joined, zip(*points, strict=True), layout))
    mapped = trial.xp.vmap(trial.f, in_axes=tuple(axes.x))
    looped = lambda *x: _stacked([trial.f(*_member(x, axes.x, i)) for i in range(len(points))])
    return (lambda p: mode(mapped, p)), point, lambda: mode(looped, point)


def _layouts(rng, point):
    """Any axes, and then each input alone, for a program in which some input decides a size."""
    axes = modes.Point(*(_any_axes(rng, arrays) for arrays in point))
    if any(axis is not None for axis in axes.x):
        yield axes
    for mapped in rng.permutation(len(point.x)):
        yield axes._replace(x=[0 if i == mapped else None for i in range(len(point.x))])


def batched(trial):
    rng = trial.subject.rng("batched")
    mode, place = trial.any_mode(rng), rng.choice([_outside, _inside])
    points = [trial.point(0, member) for member in range(rng.choice([1, 2, 2, 3, 3, 5]))]
    compiles = rng.random() < 0.15
    for axes in _layouts(rng, points[0]):
        g, point, looped = place(trial, mode, points, axes)
        with trial.at(*(_member(point.x, axes.x, i) for i in range(len(points)))):
            try:
                actual = trial.run(trial.xp.jit(g) if compiles else g, point)
            except pb.ShapeError as error:
                if trial.subject.ragged and "between the members" in str(error):
                    continue
                raise
            what = f"{mode.__name__}, vmap {place.__name__[1:]} on axes {axes.x}, jit={compiles}"
            return trial.same(actual, looped(), what)
    raise InconclusiveError("every input decides a size, which vmap refuses")
