"""The bridge to PyTorch, against closed forms, finite differences and PyTorch's own rules."""

import gc
import weakref

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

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


def slope_of(f):
    def slope(x):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(f(x).sum(), x)[0]

    return slope


def compiled(f, backend="eager"):
    return torch.compile(lambda x: f(2 * x) + x, backend=backend)


# What records a graph does so at other numbers than it is then run on.
USES = {
    "linearize": lambda f: torch.func.linearize(f, TIMES + 1)[1],
    "make_fx": lambda f: make_fx(f)(TIMES + 1),
    "jacfwd of make_fx": lambda f: torch.func.jacfwd(make_fx(f)(TIMES + 1)),
    "vmap of linearize": lambda f: torch.func.vmap(torch.func.linearize(f, TIMES[0])[1]),
    "make_fx of autograd": lambda f: make_fx(slope_of(f))(TIMES + 1),
    "make_fx of jacrev": lambda f: make_fx(torch.func.jacrev(f))(TIMES + 1),
    "gradient of make_fx": lambda f: slope_of(make_fx(f)(TIMES + 1)),
    "gradient of linearize": lambda f: slope_of(torch.func.linearize(f, TIMES + 1)[1]),
    "gradient of compile": lambda f: slope_of(compiled(f)),
    "gradient of AOT": lambda f: slope_of(compiled(f, "aot_eager")),
    "compile of a gradient": lambda f: compiled(slope_of(f)),
    "jacfwd of jacrev": lambda f: torch.func.jacfwd(torch.func.jacrev(f)),
    "jacfwd of jacfwd": lambda f: torch.func.jacfwd(torch.func.jacfwd(f)),
    "jacrev of jacfwd": lambda f: torch.func.jacrev(torch.func.jacfwd(f)),
    "checkpoint": lambda f: slope_of(lambda x: checkpoint(f, x, use_reentrant=False)),
    "inference": torch.inference_mode(),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_it_transforms_as_the_same_function_in_torch_does(use):
    ours = use(to_torch(lambda x: pb.sin(x) * x))
    gc.collect()
    assert_close(ours(TIMES), use(lambda x: torch.sin(x) * x)(TIMES))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("read", [lambda w: w, torch.exp])
def test_a_captured_parameter_is_refused(mode, read):
    w = leaf(3)
    with mode(), pytest.raises(pb.TraceError, match="captures a tensor.*argument.*test_torch.py"):
        to_torch(lambda x: x * read(w))(TIMES)


@pytest.mark.parametrize("read", [lambda w: w, lambda w: w.detach() + 0, lambda w: w.tolist()])
def test_a_captured_tensor_is_read_again_once_it_is_written(read):
    w, traces = torch.ones(3, dtype=torch.float64), []
    f = to_torch(lambda x: traces.append(x.shape) or x * read(w))
    for write in (lambda: None, lambda: w.mul_(2), lambda: setattr(w, "data", TIMES + 1)):
        write()
        assert_close((f(TIMES), f(TIMES)), (TIMES * w, TIMES * w))
    assert len(traces) == 3


def test_a_detached_parameter_follows_its_updates():
    w = leaf(3)
    f = to_torch(lambda x: x * w.detach())
    f(TIMES)
    with torch.no_grad():
        w += 1
    assert_close(f(TIMES), TIMES * w)


def test_a_buffer_that_functional_call_replaces_is_read_again():
    model = torch.nn.Module()
    model.register_buffer("scale", torch.tensor(2.0))
    model.forward = to_torch(lambda x: x * model.scale)
    assert_close(model(TIMES), 2 * TIMES)
    scaled = lambda scale: torch.func.functional_call(model, {"scale": scale}, TIMES)
    assert_close(scaled(torch.tensor(3.0)), 3 * TIMES)
    with pytest.raises(pb.TraceError, match="captures a tensor"):
        scaled(leaf())


def test_a_captured_tensor_that_gains_a_derivative_is_refused():
    w = torch.ones(3)
    f = to_torch(lambda x: x * w)
    assert_close(f(TIMES), TIMES)
    w.requires_grad_()
    with pytest.raises(pb.TraceError, match="captures a tensor"):
        f(TIMES)
    with pytest.raises(pb.TraceError, match="captures a tensor"):
        torch.func.jvp(lambda w: to_torch(lambda x: x * w)(TIMES), (TIMES,), (TIMES,))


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
    with pytest.raises(TypeError, match="argument 0 holds {1}"):
        to_torch(pb.sin)({1})


@pytest.mark.parametrize("page", ["bridges.md", "coming-from.md"])
def test_docs(run_docs, page):
    run_docs(page, "torch")


def test_complex_tensors_have_pytorchs_gradient():
    f = to_torch(lambda z, x, w: (pb.exp(x * z) * pb.conj(z) * w, abs(z)))
    inputs = (leaf(3, dtype=torch.complex128), leaf(3), 2j)
    assert torch.autograd.gradcheck(f, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, inputs)
    narrow = leaf(3, dtype=torch.complex64).conj()
    assert_close(to_torch(pb.multiply)(narrow, 2j), narrow * 2j)
