"""How many threads the engine has, and that no result depends on it."""

import pytest

import pullback as pb
from host.process import run
from host.workloads import WORKLOADS, bits, numbers


def is_the_same_for(counts, compute):
    before = pb.num_threads()
    results = []
    try:
        for count in counts:
            pb.set_num_threads(count)
            results.append(bits(compute()))
    finally:
        pb.set_num_threads(before)
    return all(result == results[0] for result in results)


@pytest.mark.parametrize("kind", WORKLOADS)
def test_the_bits_do_not_depend_on_the_count(kind):
    assert is_the_same_for((1, 2, 3, 7), WORKLOADS[kind])


@pytest.mark.parametrize("batch", [(), (8,)])
def test_nor_where_lapack_may_use_threads_of_its_own(batch):
    a = numbers(*batch, 512, 512)
    assert is_the_same_for((1, 3), lambda: pb.linalg.qr(a))


def count_with(**environment):
    unset = {"OMP_NUM_THREADS": "", "PULLBACK_NUM_THREADS": ""}
    return run("import pullback; print(pullback.num_threads())", **unset | environment)


def test_a_share_of_the_cores_that_is_given_to_openmp_is_ours_too():
    assert count_with(OMP_NUM_THREADS="1").stdout == "1\n"
    assert count_with(OMP_NUM_THREADS="4096,2").stdout == count_with(OMP_NUM_THREADS="many").stdout


def test_the_environment_sets_the_count():
    assert count_with(PULLBACK_NUM_THREADS="5", OMP_NUM_THREADS="1").stdout == "5\n"
    refused = count_with(PULLBACK_NUM_THREADS="many").stderr
    assert 'PULLBACK_NUM_THREADS must be an integer from 1 to 4096, but is "many"' in refused
