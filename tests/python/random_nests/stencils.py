"""What the programs call, apart from pullback. Each keeps the shape of `x`."""

import pullback as pb


def shifted(x, axis):
    before = (slice(None),) * axis
    first, rest, most = (x[(*before, s)] for s in (slice(1), slice(1, None), slice(-1)))
    return pb.concatenate([rest - most / 2, first], axis=axis)


def smoothed(x, axis, mode):
    before = (slice(None),) * axis
    wide = pb.pad(x, [(1, 1) if i == axis else (0, 0) for i in range(x.ndim)], mode=mode)
    return (wide[(*before, slice(2, None))] + wide[(*before, slice(-2))] + x * x) / 3


def swept(x, axis, fold, step):
    before = (slice(None),) * axis
    most = x[(*before, slice(0, -1, step))]
    return getattr(x.at[(*before, slice(1, None, step))], fold)(pb.sin(most) / 2)


def relaxed(x):
    inner, early, late = ((s,) * x.ndim for s in (slice(1, -1), slice(-2), slice(2, None)))
    return x.at[inner].set((x[early] + x[late] * x[inner]) / 2)


def poked(x, axis, fold, i):
    place = (*(slice(None),) * axis, i)
    y = getattr(x.at[place], fold)(pb.sin(x[place]))
    return y / 2 + pb.mean(y[place] ** 2) - pb.mean(pb.cos(x[place]))
