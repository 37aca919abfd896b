"""A size is a number, or an expression in the open sizes n, m and k."""

import functools
import re

OPEN = ("n", "m", "k")


@functools.cache
def evaluate(size, sizes):
    """`sizes` gives the values of n, m and k."""
    return size if isinstance(size, int) else eval(size, dict(zip(OPEN, sizes, strict=True)))


def concrete(shape, sizes):
    return tuple(evaluate(size, sizes) for size in shape)


def substitute(expression, letters):
    """`expression` with a size for each of its letters. It is a number if they all are."""

    def size_of(match):
        size = letters[match[0]]
        return str(size) if isinstance(size, int) or size in OPEN else f"({size})"

    if expression in letters:
        return letters[expression]
    text = re.sub(r"\b[a-z]\b", size_of, expression)
    return text if re.search(r"\b[a-z]\b", text) else eval(text)
