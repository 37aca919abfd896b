from random_problems import roots
from random_problems.tally import tally_of


def test_random_roots_are_right_however_they_are_posed():
    tally = tally_of(roots.trial, range(30))
    assert tally.passes, str(tally)
