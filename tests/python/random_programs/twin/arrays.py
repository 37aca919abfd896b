"""The array functions that NumPy lacks, or names otherwise."""

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

erf, erfc, logit = special.erf, special.erfc, special.logit
ndtr, ndtri, log_ndtr = special.ndtr, special.ndtri, special.log_ndtr
lgamma, digamma, polygamma = special.gammaln, special.digamma, special.polygamma
sigmoid, log_sigmoid = special.expit, special.log_expit
xlogy, xlog1py = special.xlogy, special.xlog1py
stop_gradient = np.asarray


def softplus(x):
    return np.logaddexp(0, x)


def logsumexp(x, axis, keepdims=False):
    return np.logaddexp.reduce(x, axis, keepdims=keepdims)


def log_softmax(x, axis):
    return x - logsumexp(x, axis, keepdims=True)


def softmax(x, axis):
    return np.exp(log_softmax(x, axis))


def cubic_spline(t, knots, values):
    if values.size == 0:
        return np.zeros(t.shape + values.shape[1:])
    return CubicSpline(knots, values)(t)


def segment_sum(data, ids, count):
    return Updates(np.zeros((count, *data.shape[1:])))[ids].add(data)


class Updates:
    """`x.at`."""

    def __init__(self, x, key=None):
        self._x, self._key = x, key

    def __getitem__(self, key):
        return Updates(self._x, key)

    def set(self, values):
        y = np.array(self._x)
        y[self._key] = values
        return y

    def __getattr__(self, name):
        ufunc = getattr(np, {"min": "minimum", "max": "maximum"}.get(name, name))

        def update(values):
            y = np.array(self._x)
            ufunc.at(y, self._key, np.broadcast_to(values, y[self._key].shape))
            return y

        return update
