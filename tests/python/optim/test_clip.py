import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from pullback.optim import clip_by_global_norm

eager_and_compiled = pytest.mark.parametrize("transform", [lambda f: f, pb.jit])


@eager_and_compiled
def test_one_factor_scales_every_leaf_in_its_dtype(transform):
    grads = {"a": np.float32([3, 0]), "b": np.array([[4.0]]), "c": np.zeros(0)}
    clipped = transform(clip_by_global_norm)(grads, 1.0)
    assert_allclose(clipped["a"], [0.6, 0], rtol=1e-6)
    assert_allclose(clipped["b"], [[0.8]])
    assert clipped["a"].dtype == np.float32 and clipped["c"].shape == (0,)


@eager_and_compiled
@pytest.mark.parametrize("gradient", [[0.3, 0.4], [0.0, 0.0]])
@pytest.mark.parametrize("max_norm", [0.7, np.inf])
def test_a_short_gradient_keeps_its_bits(transform, gradient, max_norm):
    assert_array_equal(transform(clip_by_global_norm)(np.array(gradient), max_norm), gradient)


@eager_and_compiled
@pytest.mark.parametrize("unit", [np.float32(1e30), np.float64(1e300)])
def test_a_norm_whose_square_overflows(transform, unit):
    clipped = transform(clip_by_global_norm)(unit * np.float32([3, 4]), 1.0)
    assert_allclose(clipped, [0.6, 0.8], rtol=1e-6)


@eager_and_compiled
def test_slices_stay_slices_and_repeats_merge_first(transform):
    def clipped_gradient(x):
        weighted = lambda x: pb.sum(x[np.array([5, 5])] ** 2 * np.array([3.0, 4]))
        return clip_by_global_norm(pb.grad(weighted)(x), 1.0)

    with pb.sparse.strict():
        _, indices, values = pb.sparse.slices(transform(clipped_gradient)(np.ones(1000)))
    assert_array_equal(indices, [5])
    assert_allclose(values, [1])


def test_a_factor_too_small_for_float32():
    clipped = clip_by_global_norm(np.float32([3e30, 4e30]), 1e-20)
    assert clipped.dtype == np.float32
    assert_allclose(clipped, [6e-21, 8e-21], rtol=1e-6)


def test_each_member_of_a_batch_has_its_own_norm():
    clipped = pb.vmap(lambda g: clip_by_global_norm(g, 1.0))(np.array([[3, 4], [0.3, 0.4]]))
    assert_allclose(clipped, [[0.6, 0.8], [0.3, 0.4]])


@pytest.mark.parametrize(
    ("at", "expected"), [([3.0, 4], [16 / 125, -12 / 125]), ([0.0, 0], [1, 0])]
)
def test_derivative(at, expected):
    assert_allclose(pb.grad(lambda g: clip_by_global_norm(g, 1.0)[0])(np.array(at)), expected)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_clipping_does_not_hide_a_bad_gradient_from_the_step(bad):
    with pytest.raises(ValueError, match="not finite"):
        pb.optim.SGD(np.zeros(2)).step(clip_by_global_norm(np.array([1, bad]), 1.0))


@pytest.mark.parametrize("max_norm", [0, -1.0, np.nan, np.ones(2)])
def test_a_bad_limit_is_refused(max_norm):
    with pytest.raises(ValueError, match="max_norm"):
        clip_by_global_norm(np.ones(2), max_norm)
