"""The checks can fail: each planted fault is caught by the right one, and shrunk to its cause."""

import runpy

import pytest

import pullback as pb
from random_programs import checks, planted
from random_programs.batch import Batch
from random_programs.checks import CheckError, check
from random_programs.generator import generate
from random_programs.shrink import shrink
from random_programs.subject import Subject
from random_programs.trial import MismatchError


def programs_with_tanh():
    """Without bodies, which would spend the test's time in the compiler."""
    for seed in range(20_000):
        program = generate(seed)
        if "xp.tanh(" in program.source() and "def body" not in program.source():
            yield program


def first_failure(xp, chosen):
    for program in programs_with_tanh():
        try:
            check(program.subject(), xp, chosen)
        except CheckError as failure:
            return program, failure
    pytest.fail("the fault was not caught")


@pytest.mark.parametrize(
    ("plant", "catcher"),
    [
        (planted.wrong_value, checks.values),
        (planted.wrong_slope, checks.first_derivative),
        (planted.wrong_transpose, checks.transpose),
        (planted.wrong_curvature, checks.second_derivative),
        (planted.wrong_second_transpose, checks.second_transpose),
        (planted.wrong_kernel, checks.compiled),
        (planted.wrong_batching, checks.batched),
        (planted.wrong_on_sliced_cotangents, checks.sparse_cotangents),
        (planted.wrong_on_slices, checks.sparse_inputs),
    ],
)
def test_a_planted_fault_is_caught_and_shrunk(plant, catcher):
    xp = plant()
    program, failure = first_failure(xp, [catcher])
    assert failure.kind is MismatchError
    small, _ = shrink(program, failure, xp)
    assert len(small.block.statements) < len(program.block.statements)
    assert len(small.block.statements) <= 2
    assert "xp.tanh(" in small.source()
    assert check(small.subject(), checks=[catcher]) == {}, "pullback itself passes"


def test_a_fault_is_lifted_out_of_a_body_and_printed_as_a_script(tmp_path):
    batch, xp = Batch(), planted.wrong_slope()
    sources = ((seed, generate(seed).source()) for seed in range(20_000))
    nested = (
        seed for seed, source in sources if source.count("        v") and "xp.tanh(" in source
    )
    script = next(filter(None, (batch.run(seed, xp) for seed in nested)))
    assert "first_derivative" in script
    assert "def body" not in script
    (tmp_path / "failure.py").write_text(script)
    subject = runpy.run_path(str(tmp_path / "failure.py"), run_name="__main__")["subject"]
    with pytest.raises(CheckError, match="against differences"):
        check(subject, xp)


def of_a_vector(function):
    return Subject(lambda xp, x: [function(xp, x)], {"x": ("float", (3,))}, ((1, 1, 1),) * 2, 0)


def test_a_kink_at_the_point_is_counted_and_not_passed():
    start = of_a_vector(None).draw((1, 1, 1))[0]
    subject = of_a_vector(lambda xp, x: xp.abs(x - start))
    undecided = check(subject, checks=[checks.first_derivative, checks.second_derivative])
    assert set(undecided) == {"first_derivative", "second_derivative"}


def test_a_jump_that_rounding_decides_is_counted_and_not_failed():
    subject = of_a_vector(lambda xp, x: xp.sign(x - x))
    rounded_otherwise = planted.pullback_with(sign=lambda x: pb.sign(x + 1e-16))
    undecided = check(subject, rounded_otherwise, [checks.values])
    assert undecided == {"values": "rounding decides a result"}
