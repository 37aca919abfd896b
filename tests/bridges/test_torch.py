"""The bridge to PyTorch, against closed forms, finite differences and PyTorch's own rules."""

import gc
import weakref

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import pullback as pb
from pullback.interop import to_torch

TIMES = torch.tensor([0.5, 1.0, 2.0], dtype=torch.float64)


def leaf(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=dtype, generator=generator, requires_grad=True)


def whiten(a, b):
    factor = pb.linalg.cholesky(a @ a.T + pb.eye(a.shape[0]))
    return pb.linalg.solve_triangular(factor, b, lower=True), pb.sum(pb.log(pb.diag(factor)))


def test_gradcheck_in_both_modes_and_gradgradcheck():
    f, inputs = to_torch(whiten), (leaf(3, 3), leaf(3))
    assert torch.autograd.gradcheck(f, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, inputs, check_fwd_over_rev=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_trees_integers_and_plain_values(dtype):
    def f(p, rows, *, scale, power):
        picked = p["x"][0][rows]
        return {"y": scale * picked**power * p["w"], "best": pb.argmax(picked), "label": "kept"}

    x, w, rows = leaf(4, dtype=dtype), leaf(dtype=dtype), torch.tensor([3, 0, 3], dtype=torch.int16)
    out = to_torch(f, sparse=False)({"x": [x], "w": w}, rows, scale=0.1, power=2)
    expected = 0.1 * x[rows.long()] ** 2 * w
    assert list(out) == ["y", "best", "label"]
    assert out["label"] == "kept"
    assert_close(out["y"], expected)
    assert_close(out["best"], x[rows.long()].argmax())
    assert_close(*(torch.autograd.grad(y.sum(), (x, w)) for y in (out["y"], expected)))


def test_half_precision_is_widened():
    x = torch.ones(2, dtype=torch.bfloat16, requires_grad=True)
    to_torch(lambda x: pb.sum(3 * x))(x).backward()
    assert_close(x.grad, torch.full_like(x, 3))


@pytest.mark.parametrize("create_graph", [False, True])
def test_the_backward_pass_does_not_solve_again(decay, create_graph):
    rate = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    total = to_torch(decay)(rate, TIMES).sum()
    for _ in range(2):
        (slope,) = torch.autograd.grad(total, rate, retain_graph=True, create_graph=create_graph)
        assert_close(slope, (-TIMES * torch.exp(-rate * TIMES)).sum())
    assert decay.calls == 1
    if create_graph:
        (curvature,) = torch.autograd.grad(slope, rate)
        assert_close(curvature, (TIMES**2 * torch.exp(-rate * TIMES)).sum())


def test_residuals_are_freed_by_the_backward_pass():
    total = to_torch(lambda x: pb.sum(pb.sin(x)))(leaf(3))
    residuals = weakref.ref(total.grad_fn.saved_tensors[0].pullback_back)
    gc.collect()
    assert residuals() is not None
    total.backward()
    assert residuals() is None


def test_torch_func():
    f, x = to_torch(lambda x, w: pb.sum(pb.sin(x * w))), leaf(4, 3).detach()
    same = lambda x, w: torch.sin(x * w).sum()
    per_member = lambda f: torch.func.vmap(torch.func.grad(f, 1), (1, None))(x, x[:, 0])
    assert_close(per_member(f), per_member(same))
    assert_close(torch.func.hessian(f)(x[0], x[1]), torch.func.hessian(same)(x[0], x[1]))


def test_one_trace_serves_every_batch_size():
    traces = []

    def mean_square(x):
        traces.append(x.shape)
        return pb.sum(x**2) / x.shape[0]

    f = to_torch(pb.jit(mean_square, shapes=[(None, 2)]))
    for members in (1, 5, 8):
        x = leaf(members, 2)
        f(x).backward()
        assert_close(x.grad, 2 * x / members)
    assert len(traces) == 1


@pytest.mark.parametrize("strided", [False, True])
def test_writing_to_a_tensor_changes_nothing_else(strided):
    constant = pb.asarray([1.0, 2.0])
    f = to_torch(lambda x: (x, constant, pb.exp(x), pb.exp(x)))
    x = (leaf(4)[::2] if strided else leaf(2)).detach().requires_grad_()
    before, outputs = x.detach().clone(), f(x)
    for y in outputs[:3]:
        y.data.zero_()
    outputs[3].sum().backward()
    assert constant.tolist() == f(x)[1].tolist() == [1.0, 2.0]
    assert_close((x, outputs[3], x.grad), (before, before.exp(), before.exp()))


def test_slices_arrive_as_a_sparse_gradient():
    f = to_torch(lambda table, rows: pb.sum(table[rows] ** 2))
    table, rows = leaf(1000, 3), torch.tensor([70, 3, 70])
    expected = torch.autograd.grad((table[rows] ** 2).sum(), table)[0]
    with pb.sparse.strict():
        f(table, rows).backward()
    assert table.grad.is_sparse
    assert table.grad.coalesce().indices().tolist() == [[3, 70]]
    assert_close(table.grad.to_dense(), expected)
    torch.optim.SparseAdam([table]).step()

    # PyTorch's rule for tanh refuses a sparse gradient.
    through = [g(table.tanh(), rows) for g in (f, lambda t, rows: (t[rows] ** 2).sum())]
    assert_close(*(torch.autograd.grad(y, table) for y in through))


def test_errors_keep_their_class_and_message():
    with pytest.raises(pb.linalg.LinAlgError, match="not positive definite"):
        to_torch(pb.linalg.cholesky)(-torch.eye(2, requires_grad=True))
    with pytest.raises(pb.IndexError, match="test_torch.py"):
        to_torch(lambda x, i: x[i])(leaf(3), np.array([3]))
    with pytest.raises(pb.Error, match="on meta"):
        to_torch(pb.sin)(torch.ones(2, device="meta"))
    with pytest.raises(TypeError, match="complex64"):
        to_torch(pb.sin)(torch.ones(2, dtype=torch.complex64))
    with pytest.raises(TypeError, match="argument 0 holds {1}"):
        to_torch(pb.sin)({1})


@pytest.mark.parametrize("page", ["bridges.md", "coming-from.md"])
def test_docs(run_docs, page):
    run_docs(page, "torch")
