import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

A = np.arange(6.0).reshape(2, 3)


def test_axes_in_and_out():
    f = lambda p, scale, label: {"sum": p["x"] + p["y"] * scale, "label": len(label) * 1.0}
    batched = pb.vmap(f, ({"x": 1, "y": 0}, None, None), {"sum": -1, "label": None})
    result = batched({"x": A, "y": A.T}, 2.0, "abc")
    assert_allclose(result["sum"], 3 * A)
    assert result["label"] == 3


def test_nested_batches_and_captured_members():
    table = pb.vmap(lambda a: pb.vmap(lambda b: a * b + a)(A[0]))(A[1])
    assert_allclose(table, np.outer(A[1], A[0] + 1))


def test_a_shared_result_is_repeated_and_keywords_are_mapped():
    constant, shifted = pb.vmap(lambda x, shift: (7.0, x + shift))(A, shift=np.array([1.0, 2.0]))
    assert constant.tolist() == [7, 7]
    assert_allclose(shifted, A + [[1], [2]])


def test_an_unknown_number_of_members():
    per_member = pb.vmap(pb.grad(lambda w, x: pb.sum(w * x) ** 2), in_axes=(None, 0))
    f = pb.jit(per_member, shapes=[(3,), (None, 3)])
    for count in (0, 1, 2):
        x = A[:count]
        assert_allclose(f(np.ones(3), x), 2 * x.sum(1, keepdims=True) * x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pb.vmap(pb.add)(A, A.T), pb.ShapeError, "3 members where an earlier one has 2"),
        (lambda: pb.vmap(pb.add)(A, 1.0), pb.ShapeError, "None in `in_axes`"),
        (lambda: pb.vmap(pb.add, (0, 0, 0))(A, A), ValueError, "structure"),
        (lambda: pb.vmap(pb.sin, None)(A), ValueError, "at least one"),
        (lambda: pb.vmap(pb.sin, "rows")(A), TypeError, "integers"),
        (lambda: pb.vmap(pb.sin, out_axes=None)(A), ValueError, "differs between"),
        (lambda: pb.vmap(pb.zeros)(np.arange(2)), pb.ShapeError, "differs between"),
        (lambda: pb.vmap(lambda x: x if x else -x)(A[0]), pb.TraceError, "`vmap`.*pb.where"),
    ],
)
def test_misuse_names_the_cause_and_the_line(call, error, message):
    with pytest.raises(error, match=message + r".*test_vmap.py:\d+"):
        call()
