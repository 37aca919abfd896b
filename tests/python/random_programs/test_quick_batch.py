"""A few programs that use every recipe. The seeds are fixed, so each run checks the same ones."""

import contextlib
import functools
import itertools
import re

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import pullback as pb
from pullback import _core
from random_programs.batch import Batch
from random_programs.generator import generate
from random_programs.modes import floats, given, reverse
from random_programs.recipes import RECIPES
from random_programs.reference import InconclusiveError
from random_programs.trial import Trial


def is_read(statement, source):
    """Whether more than the shape or dtype of a result is used, after the line that makes it."""
    uses = lambda value: re.findall(rf"\b{value.name}\b(?!\.shape|\.dtype)", source)
    return any(len(uses(value)) > 1 for value in statement.results)


def recipes_at_work(program):
    """Those outside a body, where `operations_of` sees them, if every float is differentiated."""
    subject = program.subject()
    x = subject.draw(subject.sizes[0])
    all_move = all(len(given(subject.direction(label, x))) == len(floats(x)) for label in "vw")
    source, statements = program.source(), program.block.statements if all_move else ()
    return {statement.recipe for statement in statements if is_read(statement, source)}


@functools.cache
def covering_seeds():
    """Each next program is the one with the most recipes that no earlier one has."""
    unused = {seed: recipes_at_work(generate(seed)) for seed in range(8 * len(RECIPES))}
    seeds = []
    while any(unused.values()):
        best = max(unused, key=lambda seed: len(unused[seed]))
        seeds.append(best)
        unused = {seed: recipes - unused[best] for seed, recipes in unused.items()}
    return seeds


def operations_in_gradient(seed):
    """Found by tracing, with nothing run. A program with no usable point has none."""
    trial = Trial(generate(seed).subject(), pb)
    with contextlib.suppress(InconclusiveError), np.errstate(all="ignore"):
        gradient = pb.jit(lambda point: reverse(trial.f, point))
        return set(_core.operations_of(gradient._traced((trial.point(),), {})[0]))
    return set()


def further_seeds(reached):
    """For the operations that are still not in `reached`, as when a result was read in vain."""
    for seed in range(8 * len(RECIPES)):
        if not (missing := set(_core.registered_operations()) - reached):
            return
        if missing & operations_in_gradient(seed):
            yield seed


@pytest.fixture(scope="module")
def outcome():
    batch, operations = Batch(), set()
    with threadpool_limits(1):
        for seed in itertools.chain(covering_seeds(), further_seeds(operations)):
            batch.run(seed, operations=operations)
            if len(batch.failures) == 3:
                break
    return batch, operations


def test_no_program_fails(outcome):
    batch, _ = outcome
    assert not batch.failures, "\n".join(batch.failures)


def test_few_checks_decide_nothing(outcome):
    batch, _ = outcome
    assert batch.undecided_programs <= 0.05 * batch.programs, batch.summary()


def test_the_programs_reach_every_operation(outcome):
    _, operations = outcome
    assert sorted(set(_core.registered_operations()) - operations) == []


def test_the_programs_use_every_recipe():
    used = set().union(*(recipes_at_work(generate(seed)) for seed in covering_seeds()))
    assert [recipe.text for recipe in RECIPES if recipe not in used] == []
