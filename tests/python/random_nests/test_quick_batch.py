"""The seeds are fixed, so each run checks the same programs."""

import pytest

from host.process import run
from random_nests.checks import Case


@pytest.mark.parametrize("seed", range(80))
def test_compiled_code_agrees_with_plain_evaluation(seed):
    case = Case(seed)
    print(case)
    case.check()


def digests(lanes):
    script = "from random_nests.checks import Case\nfor s in range(24): print(Case(s).digest())"
    done = run(script, PULLBACK_LANES=str(lanes))
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_bits_do_not_depend_on_the_lanes():
    two = digests(2)
    assert len(set(two)) == 24
    assert digests(4) == two
    assert digests(8) == two
