"""Builds a program from a seed. It computes no floats, so every machine builds the same one."""

import itertools
import math
import random
import re
from typing import NamedTuple

from random_programs.program import Block, Program, Statement, Value
from random_programs.recipe import NOT_EMPTY, Body, Recipe, matches, parse
from random_programs.recipes import FAMILIES, RECIPES
from random_programs.sizes import OPEN, concrete, evaluate

# The first sizes are small, since finite differences must miss the kink of every element. The
# second lie on both sides of the lane counts, and of the largest matrix that runs on lanes.
SIZES = ((0, 1, 2, 2, 3, 3, 3, 4, 4, 5), (0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33))
MOST_ELEMENTS = (150, 5000)
MOST_STATES = (6, 10)  # Of a differential equation, whose machine code grows with them.
LONGEST_AXIS = 70
MOST_AXES = 4
DEEPEST_BODY = 2

_ALIKE = Recipe("0.5 * {0} + xp.tanh({1})", "A, ~A -> A")
_UNLIKE = Recipe("{0} * (0.5 + 0.5 / (1 + xp.sum({1}) ** 2))", "A, B -> A")
_CAST = Recipe("{0}.astype({1}.dtype)", "A, A -> A")  # For inputs of mixed precision.


class Scope(NamedTuple):
    """What a block may use. Its values are in the order of their making."""

    values: list
    rules: Body
    depth: int


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.sizes = tuple(tuple(self.rng.choice(row) for _ in OPEN) for row in SIZES)
        self.numbers = itertools.count()

    def value(self, prefix, kind, shape):
        return Value(f"{prefix}{next(self.numbers)}", kind, shape)

    def recent(self, options):
        """One of the options, and most often the last, so that statements form chains."""
        return options[-1] if self.rng.random() < 0.6 else self.rng.choice(options)

    def any_size(self):
        return self.rng.choice([*OPEN, *OPEN, 1, 2, 2, 3, 3, 4])

    def letters_for(self, patterns, scope):
        """Sizes for the letters, which make one operand fit a value in scope if any can."""
        pattern = patterns[0] if self.rng.random() < 0.7 else self.rng.choice(patterns)
        fitting = [
            (value, found)
            for value in scope.values
            if value.kind == pattern.kind and (found := [*matches(pattern.axes, value.shape, {})])
        ]
        if not fitting or self.rng.random() < 0.05:
            return {}, {}
        value, found = self.recent(fitting)
        return dict(self.rng.choice(found)), {patterns.index(pattern): value}

    def complete(self, letters, patterns):
        for axis in re.findall(r"\b[A-Za-z]\b", " ".join(a for p in patterns for a in p.axes)):
            if axis.isupper() and axis not in letters:
                letters[axis] = tuple(self.any_size() for _ in range(self.rng.choice([0, 1, 1, 2])))
            elif axis not in letters:
                letters[axis] = self.any_size()

    def allows(self, letters, patterns, limits):
        shapes = [pattern.shape(letters) for pattern in patterns]
        return all(
            all(evaluate(letters.get(letter, 1), sizes) > 0 for letter in NOT_EMPTY)
            and all(
                len(shape) <= MOST_AXES
                and math.prod(max(size, 1) for size in concrete(shape, sizes)) <= most
                and max(concrete(shape, sizes), default=0) <= LONGEST_AXIS
                for shape in shapes
            )
            for sizes, most in zip(self.sizes, limits, strict=True)
        )

    def operand(self, pattern, letters, scope):
        """A value in scope, a new input, or None where a closed body has neither."""
        shape = pattern.shape(letters)
        fits = _broadcasts if pattern.broadcasts else tuple.__eq__
        known = [v for v in scope.values if v.kind == pattern.kind and fits(v.shape, shape)]
        if known and (scope.rules.closed or self.rng.random() < 0.65):
            return self.rng.choice(known)
        if scope.rules.closed:
            return None
        if pattern.broadcasts:
            kept = shape[self.rng.choice([0, self.rng.randint(0, len(shape))]) :]
            shape = tuple(1 if self.rng.random() < 0.2 else size for size in kept)
        scope.values.insert(0, self.value("x", pattern.kind, shape))
        return scope.values[0]

    def statement(self, recipe, scope):
        """None if the sizes that were drawn do not suit the recipe."""
        takes, gives = parse(recipe.signature)
        inner = [p for body in recipe.bodies for side in parse(body.signature) for p in side]
        letters, chosen = self.letters_for(takes, scope)
        self.complete(letters, takes + gives + inner)
        if not self.allows(letters, takes + gives + inner, MOST_ELEMENTS):
            return None
        if recipe.approximate and not self.allows(letters, inner, MOST_STATES):
            return None
        operands = [chosen.get(i) or self.operand(p, letters, scope) for i, p in enumerate(takes)]
        if None in operands:
            return None
        bodies = tuple(self.body(body, letters, scope) for body in recipe.bodies)
        results = tuple(self.value("v", p.kind, p.shape(letters)) for p in gives)
        scope.values.extend(results)
        return Statement(recipe, recipe.spell(letters, self.rng), results, (*operands,), bodies)

    def any_statement(self, scope):
        while True:
            (family,) = self.rng.choices(list(FAMILIES), FAMILIES.values())
            recipe = self.rng.choice(family.RECIPES)
            if _permits(scope, recipe) and (statement := self.statement(recipe, scope)):
                return statement

    def body(self, body, letters, outer):
        """The results are like the first float parameters, and take in what nothing has read."""
        takes, gives = parse(body.signature)
        parameters = tuple(self.value("a", p.kind, p.shape(letters)) for p in takes)
        flags = ("closed", "smooth", "batched")
        rules = Body("", *(getattr(body, flag) or getattr(outer.rules, flag) for flag in flags))
        captured = [] if body.closed else outer.values
        scope = Scope([*captured, *reversed(parameters)], rules, outer.depth + 1)
        statements = [self.any_statement(scope) for _ in range(self.rng.randint(1, 2))]
        loose, results = _unread(statements), []
        for like in [p for p in parameters if p.kind == "float"][: len(gives)]:
            result, shape = like, like.shape
            for value in loose:
                if value.kind == "float" and value.shape == shape and self.rng.random() < 0.3:
                    result = value
                    continue
                alike = value.kind == "float" and _broadcasts(value.shape, shape)
                recipe, merged = _ALIKE if alike else _UNLIKE, self.value("v", "float", shape)
                statements.append(Statement(recipe, recipe.text, (merged,), (result, value)))
                result = merged
            loose = loose[-1:]
            results.append(self.value("v", "float", shape))
            statements.append(Statement(_CAST, _CAST.text, (results[-1],), (result, like)))
        return Block(parameters, tuple(statements), tuple(results))

    def block(self, featured):
        """A few statements around one of `featured`, or None if its sizes cannot be met."""
        scope = Scope([], Body(""), 0)
        statements = [self.any_statement(scope) for _ in range(self.rng.randint(0, 2))]
        attempts = (self.statement(featured, scope) for _ in range(20))
        if (statement := next(filter(None, attempts), None)) is None:
            return None
        statements.append(statement)
        statements += [self.any_statement(scope) for _ in range(self.rng.randint(1, 3))]
        return Block((), tuple(statements), tuple(_unread(statements)))


def _broadcasts(shape, target):
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, other) for size, other in pairs)


def _permits(scope, recipe):
    return not (
        (scope.rules.smooth and (not recipe.smooth or recipe.approximate))
        or (scope.rules.batched and recipe.ragged)
        or (scope.depth >= DEEPEST_BODY and recipe.bodies)
    )


def _unread(statements):
    read = {value for statement in statements for value in statement.reads()}
    return [value for statement in statements for value in statement.results if value not in read]


def generate(seed):
    """Any len(RECIPES) seeds in a row use every recipe outside a body."""
    generator = Generator(seed)
    while (block := generator.block(RECIPES[seed % len(RECIPES)])) is None:
        generator = Generator(generator.rng.random())
    return Program(block, generator.sizes, seed)
