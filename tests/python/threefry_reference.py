"""Threefry and the draws that are made from it, in Python's integers."""

import itertools

import numpy as np
from scipy import special, stats

WORD = 2**32


def signed(x):
    return (x + 2**63) % 2**64 - 2**63


def threefry(key, counter):
    """As unsigned 64 bits, round by round as in the paper."""
    keys = list(divmod(int(key) % 2**64, WORD))
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    a, b = divmod(int(counter) % 2**64, WORD)
    for i, count in enumerate([13, 15, 26, 6, 17, 29, 16, 24] * 3):
        if i % 4 == 0:
            a, b = (a + keys[i // 4 % 3]) % WORD, (b + keys[(i // 4 + 1) % 3] + i // 4) % WORD
        if i == 20:
            return a * WORD + b
        a = (a + b) % WORD
        b = ((b << count | b >> 32 - count) ^ a) % WORD
    raise AssertionError


def each_word(f, key, shape, dtype=np.float64):
    words = [f(threefry(key, i)) for i in range(int(np.prod(shape)))]
    return np.array(words, dtype).reshape(shape)


def uniform(key, shape):
    return each_word(lambda word: (word >> 11) / 2**53, key, shape)


def normal(key, shape):
    return special.ndtri(each_word(lambda word: ((word >> 12) + 0.5) / 2**52, key, shape))


def below(key, spans):
    high, low = threefry(key, -1), threefry(key, -2)
    return [(threefry(high, i) * 2**64 + threefry(low, i)) * n >> 128 for i, n in enumerate(spans)]


def randint(key, low, high):
    spans = [int(b) - int(a) for a, b in zip(low, high, strict=True)]
    return np.array([int(a) + k for a, k in zip(low, below(key, spans), strict=True)], np.int64)


def permutation(key, x):
    order = list(range(len(x)))
    for i, j in enumerate(below(key, range(1, len(x) + 1))):
        order[i], order[j] = order[j], order[i]
    return x[order]


def fraction(word):
    return ((word >> 12) + 0.5) / 2**52


def fractions(key, shape):
    return each_word(fraction, key, shape)


def each_element(draw, key, shape, *parameters, dtype=np.float64):
    """`draw(first fraction, the pairs that it keys, *parameters)` for each element."""

    def pairs(first):
        word = lambda x: np.float64(x).view(np.int64)
        for k in itertools.count(0, 2):
            yield [fraction(threefry(word(first), word(k + i))) for i in (0, 1)]

    columns = [np.broadcast_to(x, shape).ravel() for x in (fractions(key, shape), *parameters)]
    draws = [draw(first, pairs(first), *rest) for first, *rest in zip(*columns, strict=True)]
    return np.array(draws, dtype).reshape(shape)


def gamma(key, a, shape):
    def draw(_, pairs, a):
        d = a + (a < 1) - 1 / 3
        for u, v in pairs:
            z = special.ndtri(u)
            cube = (1 + z / np.sqrt(9 * d)) ** 3
            chance = np.exp(z * z / 2 + d * (1 - cube + np.log(cube))) if cube > 0 else 0
            if v < chance:
                return d * cube * (v / chance) ** ((a < 1) / a)
        raise AssertionError

    return each_element(draw, key, shape, a)


def poisson_hat(mean):
    """The mass, and the centre, the two widths and the height of the hat over it."""
    b = 0.931 + 2.53 * np.sqrt(mean)
    mass = lambda k: stats.poisson.pmf(k, mean)
    return mass, mean + 0.43, 0.02483 * b - 0.059, b, 1.01 * (1.1239 + 1.1328 / (b - 3.4))


def binomial_hat(n, p):
    deviation = np.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    mass = lambda k: stats.binom.pmf(k, n, p)
    height = 1.01 * (2.83 + 5.1 / b) * deviation * mass(np.floor((n + 1) * p))
    return mass, n * p + 0.5, 0.0248 * b + 0.01 * p - 0.0873, b, height


def under_hat(pairs, mass, centre, a, b, height):
    for u, v in pairs:
        edge = min(u, 1 - u)
        k = np.floor((2 * a / edge + b) * (u - 0.5) + centre)
        if v * height / (a / edge**2 + b) < mass(k):
            return k
    raise AssertionError


def poisson(key, mean, shape):
    def draw(first, pairs, mean):
        return (
            under_hat(pairs, *poisson_hat(mean)) if mean >= 10 else stats.poisson.ppf(first, mean)
        )

    return each_element(draw, key, shape, mean, dtype=np.int64)


def binomial(key, n, p, shape):
    def draw(first, pairs, n, p):
        if p > 0.5:
            return n - draw(first, pairs, n, 1 - p)
        return (
            under_hat(pairs, *binomial_hat(n, p)) if n * p >= 10 else stats.binom.ppf(first, n, p)
        )

    return each_element(draw, key, shape, n, p, dtype=np.int64)


def distinct(key, n, count):
    order = list(range(n))
    for i, step in enumerate(below(key, range(n, n - count, -1))):
        order[i], order[i + step] = order[i + step], order[i]
    return np.array(order[:count], np.int64)
