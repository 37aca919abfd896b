import pytest

from random_problems import solves
from random_problems.solves.posing import WIDER_SEEDS
from random_problems.tally import Verdict, tally_of


def test_random_solves_are_right_however_they_are_posed():
    tally = tally_of(solves.trial, range(120))
    assert tally.passes, str(tally)


def test_random_solves_are_right_with_masses_constraints_and_dense_output():
    tally = tally_of(solves.trial, range(WIDER_SEEDS, WIDER_SEEDS + 416, 4))
    assert tally.passes, str(tally)


def test_a_tangent_beside_a_state_that_has_not_yet_grown_is_no_spike():
    assert solves.trial(8).verdict is Verdict.RIGHT


def test_a_dose_of_zero_is_followed_after_a_dose_into_an_empty_state():
    assert solves.trial(11255).verdict is Verdict.RIGHT


def test_the_inputs_of_a_state_in_small_units_do_not_hide_the_others():
    assert solves.trial(4885).verdict is Verdict.RIGHT


def test_one_of_fifty_copies_does_not_hide_its_error_among_the_rest():
    assert solves.trial(29171).verdict is Verdict.RIGHT


def test_a_decay_that_passes_zero_by_its_own_error_has_no_infinite_slope():
    assert solves.trial(32876).verdict is Verdict.RIGHT


def test_a_switch_that_makes_a_solve_stiff_leaves_no_nan_in_its_gradient():
    assert solves.trial(100875).verdict is Verdict.RIGHT


def test_a_clamped_power_of_an_algebraic_state_is_no_hidden_jump():
    assert solves.trial(103504).verdict is Verdict.RIGHT


def test_a_dose_under_a_traced_mass_is_consistent():
    assert solves.trial(100429).verdict is Verdict.RIGHT


DAE_SEEDS = {
    "a guess settles at exactly zero": 100208,
    "a start is a rounding error from its constraints": 100100,
    "rounding errors in a jump are no effects of the inputs": 100240,
    "noise after a jump is no rough f": 100260,
    "a weighted input magnifies the noise of y": 100156,
    "a kink is judged in the units of the states": 100396,
    "a trough is fed back through a constraint": 101340,
    "a resting guard has been eased": 101584,
    "settling would undo a crossing": 100128,
    "the noise of a constraint is no hidden jump": 102932,
}


@pytest.mark.parametrize("case", DAE_SEEDS)
def test_a_dae_is_right_where(case):
    assert solves.trial(DAE_SEEDS[case]).verdict is Verdict.RIGHT
