"""What came of a trial, and of a range of them."""

import enum
from dataclasses import dataclass, field


class Verdict(enum.Enum):
    RIGHT = "right"
    REFUSED = "refused"  # An error, or a fit that is not `ok`, for a problem that has an answer.
    WRONG = "wrong"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    account: str = ""  # The problem, how it was posed, and what happened.


@dataclass
class Tally:
    trials: int = 0
    refused: list = field(default_factory=list)
    wrong: list = field(default_factory=list)

    def run(self, trial, seed):
        """The account of the trial, unless it was right."""
        outcome = trial(seed)
        self.trials += 1
        if outcome.verdict is Verdict.RIGHT:
            return None
        account = f"Seed {seed} is {outcome.verdict.value}: {outcome.account}"
        (self.wrong if outcome.verdict is Verdict.WRONG else self.refused).append(account)
        return account

    @property
    def passes(self):
        return not self.wrong and len(self.refused) <= 0.01 * self.trials

    def summary(self):
        return f"{self.trials} problems: {len(self.wrong)} wrong, {len(self.refused)} refused"

    def __str__(self):
        return "\n".join([self.summary(), *self.wrong, *self.refused])


def tally_of(trial, seeds):
    tally = Tally()
    for seed in seeds:
        tally.run(trial, seed)
    return tally
