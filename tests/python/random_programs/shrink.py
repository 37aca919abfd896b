"""Cuts a failing program down, for as long as the same check fails in the same way."""

from dataclasses import replace

import pullback as pb
from random_programs import reference
from random_programs.checks import CheckError, check
from random_programs.program import Block


def _renamed(block, old, new):
    swap = lambda values: tuple(new if value == old else value for value in values)
    statements = tuple(
        replace(s, operands=swap(s.operands), bodies=tuple(_renamed(b, old, new) for b in s.bodies))
        for s in block.statements
    )
    return Block(block.parameters, statements, swap(block.results))


def _with(block, i, *statements):
    return replace(block, statements=block.statements[:i] + statements + block.statements[i + 1 :])


def _shorter(block):
    """The block without one statement, whose results become inputs or values of their type."""
    for i, statement in reversed(list(enumerate(block.statements))):
        for old in statement.results:
            for new in dict.fromkeys(statement.operands + block.parameters):
                if (new.kind, new.shape) == (old.kind, old.shape):
                    yield _renamed(_with(block, i), old, new)
        yield _with(block, i)
        for j, body in enumerate(statement.bodies):
            for smaller in _shorter(body):
                bodies = (*statement.bodies[:j], smaller, *statement.bodies[j + 1 :])
                yield _with(block, i, replace(statement, bodies=bodies))


def _candidates(program):
    """Each is smaller: in its statements, or else in its results, or else in its sizes."""
    block = program.block
    for statement in block.walk() if len(list(block.walk())) > 1 else ():
        if block.statements != (statement,):
            yield replace(program, block=Block((), (statement,), statement.results))
    for i, statement in enumerate(block.statements):
        before = block.statements[:i]
        if before:
            yield replace(program, block=Block((), before, before[-1].results))
        for body in statement.bodies:
            yield replace(program, block=Block((), before + body.statements, body.results))
    for smaller in _shorter(block):
        yield replace(program, block=smaller)
    for i in range(len(block.results)) if len(block.results) > 1 else ():
        results = block.results[:i] + block.results[i + 1 :]
        yield replace(program, block=replace(block, results=results))
    for choice, sizes in enumerate(program.sizes):
        for i, size in enumerate(sizes):
            for less in range(1, min(size, 4)):
                both = list(program.sizes)
                both[choice] = (*sizes[:i], less, *sizes[i + 1 :])
                yield replace(program, sizes=tuple(both))


def _captures_in_a_rule(program):
    return any(
        rules.closed and body.captures()
        for statement in program.block.walk()
        for rules, body in zip(statement.recipe.bodies, statement.bodies, strict=True)
    )


def _fails_alike(program, failure, xp):
    if _captures_in_a_rule(program):
        return None
    subject = program.subject()
    try:
        for sizes in subject.sizes:
            reference.values(subject, subject.draw(sizes))
    except Exception:
        return None  # The cut made a program that is not valid.
    try:
        check(subject, xp, [failure.check])
    except CheckError as error:
        return error if error.kind is failure.kind else None
    return None


def shrink(program, failure, xp=pb):
    """The smallest program found, and its failure."""
    while True:
        for candidate in _candidates(program):
            if error := _fails_alike(candidate, failure, xp):
                program, failure = candidate, error
                break
        else:
            return program, failure
