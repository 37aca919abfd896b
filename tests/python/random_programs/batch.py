"""Checks a range of seeds, and counts what came of them."""

from collections import Counter
from dataclasses import dataclass, field

import pullback as pb
from random_programs.checks import CheckError, check
from random_programs.generator import generate
from random_programs.shrink import shrink


@dataclass
class Batch:
    programs: int = 0
    undecided_programs: int = 0
    undecided: Counter = field(default_factory=Counter)  # By check and reason.
    failures: list = field(default_factory=list)  # A script for each, headed by its complaint.

    def run(self, seed, xp=pb, operations=None):
        """The script of the failure, if there is one."""
        program = generate(seed)
        self.programs += 1
        try:
            undecided = check(program.subject(), xp, operations=operations)
        except CheckError as failure:
            program, failure = shrink(program, failure, xp)
            complaint = "".join(f"# {line}\n" for line in f"Seed {seed}. {failure}".splitlines())
            self.failures.append(complaint + program.script())
            return self.failures[-1]
        self.undecided_programs += bool(undecided)
        self.undecided.update(undecided.items())
        return None

    def summary(self):
        head = (
            f"{self.programs} programs: {len(self.failures)} failed, and "
            f"{self.undecided_programs} had a check that decided nothing"
        )
        rows = sorted(self.undecided.items())
        return "\n".join([head, *(f"{n:7} {name}: {reason}" for (name, reason), n in rows)])
