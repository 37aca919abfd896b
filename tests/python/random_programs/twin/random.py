"""Draws from the Threefry in Python's integers, which the published vectors check."""

import functools

import numpy as np

import threefry_reference as reference

# Finite differences ask for the same draws many times.
_uniform = functools.lru_cache(reference.uniform)
_normal = functools.lru_cache(reference.normal)
_below = functools.lru_cache(reference.below)
gamma = functools.lru_cache(reference.gamma)
poisson = functools.lru_cache(reference.poisson)
binomial = functools.lru_cache(reference.binomial)


def key(seed):
    return int(seed)


def normal(key, shape):
    return _normal(key, shape)


def uniform(key, shape, minval=0.0):
    return minval + (1 - minval) * _uniform(key, shape)


def randint(key, shape, low, high):
    draws = _below(key, (high - low,) * int(np.prod(shape)))
    return low + np.array(draws, np.int64).reshape(shape)


def permutation(key, x, axis):
    return np.take(x, reference.permutation(key, np.arange(x.shape[axis])), axis)


def exponential(key, shape):
    return -np.log(reference.fractions(key, shape))


def choice(key, x, count, replace, axis):
    assert not replace
    return np.take(x, reference.distinct(key, x.shape[axis], count), axis)
