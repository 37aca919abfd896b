from random_problems import fits
from random_problems.tally import tally_of


def test_random_fits_are_right_however_they_are_posed():
    tally = tally_of(fits.trial, range(50))
    assert tally.passes, str(tally)
