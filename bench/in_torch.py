"""The workloads of `in_pullback` in PyTorch, with torchdiffeq."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torchdiffeq import odeint

import models
from models import Call, Ode


def _gradient(loss: Callable[..., Any], x: Any, *data: Any) -> Call:
    variable, rest = torch.as_tensor(x).requires_grad_(), [torch.as_tensor(each) for each in data]
    return lambda: torch.autograd.grad(loss(variable, *rest), variable)


def ode(model: Ode, rtol: float = models.RTOL) -> Call:
    def loss(p: Any, y0: Any, ts: Any) -> Any:
        field = lambda t, y: torch.stack(model.slopes(torch, t, y, p))
        atol = rtol * models.ATOL / models.RTOL
        return model.loss(torch, odeint(field, y0, ts, rtol=rtol, atol=atol))

    return _gradient(loss, model.parameters, model.y0, model.ts)


def cholesky(n: int) -> Call:
    a = torch.as_tensor(models.positive_definite(n)).requires_grad_()
    cotangent = torch.as_tensor(models.lower_triangle(n))
    return lambda: torch.autograd.grad(torch.linalg.cholesky(a), a, cotangent)


def gp(n: int) -> Call:
    solve = functools.partial(torch.linalg.solve_triangular, upper=False)
    loss = functools.partial(models.gp_loss, torch, solve)
    return _gradient(loss, models.GP_PARAMETERS, *models.gp_data(n))


def embed() -> Call:
    table, left, right, targets = map(torch.as_tensor, models.embed_data())
    adam = torch.optim.SparseAdam([table.requires_grad_()])
    rows = lambda indices: torch.nn.functional.embedding(indices, table, sparse=True)

    def step() -> Any:
        adam.zero_grad()
        value = torch.mean(((rows(left) * rows(right)).sum(1) - targets) ** 2)
        value.backward()
        adam.step()
        return value.detach()

    return step


def eager() -> Call:
    one = torch.tensor(1.0, dtype=torch.float64)
    return _gradient(functools.partial(models.scalar_chain, torch), one)
