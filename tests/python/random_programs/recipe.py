"""How to call one operation: a line of Python, and the shapes that it takes and gives.

    Recipe("xp.max({0}, {p})", "A p B -> A B")

| in a signature | stands for |
|---|---|
| `A`, `B` | any number of axes |
| `i`, `j`, `l` | one axis of any size |
| `p`, `q` | one axis that is not empty |
| `3`, `i+j` | an axis of that size |
| `.` | no axes |
| `~` | an operand that may be anything that broadcasts to the shape |
| `int`, `bool` | the dtype, which is otherwise float64 |

| in the text | becomes |
|---|---|
| `{0}`, `$0` | the first operand, and the first body |
| `{p}` | the number of that axis in the first operand, from either end |
| `{A}` | `:, ` for each of those axes |
| `{a|b}` | one of the choices |
"""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from random_programs.sizes import substitute

NOT_EMPTY = ("p", "q")


class Pattern(NamedTuple):
    kind: str
    broadcasts: bool
    axes: tuple

    def shape(self, letters):
        parts = (letters[a] if a.isupper() else (substitute(a, letters),) for a in self.axes)
        return tuple(size for part in parts for size in part)


def parse(signature):
    """The patterns of the operands, and those of the results."""

    def pattern(text):
        words = text.replace("~", " ").split()
        kind = words.pop(0) if words[0] in ("int", "bool") else "float"
        return Pattern(kind, "~" in text, tuple(word for word in words if word != "."))

    return [[pattern(text) for text in side.split(", ")] for side in signature.split(" -> ")]


def matches(axes, shape, letters):
    """Each way of extending `letters` so that `axes` spell `shape`."""
    if not axes:
        if not shape:
            yield letters
        return
    first = axes[0]
    if first.isupper():
        for count in range(len(shape) + 1):
            if letters.get(first, shape[:count]) == shape[:count]:
                yield from matches(axes[1:], shape[count:], {**letters, first: shape[:count]})
    elif shape and first.isdigit():
        if int(first) == shape[0]:
            yield from matches(axes[1:], shape[1:], letters)
    elif shape and first.isalpha() and letters.get(first, shape[0]) == shape[0]:
        yield from matches(axes[1:], shape[1:], {**letters, first: shape[0]})


@dataclass(frozen=True)
class Body:
    """A function that a recipe takes, which is a random block too."""

    signature: str
    closed: bool = False  # It captures nothing, as a custom rule requires.
    smooth: bool = False  # It has no kink or jump, so SciPy can solve with it to full accuracy.
    batched: bool = False  # It runs under `vmap`.


@dataclass(frozen=True)
class Recipe:
    text: str
    signature: str
    bodies: tuple = ()
    smooth: bool = True
    ragged: bool = False  # A size inside it depends on the data, which `vmap` may refuse.
    approximate: bool = False  # Its result is only as good as a solver's tolerance.

    def with_kinks(self):
        return replace(self, smooth=False)

    def spell(self, letters, rng):
        """The text with its choices made and its axes numbered."""
        first = parse(self.signature)[0][0]

        def fill(match):
            field = match[1]
            if "|" in field:
                return rng.choice(field.split("|"))
            if field.isdigit():
                return match[0]
            if field.isupper():
                return ":, " * len(letters[field])
            before = first._replace(axes=first.axes[: first.axes.index(field)])
            return str(len(before.shape(letters)) - rng.choice([0, len(first.shape(letters))]))

        return re.sub(r"\{([^{}]*)\}", fill, self.text)


def each(names, text, signature, **options):
    """A recipe for each of the names, which takes the place of NAME in the text."""
    return [Recipe(text.replace("NAME", name), signature, **options) for name in names.split()]
