"""Machine code against plain evaluation, and float32 against float64."""

import numpy as np

import pullback as pb
from pullback import _core
from random_programs import modes
from random_programs.reference import flat, scale
from random_programs.trial import MismatchError

NARROW_TOLERANCE, NARROW_JITTER = 2e-3, 1e-6


def _with_open_sizes(trial, mode):
    shapes, point = trial.subject.open_shapes(), trial.point()
    v, w = (
        [None if d is None else shape for shape, d in zip(shapes, direction, strict=True)]
        for direction in (point.v, point.w)
    )
    specs = modes.Point(shapes, v, w, [(None,) * u.ndim for u in point.u])
    return trial.xp.jit(lambda p: mode(trial.f, p), shapes=[specs]), (0, 1)


def _with_fixed_sizes(trial, mode):
    return trial.xp.jit(lambda p: mode(trial.f, p)), (0,)


def _inside_the_derivative(trial, mode):
    inner = trial.xp.jit(trial.f, shapes=trial.subject.open_shapes())
    return (lambda p: mode(inner, p)), (0, 1)


def _unrolled(trial, mode):
    """As a right-hand side would run: one kernel on scalars, if the program allows that."""

    def run(point):
        def on_leaves(leaves):
            leaves = iter(leaves)
            return mode(trial.f, pb.tree.map(lambda _: next(leaves), point))

        results = _core.run_unrolled(on_leaves, pb.tree.leaves(point))
        return _with_fixed_sizes(trial, mode)[0](point) if results is None else results

    return run, (0,)


def compiled(trial):
    rng = trial.subject.rng("compiled")
    styles = [_with_open_sizes, _with_fixed_sizes, _inside_the_derivative, _unrolled]
    mode, style = trial.any_mode(rng), rng.choice(styles, p=[0.55, 0.15, 0.15, 0.15])
    g, choices = style(trial, mode)
    for choice in choices:
        point = trial.point(choice)
        with trial.at(point.x):
            actual = g(point) if style is _unrolled else trial.run(g, point)
            what = f"{mode.__name__}{style.__name__}, at sizes {trial.subject.sizes[choice]}"
            trial.same(actual, trial.eager(mode, choice), what)


def mixed_precision(trial):
    """Most inputs are narrowed. Programs with a solve ask for more than float32 can give."""
    if trial.subject.approximate:
        return
    rng, point = trial.subject.rng("mixed precision"), trial.point()
    mode = rng.choice([modes.forward, modes.reverse])
    x = [a.astype(np.float32) if modes.is_float(a) and rng.random() < 0.8 else a for a in point.x]
    with trial.at(point.x, jitter=NARROW_JITTER):
        ys = modes.floats(trial.f(*x))
        v = [None if d is None else d.astype(a.dtype) for a, d in zip(x, point.v, strict=True)]
        u = [bar.astype(y.dtype) for y, bar in zip(ys, point.u, strict=True)]
        actual = mode(trial.f, modes.Point(x, v, v, u))
        like = ys if mode is modes.forward else modes.given(v)
        if [d.dtype for d in actual] != [a.dtype for a in like]:
            raise MismatchError(f"{mode.__name__}: a derivative has not the dtype of its value")
        expected = flat([*modes.floats(trial.eager(modes.value)), *trial.eager(mode)])
        what = f"{mode.__name__}, with inputs of {[str(a.dtype) for a in x]}"
        trial.close(flat([*ys, *actual]), expected, NARROW_TOLERANCE * scale(expected), what)
