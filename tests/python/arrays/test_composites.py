"""What the composite functions cost, and what they refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


@pytest.mark.parametrize(
    ("subscripts", "other"),
    [("nd,de->ne", (3, 4)), ("nd,efd->enf", (2, 4, 3)), ("nd,d->n", (3,)), ("nd,nd->n", (50, 3))],
)
def test_slices_survive_einsum(subscripts, other):
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(50, 3)), rng.normal(size=other)
    axis = subscripts.split("->")[1].index("n")
    f = pb.grad(lambda x: pb.take(pb.einsum(subscripts, x, weights), [7, 2], axis).sum())
    for mode in (f, pb.jit(f)):
        with pb.sparse.strict():
            assert pb.sparse.slices(mode(table)).indices.tolist() == [2, 7]


def test_einsum_takes_the_cheap_pairs_first():
    # From left to right, this would make a matrix of 8 TB.
    column = pb.ones((1_000_000, 2))
    assert_allclose(pb.einsum("ia,ja,jb,b->i", column, column, column, [1, 1])[-1], 4e6)


def test_segment_sum_counts_its_segments():
    for mode in (pb.segment_sum, pb.jit(pb.segment_sum)):
        assert mode(np.array([1, 2, 4]), np.array([2, 0, 2])).tolist() == [2, 0, 5]
        assert mode(np.zeros((0, 2)), np.zeros(0, int)).shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: pb.einsum("ij,j", x), "names 2 operands"),
        (lambda x: pb.einsum("i1", x), "only letters"),
        (lambda x: pb.einsum("ij..", x), "only letters"),
        (lambda x: pb.einsum("i", x), "does not fit the shape"),
        (lambda x: pb.einsum("ij->ik", x), '"k" must appear once'),
        (lambda x: pb.einsum("ij->ii", x), '"i" must appear once'),
        (lambda x: pb.einsum("...j->j", x), "needs"),
        (lambda x: pb.einsum("ii", x), "einsum"),
        (lambda x: pb.einsum(x, [0, 52]), "from 0 to 51"),
        (lambda x: pb.dot(x, x), r"dot: the shapes \(2, 3\) and \(2, 3\)"),
        (lambda x: pb.vecdot(x, x[:, :1]), "vecdot"),
        (lambda x: pb.cross(x.T, x.T), "size 3"),
        (lambda x: pb.cubic_spline(0, [1], [1]), "at least 2"),
        (lambda x: pb.interp(0, [0, 1, 2], x), "one entry of the values for each"),
        (lambda x: pb.interp(0, [0, np.nan], x), "NaN"),
        (lambda x: pb.searchsorted(x[0], 0, "middle"), '"left", "right"'),
        (lambda x: pb.pad(x, -1), "negative"),
        (lambda x: pb.pad(x, 1, "edge", constant_values=1), "constant_values"),
        (lambda x: pb.median(x[:0]), "empty"),
        (lambda x: pb.quantile(x, 2), r"in \[0, 1\]"),
        (lambda x: pb.var(x, ddof=1, correction=1), "only one"),
        (lambda x: pb.trapezoid(x, [0, 1]), "do not fit"),
        (lambda x: pb.segment_sum(x, [0, 0, 0]), "must begin with"),
    ],
)
def test_bad_arguments_raise(call, message):
    with pytest.raises(ValueError, match=f"(?s){message}.*test_composites.py"):
        call(pb.ones((2, 3)))


@pytest.mark.parametrize(
    ("f", "size", "message"),
    [
        (lambda x: pb.cubic_spline(0, x, x), 1, "at least 2"),
        (lambda x: pb.interp(0, x, x), 0, "at least 1"),
        (lambda x: pb.tile(x, x.shape[0] - 3), 2, "-1 is negative"),
        (pb.gradient, 1, "too few"),
        (pb.median, 0, "empty"),
    ],
)
def test_a_check_runs_before_what_relies_on_it(f, size, message):
    with pytest.raises(ValueError, match=message):
        pb.jit(f, shapes=[(None,)])(np.arange(float(size)))
