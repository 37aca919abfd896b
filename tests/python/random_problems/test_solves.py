from random_problems import solves
from random_problems.tally import tally_of


def test_random_solves_are_right_however_they_are_posed():
    tally = tally_of(solves.trial, range(120))
    assert tally.passes, str(tally)
