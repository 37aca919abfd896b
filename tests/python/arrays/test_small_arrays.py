"""Small operands skip the block loop, which must not show."""

import numpy as np
import pytest

import pullback as pb

SHAPES = [(), (1,), (1, 1), (3,), (2, 5), (63,), (64,), (65,)]


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
def test_scalars_and_arrays_mix_in_any_position(shape, dtype):
    x = np.arange(1, 1 + np.prod(shape)).astype(dtype).reshape(shape)
    two = np.array(2, dtype)

    def program(xp, x, two):
        return [x - two, two - x, x * x + x, xp.where(x > 2, two, x), xp.where(two > 1, x, two)]

    results = program(pb, pb.asarray(x), pb.asarray(two))
    for result, expected in zip(results, program(np, x, two), strict=True):
        np.testing.assert_array_equal(np.asarray(result), np.asarray(expected), strict=True)


def test_operands_that_are_strided_or_broadcast_are_not_read_as_rows():
    x = np.arange(9.0).reshape(3, 3)

    def program(x):
        return [x - x.T, x[::-1] - x, x - x[0], x[:, :1] - x[0], x[:1, :1] - x, x[:1] - x[0]]

    for result, expected in zip(program(pb.asarray(x)), program(x), strict=True):
        np.testing.assert_array_equal(np.asarray(result), expected, strict=True)


def test_a_tape_finds_values_that_are_shared_or_made_long_before():
    rng = np.random.default_rng(0)
    pairs = [rng.integers(count, size=2) for count in range(3, 500)]

    def mix(values):
        for i, j in pairs:
            values[i] * 3.0  # Recorded, but not needed.
            values.append(0.25 * values[i] + 0.75 * values[j])
        return sum(values[::7])

    slopes = mix(list(np.eye(3)))  # It is linear.
    x = np.array([1.0, 2.0, 3.0])
    np.testing.assert_allclose(pb.grad(lambda x: mix(list(x)))(x), slopes, rtol=1e-13)
    np.testing.assert_allclose(pb.jacfwd(lambda x: mix(list(x)))(x), slopes, rtol=1e-13)
