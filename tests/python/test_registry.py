"""No operation goes without a case in the one-call checker, and the checker can fail."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import pullback as pb
from checker import Arg, Case, Failure, check, operations_checked
from pullback import _core


def test_every_operation_has_a_case():
    modules = sorted(Path(__file__).with_name("operations").glob("test_*.py"))
    cases = [case for module in modules for case in runpy.run_path(str(module)).get("CASES", ())]
    checked = {name for case in cases for name in operations_checked(case)}
    assert sorted(set(_core.registered_operations()) - checked) == []


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        (Case("value", lambda x: x * x, [Arg("n")], np.abs), "the reference"),
        (Case("slope", lambda x: x * pb.stop_gradient(x), [Arg("n")], np.square), "differences"),
        (
            Case(
                "curvature",
                lambda x: (lambda c: c * c + 2 * c * (x - c))(pb.stop_gradient(x)),
                [Arg("n")],
                np.square,
            ),
            "differences",
        ),
    ],
)
def test_the_checker_catches_a_planted_fault(case, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(case)


def test_the_checker_catches_a_missing_error():
    failure = Failure((np.ones(2),), ValueError, "anything")
    with pytest.raises(pytest.fail.Exception, match="DID NOT RAISE"):
        check(Case("quiet", pb.negative, [Arg("n")], np.negative, failures=[failure]))
