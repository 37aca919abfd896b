"""Threefry and the draws that are made from it, in Python's integers."""

import numpy as np
from scipy import special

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
