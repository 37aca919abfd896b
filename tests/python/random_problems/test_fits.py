from random_problems import fits
from random_problems.tally import tally_of

# Each once had a wrong answer, from a cause of its own.
FOUND = [639, 878, 898, 927, 1366, 1433, 2116, 3841]


def test_random_fits_are_right_however_they_are_posed():
    tally = tally_of(fits.trial, [*range(40), *FOUND])
    assert tally.passes, str(tally)
