"""A number that does not fit gives the right result or an error, and never wraps in silence."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from host.workloads import bits

NARROW = np.array([1, -5, 2**31 - 1], np.int32)
eagerly = lambda f: lambda x, n: f(pb.asarray(x), n)


@pytest.mark.parametrize("mode", [eagerly, pb.jit])
@pytest.mark.parametrize("name", ["lt", "le", "eq", "ne", "ge", "gt"])
def test_int32_compares_with_any_python_integer(name, mode):
    compare = getattr(operator, name)
    for n in (1, 2**32 + 1, -(2**40), 10**23):
        assert_array_equal(mode(compare)(NARROW, n), compare(NARROW, n))
        assert_array_equal(mode(lambda x, n: compare(n, x))(NARROW, n), compare(n, NARROW))


@pytest.mark.parametrize("mode", [eagerly, pb.jit])
@pytest.mark.parametrize("f", [pb.subtract, pb.maximum, lambda x, n: x.at[0].set(n)])
def test_other_operations_refuse_one_that_does_not_fit(f, mode):
    assert mode(f)(NARROW, 2).dtype == np.int32
    with pytest.raises(ValueError, match="4294967297 does not fit in int32"):
        mode(f)(NARROW, 2**32 + 1)


def test_numbers_that_are_written_out_must_fit_their_dtype():
    assert pb.asarray([-(2**31), 2**31 - 0.5], np.int32).tolist() == [-(2**31), 2**31 - 1]
    for numbers, dtype in [([2**31], np.int32), (10**23, np.int64), ([np.nan], np.int64)]:
        with pytest.raises(ValueError, match="does not fit"):
            pb.asarray(numbers, dtype)
    with pytest.raises(ValueError, match="does not fit"):
        pb.arange(2**31 - 1, 2**31 + 1, dtype=np.int32)


@pytest.mark.parametrize("mode", [eagerly, pb.jit])
def test_a_loop_over_more_steps_than_int64_counts_begins(mode):
    table, lo = pb.zeros(3), -(2**63)
    f = lambda lo, hi: pb.fori_loop(lo, hi, lambda i, x: x + table[i - lo], 0.0)
    with pytest.raises(IndexError, match="3"):
        mode(f)(np.array(lo), 2**63 - 1)
    assert mode(f)(np.array(2**63 - 1), lo) == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_optimiser_refuses_parameters_that_are_not_finite(bad):
    with pytest.raises(ValueError, match=rf"`params\['w'\]` holds {bad} at index \(1,\)"):
        pb.optim.Adam({"w": np.array([0, bad])})
    sgd = pb.optim.SGD(np.zeros(2))
    state = {key: x + bad if x.ndim else x for key, x in sgd.state_dict().items()}
    with pytest.raises(ValueError, match="no step could have made"):
        sgd.load_state_dict(state)


@pytest.mark.parametrize(
    ("method", "options", "gradients"),
    [
        (pb.optim.SGD, {"lr": 1e10}, [1e30]),
        (pb.optim.SGD, {"lr": 1.0}, [1e38]),
        (pb.optim.SGD, {"lr": 1e-30, "momentum": 0.9}, [1e38]),
        (pb.optim.SGD, {"lr": 2.0, "momentum": 0.9}, [1e38, 0.0]),
        (pb.optim.Adam, {"lr": 1e39}, [0.0]),
        (pb.optim.Adagrad, {}, [9e17]),
        (pb.optim.AdamW, {"lr": 1.0, "weight_decay": 10.0}, [0.0]),
    ],
)
def test_a_step_that_would_overflow_is_not_taken(method, options, gradients):
    optimiser = method(np.ones(3, np.float32), **options)
    with pytest.raises(ValueError, match="would overflow float32"):
        for step in range(1000):
            before = optimiser.state_dict()
            assert all(np.isfinite(x).all() for x in before.values())
            optimiser.step(np.full(3, gradients[min(step, len(gradients) - 1)]))
    assert bits(optimiser.state_dict()) == bits(before)


def test_a_huge_step_that_fits_is_taken():
    sgd = pb.optim.SGD(np.zeros(2, np.float32), lr=2.0, momentum=0.5)
    sgd.step(np.array([1e37, 1.0]))
    sgd.step(np.zeros(2))
    assert_allclose(sgd.params, [-3e37, -3], rtol=1e-6)
